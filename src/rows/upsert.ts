import { firstIndex } from "../common/collections.js";
import { contains, type Span } from "../common/time.js";
import type { Envelope } from "../formats/message.js";
import { compareEntries, type Entry, isSameValue, NO_VALUE, rasterOfEntry } from "../mapping/entry.js";
import {
  compareQuality,
  HAS_QUALITY,
  MAYBE_RETAINED,
  ROLE,
  SHIFTS_PER_RASTER,
  shiftOf,
  withShift,
} from "../mapping/flags.js";

export type Upserted = "added" | "changed" | "unchanged" | { conflictsWith: Entry };

/** The entries of one block while they are being changed. */
export interface EntryList {
  span: Span;
  /** In the order of `compareEntries`. */
  entries: Entry[];
  /** The versions that were taken out, oldest first. */
  superseded: Entry[];
  isDirty: boolean;
}

/** All that tells whether a message may be older than what is stored. */
export type Redelivery = Pick<Envelope, "retain" | "duplicate" | "connection">;

/** Applies one reading. The last message wins, unless it is known to be, or may well be, older than the stored one. */
export function upsert(list: EntryList, arriving: Entry, redelivery: Redelivery | undefined): Upserted {
  const { entries } = list;
  const index = placeOf(entries, arriving);
  const stored = entries[index];
  if (!stored || compareEntries(stored, arriving) !== 0) {
    if (stored) entries.splice(index, 0, arriving);
    else entries.push(arriving);
    list.isDirty = true;
    return "added";
  }
  if (arriving.value === NO_VALUE) return "unchanged";
  if (redelivery && isOldRetained(redelivery, stored))
    return stored.value === arriving.value ? "unchanged" : { conflictsWith: stored };
  // A broker that resends on the same connection puts an old message behind a newer one.
  if (redelivery?.duplicate && stored.order === redelivery.connection) return "unchanged";
  if (isOutranked(arriving, stored)) return "unchanged";
  const isSame = isSameValue(stored, arriving);
  if (shiftOf(stored.flags) !== shiftOf(arriving.flags)) keepStamp(list, isSame ? arriving : stored);
  if (isSame) return confirm(list, stored, arriving);
  list.superseded.push(stored);
  entries[placeOf(entries, arriving)] = arriving;
  list.isDirty = true;
  return "changed";
}

/** A sender that always retains corrects with a retained message. Behind any other value, one is a repeat. */
function isOldRetained({ retain }: Redelivery, stored: Entry): boolean {
  return retain === "replayed" || (retain === "published" && !(stored.flags & MAYBE_RETAINED));
}

/** By quality, and then by the time that the sender gives for its message. */
function isOutranked(arriving: Entry, stored: Entry): boolean {
  const quality = compareQuality(arriving.flags, stored.flags);
  return quality < 0 || (quality === 0 && arriving.order < 0 && stored.order < arriving.order);
}

/** The value stays, but what may replace it now depends on its latest message. */
function confirm(list: EntryList, stored: Entry, arriving: Entry): "unchanged" {
  const flags = (stored.flags & ~MAYBE_RETAINED) | (arriving.flags & (MAYBE_RETAINED | HAS_QUALITY));
  const order = arriving.order || stored.order;
  list.isDirty ||= flags !== stored.flags || order !== stored.order;
  Object.assign(stored, { flags, order });
  return "unchanged";
}

/** The tolerance moved two different stamps onto one place. The one that is lost can still show a finer spacing. */
function keepStamp(list: EntryList, entry: Entry): void {
  const time = entry.time + (shiftOf(entry.flags) * rasterOfEntry(entry)) / SHIFTS_PER_RASTER;
  const stamp = { ...entry, time, value: NO_VALUE, flags: ROLE.set(withShift(entry.flags, 0), "stamp"), order: 0 };
  if (contains(list.span, time)) upsert(list, stamp, undefined);
}

/** The index of the first entry that is not before this one. */
function placeOf(entries: Entry[], entry: Entry): number {
  const last = entries.at(-1);
  return !last || last.time < entry.time
    ? entries.length
    : firstIndex(entries, (one) => compareEntries(one, entry) >= 0);
}
