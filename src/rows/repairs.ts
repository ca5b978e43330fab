import { floorTo, QUARTER_HOUR, type Span } from "../common/time.js";
import { type Entry, isPart, isRepair, layerOf, NO_VALUE } from "../mapping/entry.js";
import { ROLE, type Verdict } from "../mapping/flags.js";
import { spanOfInterval } from "./spacing.js";

/*
 * A repair is a person's `set` or `withdraw`. It lies on top of the sender's entry, which stays where it is, so a repeat
 * changes nothing. `upsert` takes the repair away when that entry gets another value. A sum, a derived value or one of
 * another length has no such entry, and there the later message wins.
 */

/** Marks the Messwerte of a day that its repairs overrule. */
export function overrule(entries: Entry[], verdicts: Verdict[], day: Span): void {
  const repairs = new Map(entries.filter(isRepair).map((repair) => [repair.time, repair]));
  if (repairs.size === 0) return;
  for (const [index, entry] of entries.entries()) {
    if (isRepair(entry) || verdicts[index] === "unused") continue;
    const from = isPart(entry) ? floorTo(entry.time, QUARTER_HOUR) : entry.time;
    const span = verdicts[index] === "coarse" ? spanOfInterval(entry, day) : { from, to: from + QUARTER_HOUR };
    for (let time = span.from; time < span.to; time += QUARTER_HOUR) {
      const repair = repairs.get(time);
      const liesBeneath = time === entry.time && layerOf(entry) === 0;
      if (repair && (liesBeneath || entry.sequence < repair.sequence)) verdicts[index] = "unused";
    }
  }
}

/** The entries of a register that are neither overruled nor a withdrawal. */
export function standingReadings(entries: Entry[]): Entry[] {
  if (!entries.some(isRepair)) return entries;
  const repaired = new Set(entries.filter(isRepair).map(({ time }) => time));
  return entries.filter(({ time, value, flags }) =>
    ROLE.of(flags) === "repair" ? value !== NO_VALUE : !repaired.has(time),
  );
}
