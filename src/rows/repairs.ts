import { floorTo, QUARTER_HOUR, type Seconds, type Span } from "../common/time.js";
import { type Entry, isPart, isRepair, layerOf, NO_VALUE } from "../mapping/entry.js";
import { REPEATS_REPAIRED, ROLE, type Verdict } from "../mapping/flags.js";
import { spanOfInterval } from "./spacing.js";

/*
 * A repair is a person's `set` or `withdraw`. It lies on top of the sender's entry, which stays where it is, so a repeat
 * changes nothing. `upsert` takes the repair away when that entry gets another value. A sum, a derived value or one of
 * another length has no such entry, and there the later value wins.
 */

/** Marks the Messwerte of a day that its repairs overrule. */
export function overrule(entries: Entry[], verdicts: Verdict[], day: Span): void {
  const repairs = new Map(entries.filter(isRepair).map((repair) => [repair.time, repair]));
  if (repairs.size === 0) return;
  for (const [index, entry] of entries.entries()) {
    if (isRepair(entry) || verdicts[index] === "unused") continue;
    const from = placeOf(entry);
    const span = verdicts[index] === "coarse" ? spanOfInterval(entry, day) : { from, to: from + QUARTER_HOUR };
    for (let time = span.from; time < span.to; time += QUARTER_HOUR) {
      const repair = repairs.get(time);
      const liesBeneath = time === entry.time && layerOf(entry) === 0;
      if (repair && (liesBeneath || !isNewer(entry, repair, entries))) verdicts[index] = "unused";
    }
  }
}

/** Whether a part or a coarse value was there when its place was repaired. `entries` are those of its day. */
export function liesUnderRepair(entry: Entry, entries: Entry[]): boolean {
  if (layerOf(entry) === 0) return false;
  return entries.some((one) => isRepair(one) && one.time === placeOf(entry) && !isNewer(entry, one, entries));
}

function isNewer(entry: Entry, repair: Entry, entries: Entry[]): boolean {
  if (entry.sequence < repair.sequence || entry.flags & REPEATS_REPAIRED) return false;
  if (ROLE.of(entry.flags) !== "sum") return true;
  return entries.some((part) => isPart(part) && placeOf(part) === entry.time && isNewer(part, repair, entries));
}

function placeOf(entry: Entry): Seconds {
  return isPart(entry) ? floorTo(entry.time, QUARTER_HOUR) : entry.time;
}

/** The entries of a register that are neither overruled nor a withdrawal. */
export function standingReadings(entries: Entry[]): Entry[] {
  if (!entries.some(isRepair)) return entries;
  const repaired = new Set(entries.filter(isRepair).map(({ time }) => time));
  return entries.filter(({ time, value, flags }) =>
    ROLE.of(flags) === "repair" ? value !== NO_VALUE : !repaired.has(time),
  );
}
