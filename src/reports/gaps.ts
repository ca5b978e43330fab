import { formatInstant, joined, QUARTER_HOUR } from "../common/time.js";
import { refuseStale, refuseUnknown } from "./caveats.js";
import type { Context } from "./context.js";
import { findGaps, mappedSeries } from "./coverage.js";
import { type Filters, select } from "./selection.js";

export interface GapRow {
  malo: string;
  obis: string;
  /** Null, as is `missing`, for a series that has no value at all and no start to count from. */
  from: string | null;
  to: string;
  missing: number | null;
}

/** Missing quarter hours and the long pauses of registers, as ranges, by MaLo, OBIS code and time. */
export function gaps(context: Context, filters: Filters): Iterable<GapRow> {
  const selection = select(context, filters);
  refuseUnknown(context, selection);
  refuseStale(context, selection);
  return (function* () {
    for (const series of mappedSeries(context, selection)) {
      // A gap does not end because another mapping takes over in the middle of it.
      for (const { from, to } of joined(findGaps(context, series, selection.span))) {
        const bounded = Number.isFinite(from);
        const { malo, obis } = series;
        yield {
          malo,
          obis,
          from: bounded ? formatInstant(from) : null,
          to: formatInstant(to),
          missing: bounded ? Math.ceil((to - from) / QUARTER_HOUR) : null,
        };
      }
    }
  })();
}
