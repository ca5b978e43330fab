import { isCanonicalValue } from "../canonical/fields.js";
import { groupBy } from "../common/collections.js";
import { floorTo, QUARTER_HOUR, type Span } from "../common/time.js";
import { type Entry, isCoarse, isPart, layerOf, type Row, rasterOfEntry } from "../mapping/entry.js";
import {
  FILLS_ONLY,
  FROM_POWER,
  INTERVAL,
  LINE_FLAGS,
  ROLE,
  STATED_INTERVAL,
  STATUS,
  TRUSTED,
  type ValueFlags,
} from "../mapping/flags.js";
import { Exact, toCanonical } from "../mapping/values.js";
import { spanOfInterval } from "./spacing.js";

/** The time that a Messwert covers, and its exact energy in kWh. */
export interface Amount extends Span {
  kwh: string;
}

/** `day` is the local day of the entry's time. */
export function amountOf(entry: Row, day: Span): Amount {
  const hasOwnLength = isCoarse(entry) || layerOf(entry) !== 0;
  const span = hasOwnLength ? spanOfInterval(entry, day) : { from: entry.time, to: entry.time + QUARTER_HOUR };
  if (!hasOwnLength) return { ...span, kwh: entry.value };
  const length = entry.flags & FROM_POWER ? span.to - span.from : QUARTER_HOUR;
  return { ...span, kwh: toCanonical(new Exact(entry.value).times(length).div(QUARTER_HOUR)) };
}

/** The flags of a quarter hour that is computed from values with these flags. */
export function computedFlags(flags: ValueFlags, role: "sum" | "derived"): ValueFlags {
  return INTERVAL.set(ROLE.set((flags & (LINE_FLAGS | TRUSTED)) | STATED_INTERVAL, role), "15m");
}

/** The quarter hours of which all parts are there. Each is rounded once, and is as certain as its least certain part. */
export function sumParts(entries: Entry[]): Entry[] {
  const sums: Entry[] = [];
  for (const [time, all] of groupBy(entries.filter(isPart), (part) => floorTo(part.time, QUARTER_HOUR))) {
    const parts = [...groupBy(all, layerOf).values()].find(
      (same) => same.length * rasterOfEntry(same[0] as Entry) === QUARTER_HOUR,
    );
    if (!parts) continue;
    let scaled = new Exact(0);
    for (const { value, flags } of parts)
      scaled = scaled.plus(new Exact(value).times(flags & FROM_POWER ? 1 : parts.length));
    const value = toCanonical(scaled.div(parts.length));
    const withStatus = (status: string): Entry | undefined => parts.find(({ flags }) => STATUS.of(flags) === status);
    const { flags } = withStatus("vorlaeufig") ?? withStatus("ersatzwert") ?? (parts[0] as Entry);
    const sequence = Math.max(...parts.map((part) => part.sequence));
    const fillsOnly = parts.some((part) => part.flags & FILLS_ONLY) ? FILLS_ONLY : 0;
    if (isCanonicalValue(value))
      sums.push({
        time,
        value,
        flags: computedFlags(flags, "sum") | fillsOnly,
        sequence,
        changeSequence: sequence,
        order: 0,
      });
  }
  return sums;
}
