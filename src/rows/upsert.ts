import type { Kind } from "../canonical/types.js";
import { firstIndex } from "../common/collections.js";
import { contains, type Span } from "../common/time.js";
import type { Envelope } from "../formats/message.js";
import {
  compareEntries,
  type Entry,
  isPart,
  isRepair,
  isSameValue,
  layerOf,
  NO_VALUE,
  rasterOfEntry,
} from "../mapping/entry.js";
import {
  compareQuality,
  FILLS_ONLY,
  HAS_QUALITY,
  IMPORTED,
  INTERVAL,
  MAYBE_RETAINED,
  REPEATS_REPAIRED,
  ROLE,
  SHIFTS_PER_RASTER,
  STAMPED_AT_END,
  STATED_INTERVAL,
  STATUS,
  shiftOf,
  VERDICT,
  withShift,
} from "../mapping/flags.js";
import { liesUnderRepair } from "./repairs.js";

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
export function upsert(list: EntryList, arriving: Entry, redelivery: Redelivery | undefined, kind: Kind): Upserted {
  const { entries } = list;
  const index = placeOf(entries, arriving);
  const stored = entries[index];
  if (!stored || compareEntries(stored, arriving) !== 0) {
    if (stored) {
      endRepair(list, index, arriving);
      entries.splice(index, 0, arriving);
    } else entries.push(arriving);
    list.isDirty = true;
    return "added";
  }
  if (isRepair(arriving)) return replace(list, stored, arriving);
  if (arriving.value === NO_VALUE) return "unchanged";
  if (
    arriving.flags & FILLS_ONLY &&
    (stored.value === arriving.value || repairAt(list, index, arriving)?.value !== NO_VALUE)
  )
    return "unchanged";
  if (redelivery && isOldRetained(redelivery, stored))
    return stored.value === arriving.value ? "unchanged" : { conflictsWith: stored };
  // A broker that resends on the same connection puts an old message behind a newer one.
  if (redelivery?.duplicate && stored.order === redelivery.connection) return "unchanged";
  if (!(arriving.flags & IMPORTED) && isOutranked(arriving, stored)) return "unchanged";
  // A register's line has no status, so another quality makes no new version of it.
  if (kind === "zaehlerstand" && arriving.flags & HAS_QUALITY && stored.value === arriving.value) {
    const flags = STATUS.set(stored.flags, STATUS.of(arriving.flags));
    list.isDirty ||= flags !== stored.flags;
    stored.flags = flags;
  }
  // Another channel of the same meter must not take away a quality that it does not know of.
  const isSame = arriving.flags & HAS_QUALITY ? isSameValue(stored, arriving) : stored.value === arriving.value;
  if (stored.value !== arriving.value) endRepair(list, index, arriving);
  if (shiftOf(stored.flags) !== shiftOf(arriving.flags)) keepStamp(list, isSame ? arriving : stored);
  if (isSame && !overridesFill(entries, index, arriving)) return confirm(list, stored, arriving);
  if (stored.value === arriving.value && liesUnderRepair(stored, entries)) arriving.flags |= REPEATS_REPAIRED;
  return replace(list, stored, arriving);
}

function replace(list: EntryList, stored: Entry, arriving: Entry): "changed" {
  list.superseded.push(stored);
  list.entries[placeOf(list.entries, arriving)] = arriving;
  list.isDirty = true;
  return "changed";
}

/** An equal value that only filled may have given way to one of another length, which `import --replace` must not. */
function overridesFill(entries: Entry[], index: number, arriving: Entry): boolean {
  const [stored, next] = [entries[index] as Entry, entries[index + 1]];
  if (!(stored.flags & FILLS_ONLY) || (arriving.flags & (IMPORTED | FILLS_ONLY)) !== IMPORTED) return false;
  return layerOf(stored) !== 0 || (next?.time === stored.time && isPart(next));
}

/** The repair on top of a reading's place, which starts at `index`. */
function repairAt({ entries }: EntryList, index: number, reading: Entry): Entry | undefined {
  if (layerOf(reading) !== 0) return undefined;
  for (let at = index; entries[at]?.time === reading.time; at++) if (isRepair(entries[at] as Entry)) return entries[at];
  return undefined;
}

/** A new value ends the repair of its place. To one that only fills, a withdrawn place is empty, and a set one is not. */
function endRepair(list: EntryList, index: number, arriving: Entry): void {
  const repair = repairAt(list, index, arriving);
  if (!repair || (arriving.flags & FILLS_ONLY && repair.value !== NO_VALUE)) return;
  arriving.flags &= ~FILLS_ONLY;
  list.superseded.push(...list.entries.splice(list.entries.indexOf(repair), 1));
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
  let flags = (stored.flags & ~MAYBE_RETAINED) | (arriving.flags & (MAYBE_RETAINED | HAS_QUALITY));
  if (!(arriving.flags & IMPORTED)) flags &= ~(IMPORTED | FILLS_ONLY);
  if (arriving.flags & ~flags & STATED_INTERVAL)
    flags = INTERVAL.set((flags & ~STAMPED_AT_END) | STATED_INTERVAL, INTERVAL.of(arriving.flags));
  const order = arriving.order || stored.order;
  list.isDirty ||= flags !== stored.flags || order !== stored.order;
  Object.assign(stored, { flags, order });
  return "unchanged";
}

/** The tolerance moved two different stamps onto one place. The one that is lost can still show a finer spacing. */
function keepStamp(list: EntryList, entry: Entry): void {
  const time = entry.time + (shiftOf(entry.flags) * rasterOfEntry(entry)) / SHIFTS_PER_RASTER;
  const flags = VERDICT.set(ROLE.set(withShift(entry.flags, 0), "stamp"), "new");
  const stamp = { ...entry, time, value: NO_VALUE, flags, order: 0 };
  if (contains(list.span, time)) upsert(list, stamp, undefined, "messwert");
}

/** The index of the first entry that is not before this one. */
function placeOf(entries: Entry[], entry: Entry): number {
  const last = entries.at(-1);
  return !last || last.time < entry.time
    ? entries.length
    : firstIndex(entries, (one) => compareEntries(one, entry) >= 0);
}
