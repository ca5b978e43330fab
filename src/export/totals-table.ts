import type { Calendar } from "../common/calendar.js";
import { memoized } from "../common/collections.js";
import { toCell } from "../common/csv.js";
import { jsonLines } from "../common/output.js";
import { parseInstant } from "../common/time.js";
import type { Total } from "../reports/totals.js";
import { DIALECTS, refuseTooManyForExcel } from "./spreadsheet.js";

export const TOTAL_FORMATS = ["jsonl", "csv", "excel"] as const;

/** Totals as JSON lines, or as a table in local time. `withChanges` adds the columns of `changedSince`. */
export function totalLines(
  rows: Iterable<Total>,
  format: (typeof TOTAL_FORMATS)[number],
  calendar: Calendar,
  withChanges: boolean,
): Iterable<string> {
  if (format === "jsonl") return jsonLines(rows);
  if (format === "excel") refuseTooManyForExcel(rows, () => 1);
  const { separator, decimalMark } = DIALECTS[format];
  const number = (kwh = ""): string => kwh.replace(".", decimalMark);
  const local = memoized((instant: string | null) => (instant ? calendar.format(parseInstant(instant) as number) : ""));
  const columns: Record<string, (total: Total) => string | number | boolean> = {
    malo: (total) => total.malo,
    meter: (total) => toCell(total.meter ?? ""),
    obis: (total) => total.obis,
    exported: (total) => total.exported,
    from: (total) => local(total.from),
    to: (total) => local(total.to),
    kwh: (total) => number(total.kwh),
    expected: (total) => total.expected,
    missing: (total) => total.missing,
    complete: (total) => total.complete,
    kwh_wahr: (total) => number(total.kwh_by_status.wahr),
    kwh_vorlaeufig: (total) => number(total.kwh_by_status.vorlaeufig),
    kwh_ersatzwert: (total) => number(total.kwh_by_status.ersatzwert),
    changed_at: (total) => local(total.changed_at),
    ...(withChanges && {
      kwh_before: (total) => number(total.kwh_before),
      difference: (total) => number(total.difference),
    }),
  };
  return (function* () {
    yield `${Object.keys(columns).join(separator)}\n`;
    const readers = Object.values(columns);
    for (const total of rows) yield `${readers.map((read) => read(total)).join(separator)}\n`;
  })();
}
