import { groupBy } from "../common/collections.js";
import { compareText } from "../common/text.js";
import { appendSpan, ceilTo, floorTo, HOUR, QUARTER_HOUR, type Span, toSeconds } from "../common/time.js";
import { type Mapping, type SeriesName, seriesKey } from "../mapping/types.js";
import { GEOMETRY, slotAt } from "../store/entries.js";
import type { Series } from "../store/series.js";
import { type Context, matcher, type Selection, storedSeries } from "./selection.js";

/** A series that the config promises, whether or not anything has come. */
export interface MappedSeries extends SeriesName {
  stored: Series | undefined;
  mappings: Mapping[];
}

/** Quarter hours that one mapping answers for. */
export interface Stretch extends Span {
  mapping: Mapping;
}

/** Sorted by MaLo and OBIS code. */
export function mappedSeries(context: Context, selection: Selection): MappedSeries[] {
  const stored = new Map(storedSeries(context, selection).map((series) => [seriesKey(series), series]));
  const mappings = context.config.feeds.flatMap((feed) => feed.mappings.filter(matcher(selection)));
  return [...groupBy(mappings, seriesKey)]
    .sort(([a], [b]) => compareText(a, b))
    .map(([key, group]) => {
      const { malo, obis, kind } = group[0] as Mapping;
      return { malo, obis, kind, stored: stored.get(key), mappings: group };
    });
}

/**
 * The quarter hours for which a value is due, in order. An open start of `span` means `valid_from`, else the first
 * value; it stays open if there is neither. An open end means now, less the time that a value may take.
 */
export function dueStretches({ store, now }: Context, { stored, mappings }: MappedSeries, span: Span): Stretch[] {
  const stretches: Stretch[] = [];
  // Of two mappings for one time, the one that takes today's messages comes first.
  for (const mapping of mappings.toSorted(
    (a, b) => a.valid.from - b.valid.from || b.received.to - a.received.to || 0,
  )) {
    let from = Math.max(span.from, mapping.valid.from);
    if (!Number.isFinite(from)) from = (stored && store.blocks.firstTime(stored)) ?? from;
    const end = Number.isFinite(span.to)
      ? span.to
      : floorTo(toSeconds(now) - mapping.expectWithinHours * HOUR, QUARTER_HOUR);
    from = ceilTo(Math.max(from, stretches.at(-1)?.to ?? from), QUARTER_HOUR);
    const to = ceilTo(Math.min(end, mapping.valid.to), QUARTER_HOUR);
    if (from < to) stretches.push({ from, to, mapping });
  }
  return stretches;
}

/** The runs of consecutive stored values in the blocks that touch a span, in order. */
export function storedRuns({ store }: Context, series: Series | undefined, span: Span): Span[] {
  const runs: Span[] = [];
  if (!series) return runs;
  const { step } = GEOMETRY[series.kind];
  for (const block of store.blocks.slots(series, span)) {
    if (block.slots === null) appendSpan(runs, block.start, block.start + block.count * step);
    else
      for (let i = 0; i < block.count; i++)
        appendSpan(runs, block.start + slotAt(block, i) * step, block.start + (slotAt(block, i) + 1) * step);
  }
  return runs.filter(({ from, to }) => from < to);
}

/** What `runs` leave uncovered of `due`. */
export function missingStretches(due: Stretch[], runs: Span[]): Stretch[] {
  const missing: Stretch[] = [];
  let next = 0;
  for (const { from, to, mapping } of due) {
    let at = from;
    for (let run = runs[next]; run && run.from < to; run = runs[++next]) {
      if (run.from > at) missing.push({ from: at, to: run.from, mapping });
      at = Math.max(at, run.to);
      if (run.to > to) break;
    }
    if (at < to) missing.push({ from: at, to, mapping });
  }
  return missing;
}

export function findGaps(context: Context, series: MappedSeries, span: Span): Stretch[] {
  const due = dueStretches(context, series, span);
  const [first, last] = [due[0], due.at(-1)];
  return first && last
    ? missingStretches(due, storedRuns(context, series.stored, { from: first.from, to: last.to }))
    : [];
}
