import { ALL_TIME, type Seconds, type Span } from "../common/time.js";
import { counts, type Entry, isGoodReading, isRow, showsTheSame } from "../mapping/entry.js";
import { type SeriesName, seriesKey } from "../mapping/types.js";
import type { Series } from "../store/series.js";
import type { Store } from "../store/store.js";

/** How many values that count would be added, changed and withdrawn. */
export interface Counts {
  added: number;
  changed: number;
  withdrawn: number;
}

export interface Difference extends Counts {
  malo: string;
}

/** A series in the store, and in the scratch store that holds what it should be. */
export interface SeriesPair {
  name: SeriesName;
  stored: Series | undefined;
  wanted: Series | undefined;
}

/** The entries of a stretch of time on both sides. Where the wanted side has any, the stretch is one of its blocks. */
export interface Stretch {
  span: Span;
  stored: Entry[];
  wanted: Entry[];
  marks: number;
}

export interface StretchDifference extends Counts {
  addedRows: number;
  /** The sequence number since which the oldest of the changed and withdrawn values has stood. */
  oldestAltered: number;
}

export function noCounts(): Counts {
  return { added: 0, changed: 0, withdrawn: 0 };
}

export function noDifference(): StretchDifference {
  return { added: 0, changed: 0, withdrawn: 0, addedRows: 0, oldestAltered: Number.POSITIVE_INFINITY };
}

export function addCounts(total: Counts, more: Counts): void {
  total.added += more.added;
  total.changed += more.changed;
  total.withdrawn += more.withdrawn;
}

export function isDifferent({ added, changed, withdrawn }: Counts): boolean {
  return added + changed + withdrawn > 0;
}

export function pairSeries(store: Store, scratch: Store, malo: string): SeriesPair[] {
  const pairs = new Map<string, SeriesPair>();
  for (const stored of store.series.list([malo]))
    pairs.set(seriesKey(stored), { name: stored, stored, wanted: undefined });
  for (const wanted of scratch.series.list([malo]))
    pairs.set(seriesKey(wanted), { name: wanted, stored: pairs.get(seriesKey(wanted))?.stored, wanted });
  return [...pairs.values()];
}

/** A stretch before its entries are read. */
export interface Outline {
  span: Span;
  hasStored: boolean;
  hasWanted: boolean;
}

/**
 * Walks both sides of a series within a span. Their blocks are the same unless the time zone was edited. It keeps
 * nothing from one stretch to the next, so either store may be written in between.
 */
export function* outlines(
  store: Store,
  scratch: Store,
  { stored, wanted }: SeriesPair,
  span: Span,
): Generator<Outline> {
  const nextBlock = (from: Store, series: Series | undefined, time: Seconds): Span | undefined =>
    series && from.blocks.nextSpan(series, time);
  for (let at = span.from; at < span.to; ) {
    const [ours, theirs] = [nextBlock(store, stored, at), nextBlock(scratch, wanted, at)];
    const isOursFirst = ours && (!theirs || Math.max(at, ours.from) < theirs.from);
    const next = isOursFirst
      ? { from: Math.max(at, ours.from), to: Math.min(ours.to, theirs?.from ?? ours.to) }
      : theirs;
    if (!next || next.from >= span.to) return;
    yield { span: next, hasStored: ours !== undefined && ours.from < next.to, hasWanted: !isOursFirst };
    at = next.to;
  }
}

export function stretchAt(
  store: Store,
  scratch: Store,
  pair: SeriesPair,
  { span, hasStored, hasWanted }: Outline,
): Stretch {
  const block = hasWanted ? scratch.blocks.from(pair.wanted as Series, span.from) : undefined;
  const stored = hasStored ? [...store.blocks.entries(pair.stored as Series, span)] : [];
  return { span, stored, wanted: block?.entries ?? [], marks: block?.marks ?? 0 };
}

export function* stretches(store: Store, scratch: Store, pair: SeriesPair, span = ALL_TIME): Generator<Stretch> {
  for (const outline of outlines(store, scratch, pair, span)) yield stretchAt(store, scratch, pair, outline);
}

export function compareStretch({ stored, wanted }: Stretch): StretchDifference {
  const result = noDifference();
  const [before, after] = [stored.filter(counts), wanted.filter(counts)];
  for (let i = 0, j = 0; i < before.length || j < after.length; ) {
    const time = Math.min(before[i]?.time ?? ALL_TIME.to, after[j]?.time ?? ALL_TIME.to);
    const old = before[i]?.time === time ? before[i++] : undefined;
    const fresh = after[j]?.time === time ? after[j++] : undefined;
    if (old && fresh && showsTheSame(old, fresh)) continue;
    if (old) result.oldestAltered = Math.min(result.oldestAltered, old.changeSequence);
    result[!old ? "added" : fresh ? "changed" : "withdrawn"]++;
    result.addedRows += Number(fresh !== undefined && isRow(fresh)) - Number(old !== undefined && isRow(old));
  }
  return result;
}

/** With `untilFirst`, it stops counting once there is any difference. */
export function compareMalo(store: Store, scratch: Store, malo: string, untilFirst = false): Difference {
  const difference = { malo, ...noCounts() };
  let edges = 0;
  for (const pair of pairSeries(store, scratch, malo))
    for (const stretch of stretches(store, scratch, pair)) {
      addCounts(difference, compareStretch(stretch));
      if (untilFirst && isDifferent(difference)) return difference;
      if (pair.name.kind === "zaehlerstand" && edgesOf(stretch.stored) !== edgesOf(stretch.wanted)) edges++;
    }
  return isDifferent(difference) ? difference : { ...difference, changed: edges };
}

/** A register's readings just outside the validity are no rows, but its total rests on them. */
function edgesOf(entries: Entry[]): string {
  return entries.flatMap((entry) => (isGoodReading(entry) && !isRow(entry) ? [entry.time, entry.value] : [])).join();
}
