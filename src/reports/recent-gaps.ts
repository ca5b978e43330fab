import { cutTo, formatInstant, type Seconds, toSeconds } from "../common/time.js";
import { seriesKey } from "../mapping/types.js";
import type { Context } from "./context.js";
import { mappedSeries } from "./coverage.js";
import type { Dismissals } from "./dismissals.js";
import { quarterHoursIn, surveyor } from "./lacks.js";
import { select } from "./selection.js";

export const GAPS_WATCHED_DAYS = 28;

export interface SeriesWithGaps {
  malo: string;
  obis: string;
  /** In quarter hours. */
  missing: number;
  /** The start of its newest gap. */
  last_gap: string;
}

/** The worst first. What follows the last value of a silent series is told as its silence. */
export function recentGaps(
  context: Context,
  stale: Set<string>,
  silent: { malo: string; obis: string }[],
  lastBySeries: Map<string, Seconds>,
  dismissals: Dismissals,
): SeriesWithGaps[] {
  const now = toSeconds(context.now);
  const span = { from: context.calendar.startOfDay(now, 1 - GAPS_WATCHED_DAYS), to: now };
  const lacksOf = surveyor(context, span);
  const isSilent = new Set(silent.map(({ malo, obis }) => `${malo} ${obis}`));
  return mappedSeries(context, select(context, {}))
    .flatMap((series): SeriesWithGaps | [] => {
      const { malo, obis } = series;
      const to = isSilent.has(`${malo} ${obis}`) ? (lastBySeries.get(seriesKey(series)) ?? span.from) : span.to;
      if (stale.has(malo) || to <= span.from) return [];
      const gaps = dismissals.left("gaps", seriesKey(series), cutTo(lacksOf(series).missing, { ...span, to }));
      const last = gaps.at(-1);
      return last ? { malo, obis, missing: quarterHoursIn(gaps), last_gap: formatInstant(last.from) } : [];
    })
    .sort((a, b) => b.missing - a.missing);
}
