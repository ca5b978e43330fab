import { isWorseQuality } from "../mapping/flags.js";
import type { Entry } from "../store/entries.js";

export type Upserted = "added" | "changed" | "unchanged" | { conflictsWith: Entry };

/** Applies one value to a block's entries, which are in the order of their slots. The last message wins. */
export function upsert(entries: Entry[], arriving: Entry, retained: boolean, superseded: Entry[]): Upserted {
  const index = placeOf(entries, arriving.slot);
  if (index === entries.length) {
    entries.push(arriving);
    return "added";
  }
  const stored = entries[index] as Entry;
  if (stored.slot !== arriving.slot) {
    entries.splice(index, 0, arriving);
    return "added";
  }
  // The broker replays a retained message of unknown age, so it may be older than what is stored.
  if (retained) return stored.value === arriving.value ? "unchanged" : { conflictsWith: stored };
  if (isSameVersion(stored, arriving) || isWorseQuality(arriving.flags, stored.flags)) return "unchanged";
  superseded.push(stored);
  entries[index] = arriving;
  return "changed";
}

export function isSameVersion(a: Entry, b: Entry): boolean {
  return a.value === b.value && a.flags === b.flags;
}

/** The index of the first entry at or after the slot. */
function placeOf(entries: Entry[], slot: number): number {
  let [low, high] = [0, entries.length];
  if (high === 0 || (entries[high - 1] as Entry).slot < slot) return high;
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((entries[middle] as Entry).slot < slot) low = middle + 1;
    else high = middle;
  }
  return low;
}
