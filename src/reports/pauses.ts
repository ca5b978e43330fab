import { contains, DAY, HOUR, overlap, type Seconds, type Span, sharedSpan, widen } from "../common/time.js";
import { heldFor } from "../mapping/entry.js";
import { MARK } from "../store/blocks.js";
import type { Series } from "../store/series.js";
import type { Store } from "../store/store.js";

/** A pause is long if it is over an hour, and this many times the usual spacing around it. */
const TIMES_USUAL = 3;
const NEIGHBOURS = 5;

/** Where a register lacks readings within a span: at a long pause, at one over `longest`, and around a held reading. */
export function registerPauses(store: Store, series: Series | undefined, span: Span, longest: Seconds): Span[] {
  if (!series) return [span];
  const around = widen(span, Math.max(DAY, longest));
  const times = [around.from];
  for (const run of store.blocks.rowRuns(series, around))
    for (let time = run.from; time < run.to; time++) if (contains(around, time)) times.push(time);
  times.push(around.to);
  const held = store.blocks
    .marked(series, MARK.held)
    .flatMap((block) =>
      overlap(block, span) ? [...store.blocks.entries(series, sharedSpan(block, span))].filter(heldFor) : [],
    );
  const pauses: Span[] = [];
  for (let i = 1, next = 0; i < times.length; i++) {
    const pause = { from: times[i - 1] as Seconds, to: times[i] as Seconds };
    const holdsReading = (held[next]?.time ?? pause.to) < pause.to;
    while ((held[next]?.time ?? pause.to) < pause.to) next++;
    // Before the first reading and after the last, only what lies within the span is known to be a pause.
    const length = (i === times.length - 1 ? span.to : pause.to) - (i === 1 ? span.from : pause.from);
    const isLong = length > HOUR && length > Math.min(longest, TIMES_USUAL * usualSpacing(times, i));
    if ((isLong || holdsReading || times.length === 2) && overlap(pause, span)) pauses.push(sharedSpan(pause, span));
  }
  return pauses;
}

/** The median of the distances between the readings near a pause. The first and last time are no readings. */
function usualSpacing(times: Seconds[], index: number): Seconds {
  const distances: Seconds[] = [];
  for (let i = Math.max(2, index - NEIGHBOURS); i <= Math.min(times.length - 2, index + NEIGHBOURS); i++)
    if (i !== index) distances.push((times[i] as Seconds) - (times[i - 1] as Seconds));
  return distances.sort((a, b) => a - b)[(distances.length - 1) >> 1] ?? Number.POSITIVE_INFINITY;
}
