import { UsageError } from "../common/errors.js";
import { jsonLines } from "../common/output.js";
import { quote } from "../common/text.js";
import { Export, type ExportRequest } from "../export/export.js";
import { type CompletenessFilters, completeness } from "../reports/completeness.js";
import type { Context } from "../reports/context.js";
import { curve } from "../reports/curve.js";
import { gaps } from "../reports/gaps.js";
import { held } from "../reports/held.js";
import { type HistoryFilters, history } from "../reports/history.js";
import { type RejectFilters, rejectSummary, rejects } from "../reports/rejects.js";
import { status } from "../reports/status.js";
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
  HistoryFilters &
  RejectFilters &
  UnmappedFilters &
  CompletenessFilters & { summary?: boolean; csv?: boolean };

const LISTS = ["malo", "meter"];
const FLAGS = ["fill", "changed", "summary", "csv"];
const JSON_LINES = "application/x-ndjson";
const CSV = "text/csv; charset=utf-8";

/** Answers a request with the functions that the commands call. */
export function answer(context: Context, daemon: DaemonState, route: Route, query: string): Answer {
  const parameters = readParameters(route, query);
  const lines = (rows: Iterable<object>): Answer => ({ type: JSON_LINES, body: jsonLines(rows) });
  const json = (value: object): Answer => ({ type: "application/json", body: jsonLines([value]) });
  switch (route) {
    case "export": {
      const notes: string[] = [];
      const checked = new Export(context, parameters, (text) => notes.push(text));
      const { malos, kind } = checked.selection;
      const name = `${kind}${malos?.length === 1 ? `-${malos[0]}` : ""}`;
      const [type, extension] = checked.format === "jsonl" ? [JSON_LINES, "jsonl"] : [CSV, "csv"];
      return { type, filename: `${name}.${extension}`, notes, body: checked.chunks() };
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
    if (!LISTS.includes(name) && name in parameters) throw new UsageError(`${name}: is given twice`);
    if (FLAGS.includes(name) && !/^(true|1|false|0|)$/.test(value))
      throw new UsageError(`${name}: ${quote(value)} is neither true nor false`);
    // The + of an offset arrives as a space unless it was escaped.
    const text = value.replace(/(?<=T[\d:.]+) (?=\d\d(:?\d\d)?$)/, "+");
    parameters[name] = LISTS.includes(name)
      ? given.getAll(name)
      : FLAGS.includes(name)
        ? !/^(false|0)$/.test(value)
        : text;
  }
  return parameters as Parameters;
}
