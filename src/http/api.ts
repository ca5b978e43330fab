import { UsageError } from "../common/errors.js";
import { jsonLines } from "../common/output.js";
import { quote } from "../common/text.js";
import { Export, type ExportRequest } from "../export/export.js";
import { EXPORT_FORMATS } from "../export/formats.js";
import { TOTAL_FORMATS, totalLines } from "../export/totals-table.js";
import { unmatchedFilters } from "../reports/caveats.js";
import { type CompletenessFilters, completeness } from "../reports/completeness.js";
import type { Context } from "../reports/context.js";
import { curve } from "../reports/curve.js";
import { gaps } from "../reports/gaps.js";
import { held } from "../reports/held.js";
import { type HistoryFilters, history } from "../reports/history.js";
import { type RejectFilters, rejectSummary, rejects } from "../reports/rejects.js";
import { parseChoice, select } from "../reports/selection.js";
import { status } from "../reports/status.js";
import { type TotalFilters, totals } from "../reports/totals.js";
import { type UnmappedFilters, unmapped, unmappedCsv } from "../reports/unmapped.js";
import type { DaemonState } from "../store/meta.js";
import { ROUTE_PARAMETERS, type Route } from "./routes.js";

export interface Answer {
  type: string;
  /** Makes a browser save the answer under this name. */
  filename?: string;
  /** What the command would say on stderr. */
  notes?: string[];
  body: Iterable<string | Buffer>;
}

type Parameters = ExportRequest &
  TotalFilters &
  HistoryFilters &
  RejectFilters &
  UnmappedFilters &
  CompletenessFilters & { summary?: boolean; csv?: boolean };

const LISTS = ["malo", "meter"];
const FLAGS = ["fill", "all-obis", "changed", "summary", "csv"];
const [JSON_LINES, CSV] = [EXPORT_FORMATS.jsonl.type, EXPORT_FORMATS.csv.type];

/** Answers a request with the functions that the commands call. */
export async function answer(context: Context, daemon: DaemonState, route: Route, query: string): Promise<Answer> {
  const parameters = readParameters(route, query);
  const lines = (rows: Iterable<object>): Answer => ({ type: JSON_LINES, body: jsonLines(rows) });
  const json = (value: object): Answer => ({ type: "application/json", body: jsonLines([value]) });
  switch (route) {
    case "export": {
      const notes: string[] = [];
      const checked = new Export(context, parameters, (text) => notes.push(text));
      const { malos, kind } = checked.selection;
      const name = `${kind}${malos?.length === 1 ? `-${malos[0]}` : ""}`;
      const { type, extension } = EXPORT_FORMATS[checked.format];
      return { type, filename: `${name}.${extension}`, notes, body: await checked.chunks() };
    }
    case "totals": {
      const format = parseChoice("format", parameters.format, TOTAL_FORMATS) ?? "jsonl";
      const withChanges = parameters.changedSince !== undefined;
      const body = totalLines(totals(context, parameters), format, context.calendar, withChanges);
      const notes = unmatchedFilters(context, select(context, parameters));
      return format === "jsonl"
        ? { type: JSON_LINES, notes, body }
        : { type: CSV, filename: "totals.csv", notes, body };
    }
    case "status":
      return json(status(context, daemon));
    case "gaps":
      return lines(gaps(context, parameters));
    case "held":
      return lines(held(context, parameters));
    case "history":
      return lines(history(context, parameters));
    case "rejects":
      return lines(parameters.summary ? rejectSummary(context, parameters) : rejects(context, parameters));
    case "unmapped":
      return parameters.csv
        ? { type: CSV, filename: "unmapped.csv", body: [unmappedCsv(context, parameters)] }
        : lines(unmapped(context, parameters));
    case "completeness":
      return json(completeness(context, parameters));
    case "curve":
      return json(curve(context, parameters));
  }
}

/** A misspelt filter is refused: ignoring it would answer a wider question than was asked. */
function readParameters(route: Route, query: string): Parameters {
  const allowed: readonly string[] = ROUTE_PARAMETERS[route];
  const given = new URLSearchParams(query);
  const parameters: Record<string, unknown> = {};
  for (const [name, value] of given) {
    if (!allowed.includes(name))
      throw new UsageError(`${quote(name)} is not a parameter of this route; it takes ${allowed.join(", ") || "none"}`);
    const key = name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
    if (!LISTS.includes(name) && key in parameters) throw new UsageError(`${name}: is given twice`);
    if (FLAGS.includes(name) && !/^(true|1|false|0|)$/.test(value))
      throw new UsageError(`${name}: ${quote(value)} is neither true nor false`);
    // The + of an offset arrives as a space unless it was escaped.
    const text = value.replace(/(?<=T[\d:.]+) (?=\d\d(:?\d\d)?$)/, "+");
    parameters[key] = LISTS.includes(name)
      ? given.getAll(name)
      : FLAGS.includes(name)
        ? !/^(false|0)$/.test(value)
        : text;
  }
  return parameters as Parameters;
}
