import { EXIT_FAILURE, UsageError } from "../../common/errors.js";
import { writeAll } from "../../common/output.js";
import { count } from "../../common/text.js";
import { TOTAL_FORMATS, totalLines } from "../../export/totals-table.js";
import { unmatchedFilters } from "../../reports/caveats.js";
import { parseChoice, select } from "../../reports/selection.js";
import { type Total, type TotalFilters, totals } from "../../reports/totals.js";
import { type CommonOptions, printRows, remark } from "../print.js";
import { contextFor, localTime } from "../reading.js";

export async function run(options: CommonOptions & TotalFilters & { format?: string; fail?: boolean }): Promise<void> {
  const format = parseChoice("format", options.format, TOTAL_FORMATS) ?? (options.json ? "jsonl" : undefined);
  if (options.json && format !== "jsonl") throw new UsageError(`--json does not go with --format ${format}`);
  const context = await contextFor(options);
  const all = totals(context, options);
  const withChanges = options.changedSince !== undefined;
  const unmatched = unmatchedFilters(context, select(context, options));
  for (const text of unmatched) remark(text);
  let [found, incomplete] = [0, 0];
  const rows = {
    *[Symbol.iterator](): Generator<Total> {
      [found, incomplete] = [0, 0];
      for (const total of all) {
        found++;
        if (!total.complete) incomplete++;
        yield total;
      }
    },
  };
  // Set first, so that it also holds if the reader closes the pipe early.
  if (options.fail) process.exitCode = EXIT_FAILURE;
  if (format) await writeAll(process.stdout, totalLines(rows, format, context.calendar, withChanges));
  else
    await printRows(rows, false, {
      MALO: (total) => total.malo,
      METER: (total) => total.meter,
      OBIS: (total) => total.obis,
      EXPORTED: (total) => (total.exported ? "yes" : "no"),
      FROM: (total) => localTime(context, total.from),
      TO: (total) => localTime(context, total.to),
      KWH: (total) => total.kwh,
      ...(withChanges && { BEFORE: (total) => total.kwh_before, DIFFERENCE: (total) => total.difference }),
      COMPLETE: ({ complete, missing, expected }) => (complete ? "yes" : `NO: ${missing} of ${expected} missing`),
    });
  if (incomplete > 0)
    remark(`${count(incomplete, "total is", "totals are")} incomplete; messwertd gaps, held and status show why.`);
  else if (found === 0 && !withChanges) remark("No series is valid in this period.");
  else if (unmatched.length === 0) process.exitCode = 0;
  if (found === 0 && withChanges && !format) remark("No total has changed.");
}
