import { EXIT_FAILURE } from "../../common/errors.js";
import { held } from "../../reports/held.js";
import type { Filters } from "../../reports/selection.js";
import { type CommonOptions, print, printRows, remark } from "../print.js";
import { contextFor, localTime } from "../reading.js";

export async function run(options: CommonOptions & Filters & { fail?: boolean }): Promise<void> {
  const context = await contextFor(options);
  const remedies = new Map<string, string>();
  const ranges = held(context, options);
  // Set first, so that it also holds if the reader closes the pipe early.
  if (options.fail) process.exitCode = EXIT_FAILURE;
  const found = await printRows(ranges, options.json, {
    MALO: (range) => range.malo,
    METER: (range) => range.meter,
    OBIS: (range) => range.obis,
    FROM: (range) => localTime(context, range.from),
    TO: (range) => localTime(context, range.to),
    COUNT: (range) => range.count,
    CAUSE: ({ cause, message }) => {
      if (!remedies.has(message)) remedies.set(message, `${cause} (${remedies.size + 1})`);
      return remedies.get(message);
    },
  });
  if (found === 0) process.exitCode = 0;
  if (options.json) return;
  if (found === 0) remark("No values are held.");
  else await print("", ...[...remedies].map(([message, label]) => `${label}: ${message}`));
}
