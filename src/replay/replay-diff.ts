import { ALL_TIME, type Seconds } from "../common/time.js";
import { withStatus } from "../mapping/flags.js";
import { type SeriesName, seriesKey } from "../mapping/types.js";
import { isSameVersion } from "../record/upsert.js";
import type { Block } from "../store/blocks.js";
import { type Entry, NO_VALUE } from "../store/entries.js";
import type { Series } from "../store/series.js";
import type { Store } from "../store/store.js";

export interface Difference {
  malo: string;
  added: number;
  changed: number;
  withdrawn: number;
}

/**
 * Counts how one MaLo's rows differ between the store and its rebuilt twin. Given `mark`, which returns the sequence
 * number for the changes, it also makes them equal.
 */
export function reconcileMalo(
  store: Store,
  rebuilt: Store,
  malo: string,
  mark: (() => number) | undefined,
): Difference {
  const difference = { malo, added: 0, changed: 0, withdrawn: 0 };
  const index = (from: Store): Map<string, Series> =>
    new Map(from.series.list([malo]).map((series) => [seriesKey(series), series]));
  const [stored, wanted] = [index(store), index(rebuilt)];
  for (const [key, name] of new Map<string, SeriesName>([...stored, ...wanted])) {
    const [ours, theirs] = [stored.get(key), wanted.get(key)];
    const seriesId = ours?.id ?? (mark ? store.series.ensure(name) : -1);
    for (const start of differingStarts(blocksOf(store, ours), blocksOf(rebuilt, theirs))) {
      const block = store.blocks.open(seriesId, start);
      const changed = mark?.() ?? 0;
      const { entries, superseded } = reconcileEntries(
        block.entries,
        rebuilt.blocks.open(theirs?.id ?? -1, start).entries,
        changed,
        difference,
      );
      if (mark) store.blocks.save({ ...block, entries }, superseded, changed);
    }
    if (mark) store.recipes.removeAll(seriesId);
  }
  if (mark) {
    for (const used of rebuilt.recipes.list([malo])) {
      store.recipes.save(store.recipes.open(store.series.ensure(used), used.recipe, used.bounds).id, used.use);
    }
    store.series.markFresh(malo);
  }
  return difference;
}

function* blocksOf(store: Store, series: Series | undefined): Generator<Block, undefined> {
  if (series) for (const block of store.blocks.read(series, ALL_TIME)) if (block.count > 0) yield block;
}

function* differingStarts(left: Iterator<Block, undefined>, right: Iterator<Block, undefined>): Generator<Seconds> {
  for (let a = left.next().value, b = right.next().value; a || b; ) {
    const start = Math.min(a?.start ?? ALL_TIME.to, b?.start ?? ALL_TIME.to);
    if (a?.start !== b?.start || a?.slots !== b?.slots || a?.flags !== b?.flags || a?.vals !== b?.vals) yield start;
    if (a?.start === start) a = left.next().value;
    if (b?.start === start) b = right.next().value;
  }
}

/** An entry that is already right stays as it is, so only net changes reach the history and the cursor. */
function reconcileEntries(
  stored: Entry[],
  wanted: Entry[],
  changed: number,
  difference: Difference,
): { entries: Entry[]; superseded: Entry[] } {
  const entries: Entry[] = [];
  const superseded: Entry[] = [];
  for (let i = 0, j = 0; i < stored.length || j < wanted.length; ) {
    const slot = Math.min(stored[i]?.slot ?? ALL_TIME.to, wanted[j]?.slot ?? ALL_TIME.to);
    const old = stored[i]?.slot === slot ? stored[i++] : undefined;
    const fresh = wanted[j]?.slot === slot ? wanted[j++] : undefined;
    if (old && fresh && isSameVersion(old, fresh)) {
      entries.push(old);
      continue;
    }
    difference[!old ? "added" : fresh ? "changed" : "withdrawn"]++;
    if (old) superseded.push(old);
    if (fresh) {
      fresh.changed = changed;
      entries.push(fresh);
    } else if (old)
      superseded.push({ slot, value: NO_VALUE, flags: withStatus(old.flags, "fehlend"), sequence: changed, changed });
  }
  return { entries, superseded };
}
