import { HOUR, type Span } from "../common/time.js";
import { compareEntries, type Entry, layerOf } from "../mapping/entry.js";
import { INTERVAL, ROLE, STAMPED_AT_END, STATED_INTERVAL, TRUSTED } from "../mapping/flags.js";
import { sizeOf } from "./plausibility.js";
import { isMidnight, LARGEST_HARMLESS_AT_MIDNIGHT } from "./spacing.js";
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
  const isSum = day.length >= FEWEST_FOR_TOTAL && Math.abs(sum - Number(total.value)) < leewayOf(total, day);
  return isSum || entries.some((one) => compareEntries(one, total) === 0 && one.value === total.value)
    ? total
    : undefined;
}

/** A total may be rounded. But where one value makes up the day, a new one near its sum is a correction. */
function leewayOf(total: Entry, day: Entry[]): number {
  const sum = sumOfSizes(day);
  if (day.some((entry) => 2 * sizeOf(entry) >= sum)) return ROUNDING;
  const decimals = total.value.split(".")[1]?.length ?? 0;
  return Math.min(0.5 / 10 ** decimals, sum / 100) + ROUNDING;
}

/** How many times every other quarter hour near it a value must be to look like a day's. */
const STANDS_OUT = 4;

/**
 * The quarter hour at midnight, if it looks like a value for the whole day: a total that came early or does not quite
 * match, or the daily value on the day of an opt-in. `rows` are the day's quarter hours that would count.
 */
export function findLikeDayTotal(rows: Entry[], day: Span, neighbours: () => Entry[]): Entry | undefined {
  const midnight = [rows[0], rows.at(-1)].find((row) => row && mayBeDayTotal(row, day));
  if (!midnight || rows.length === 1) return undefined;
  const size = sizeOf(midnight);
  const isComparable = (other: Entry): boolean => other !== midnight && sizeOf(other) * STANDS_OUT > size;
  const isNear = ({ time }: Entry): boolean => Math.abs(time - midnight.time) <= HOUR;
  // A busy quarter hour is part of a total too, so it speaks against one only on a day of few values.
  const isWhole = outweighsRest(midnight, rows) && rows.filter(({ value }) => value !== "0").length >= FEWEST_FOR_TOTAL;
  const isBesideStray = rows.length === 2;
  const others = isWhole || isBesideStray ? rows.filter(isNear) : rows;
  if (others.some(isComparable) || sumOfSizes(rows) > 3 * size) return undefined;
  // A load that runs through midnight shows on the other side too.
  return neighbours().some((other) => isNear(other) && isComparable(other)) ? undefined : midnight;
}

export function mayBeDayTotal(entry: Entry, day: Span): boolean {
  const isDoubted = !(entry.flags & (STATED_INTERVAL | TRUSTED)) && layerOf(entry) === 0;
  return isDoubted && isMidnight(entry, day) && sizeOf(entry) > LARGEST_HARMLESS_AT_MIDNIGHT;
}

/** Whether one of a day's values is as large as all the others together. */
export function outweighsRest(entry: Entry, day: Entry[]): boolean {
  return 2 * sizeOf(entry) >= sumOfSizes(day) - ROUNDING;
}

function sumOfSizes(entries: Entry[]): number {
  return entries.reduce((sum, entry) => sum + sizeOf(entry), 0);
}
