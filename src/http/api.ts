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
import { fleetTotals } from "../reports/fleet-totals.js";
import { gaps } from "../reports/gaps.js";
import { held } from "../reports/held.js";
import { type HistoryFilters, history } from "../reports/history.js";
import { withMonth } from "../reports/periods.js";
import { type RejectFilters, rejectSummary, rejects, rejectsPage } from "../reports/rejects.js";
import { parseChoice, type Selection, select } from "../reports/selection.js";
import { status } from "../reports/status.js";
import { type TotalFilters, totals } from "../reports/totals.js";
import { type UnmappedFilters, unmapped, unmappedCsv, unmappedPage } from "../reports/unmapped.js";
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
const FLAGS = ["fill", "all-obis", "changed", "summary", "csv", "yesterday"];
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
      const name = filenameOf(context, checked.selection.kind as string, checked.selection, checked.format);
      const { type, extension } = EXPORT_FORMATS[checked.format];
      return { type, filename: `${name}.${extension}`, notes, body: await checked.chunks() };
    }
    case "totals": {
      const format = parseChoice("format", parameters.format, TOTAL_FORMATS) ?? "jsonl";
      const withChanges = parameters.changedSince !== undefined;
      const body = totalLines(totals(context, parameters), format, context.calendar, withChanges);
      const selection = select(context, withMonth(parameters));
      const { type, extension } = EXPORT_FORMATS[format];
      const filename = `${filenameOf(context, "totals", selection, format)}.${extension}`;
      return { type, filename, notes: unmatchedFilters(context, selection), body };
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
    case "rejects-page":
      return json(rejectsPage(context, parameters));
    case "unmapped-page":
      return json(unmappedPage(context, parameters));
    case "totals-page":
      return json(fleetTotals(context, parameters));
    case "curve":
      return json(curve(context, parameters));
  }
}

/** Says what a download holds, so that two different ones do not get the same name. */
function filenameOf({ calendar }: Context, what: string, { malos, obis, span }: Selection, format: string): string {
  const day = (time: number): string | false => Number.isFinite(time) && calendar.format(time).slice(0, 10);
  const [first, last] = [day(span.from), day(span.to - 1)];
  const parts = [what, malos?.length === 1 && malos[0], obis, first, last && last !== first && `to_${last}`];
  return [...parts, format === "excel" && format]
    .filter(Boolean)
    .join("_")
    .replace(/[^\w.-]/g, "-");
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
    if (LISTS.includes(name)) parameters[key] ??= given.getAll(name);
    else if (FLAGS.includes(name)) parameters[key] = !/^(false|0)$/.test(value);
    // The + of an offset arrives as a space unless it was escaped.
    else parameters[key] = value.replace(/(?<=T[\d:.]+) (?=\d\d(:?\d\d)?$)/, "+");
  }
  return parameters as Parameters;
}
