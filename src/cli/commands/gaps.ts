import { EXIT_FAILURE } from "../../common/errors.js";
import { unmatchedFilters } from "../../reports/caveats.js";
import { gaps } from "../../reports/gaps.js";
import { type Filters, select } from "../../reports/selection.js";
import { type CommonOptions, printRows, remark } from "../print.js";
import { contextFor, localTime } from "../reading.js";

export async function run(options: CommonOptions & Filters & { fail?: boolean }): Promise<void> {
  const context = await contextFor(options);
  const rows = gaps(context, options);
  const selection = select(context, options);
  const unmatched = unmatchedFilters(context, selection);
  for (const text of unmatched) remark(text);
  // Set first, so that it also holds if the reader closes the pipe on the first gap.
  if (options.fail) process.exitCode = EXIT_FAILURE;
  const found = await printRows(rows, options.json, {
    MALO: (gap) => gap.malo,
    OBIS: (gap) => gap.obis,
    FROM: (gap) => localTime(context, gap.from) ?? "(no value ever)",
    TO: (gap) => localTime(context, gap.to),
    MISSING: (gap) => gap.missing ?? "all",
  });
  if (found > 0 || unmatched.length > 0) return;
  process.exitCode = 0;
  if (options.json) return;
  remark(
    options.to === undefined
      ? "No gaps. Values that may still come after a series' last (expect_within_hours) count only if you give --to, such as --to today."
      : "No gaps.",
  );
}
