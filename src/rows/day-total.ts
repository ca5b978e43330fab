import { compareEntries, type Entry, layerOf } from "../mapping/entry.js";
import { INTERVAL, ROLE, STAMPED_AT_END, STATED_INTERVAL } from "../mapping/flags.js";
import { isMidnight } from "./spacing.js";
import type { EntryList } from "./upsert.js";

/** A day of hourly values. With fewer, a value could equal their sum by chance. */
const FEWEST_FOR_TOTAL = 23;
/** Half of the contract's last decimal. */
const ROUNDING = 5e-7;

/**
 * On MQTT, a day's total is a new value for midnight that equals the sum of the day, or the total that came before.
 * Returns it as a value for the whole day, which leaves the quarter hour at midnight alone.
 */
export function asDayTotal({ span, entries }: EntryList, arriving: Entry): Entry | undefined {
  if (entries.length < FEWEST_FOR_TOTAL || arriving.flags & (STATED_INTERVAL | ROLE.mask)) return undefined;
  if (!isMidnight(arriving, span) || arriving.value === "0") return undefined;
  const layer = layerOf(arriving);
  const day = entries.filter((entry) => layerOf(entry) === layer);
  if (day.some(({ time, value }) => time === arriving.time && value === arriving.value)) return undefined;
  const flags = INTERVAL.set((arriving.flags & ~STAMPED_AT_END) | STATED_INTERVAL, "1d");
  const total = { ...arriving, time: span.from, flags };
  const sum = day.reduce((all, { value }) => all + Number(value), 0);
  const isSum = day.length >= FEWEST_FOR_TOTAL && Math.abs(sum - Number(total.value)) < ROUNDING;
  return isSum || entries.some((one) => compareEntries(one, total) === 0 && one.value === total.value)
    ? total
    : undefined;
}
