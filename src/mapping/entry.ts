import { QUARTER_HOUR, type Seconds } from "../common/time.js";
import {
  type HeldVerdict,
  INTERVAL,
  LINE_FLAGS,
  ROLE,
  STATED_INTERVAL,
  STATUS,
  type ValueFlags,
  VERDICT,
} from "./flags.js";
import { rasterOf } from "./intervals.js";

/** Stands for a value that was withdrawn or is missing. */
export const NO_VALUE = "";

/** All that a canonical line needs besides its MaLo. */
export interface Row {
  time: Seconds;
  /** kWh, or `NO_VALUE`. */
  value: string;
  flags: ValueFlags;
}

/** A stored value of a series. Its flags say whether it is a row. */
export interface Entry extends Row {
  /** The message that it came from. */
  sequence: number;
  /** When it took its present form: its own message, a later one that settled a doubt, or a replay's mark. */
  changeSequence: number;
  /** The MQTT connection on which it last came without the DUP flag, or minus the time that its sender sent it, or 0. */
  order: number;
}

/** An entry on its way into a series. */
export type Arrival = Omit<Entry, "changeSequence">;

const [ROW, RESET, UNUSED] = [VERDICT.set(0, "row"), VERDICT.set(0, "reset"), VERDICT.set(0, "unused")];
const [EDGE, REPAIR] = [ROLE.set(0, "edge"), ROLE.set(0, "repair")];

export function isRow({ flags }: Row): boolean {
  const verdict = flags & VERDICT.mask;
  return (verdict === ROW || verdict === RESET) && (flags & ROLE.mask) !== EDGE;
}

export function isRepair({ flags }: Row): boolean {
  return (flags & ROLE.mask) === REPAIR;
}

/** Whether a register's state can rest on it. Unlike a row, it may lie just outside its mapping's validity. */
export function isGoodReading({ flags }: Row): boolean {
  const verdict = flags & VERDICT.mask;
  return verdict === ROW || verdict === RESET;
}

export function isCoarse({ flags }: Row): boolean {
  return VERDICT.of(flags) === "coarse";
}

/** Whether it shows in sums. */
export function counts(entry: Row): boolean {
  return isRow(entry) || isCoarse(entry);
}

export function heldFor({ flags }: Row): HeldVerdict | undefined {
  return (flags & VERDICT.mask) > UNUSED ? (VERDICT.of(flags) as HeldVerdict) : undefined;
}

/** What stands in the history where a replay took a value out. */
export function withdrawalOf(entry: Entry, changeSequence: number): Entry {
  return {
    ...entry,
    value: NO_VALUE,
    flags: VERDICT.set(STATUS.set(entry.flags, "fehlend"), "unused"),
    changeSequence,
  };
}

export function isWithdrawal({ flags }: Row): boolean {
  return STATUS.of(flags) === "fehlend";
}

/** The raster that the entry's time lies on. */
export function rasterOfEntry({ flags }: Row): Seconds {
  const interval = INTERVAL.of(flags);
  return rasterOf(interval === "unknown" ? undefined : interval);
}

export function isPart(entry: Row): boolean {
  return rasterOfEntry(entry) < QUARTER_HOUR && ROLE.of(entry.flags) === "reading";
}

/**
 * Entries replace each other only if they have the same time and layer. Layer 0 holds register readings and whatever
 * may be a quarter hour. Each other known length and each other role has its own.
 */
export function layerOf(entry: Row): number {
  const { flags } = entry;
  if (flags & ROLE.mask) return flags & ROLE.mask;
  const hasOwn = flags & STATED_INTERVAL ? INTERVAL.of(flags) !== "15m" : rasterOfEntry(entry) < QUARTER_HOUR;
  return hasOwn ? flags & INTERVAL.mask : 0;
}

/** The order in which entries are stored. */
export function compareEntries(one: Row, other: Row): number {
  return one.time - other.time || layerOf(one) - layerOf(other);
}

export function isSameValue(one: Row, other: Row): boolean {
  return one.value === other.value && ((one.flags ^ other.flags) & LINE_FLAGS) === 0;
}

/** Whether the two give the same line or sum, or both give none. */
export function showsTheSame(one: Row, other: Row): boolean {
  if (!isSameValue(one, other) || isRow(one) !== isRow(other) || isCoarse(one) !== isCoarse(other)) return false;
  return !isCoarse(one) || INTERVAL.of(one.flags) === INTERVAL.of(other.flags);
}

/** Whether they also give a register the same total, which rests on its resets and edges too. */
export function bearsTheSame(one: Row, other: Row): boolean {
  if (!showsTheSame(one, other)) return false;
  return ((one.flags ^ other.flags) & VERDICT.mask) === 0 || !(isGoodReading(one) || isGoodReading(other));
}

/** Whether a line or a total can rest on it, so that it must be kept when it is taken out. */
export function bears(entry: Row): boolean {
  return isGoodReading(entry) || isCoarse(entry);
}

/** Pairs the entries of two ordered lists by time and layer. */
export function* pairEntries(left: Entry[], right: Entry[]): Generator<[Entry | undefined, Entry | undefined]> {
  for (let i = 0, j = 0; i < left.length || j < right.length; ) {
    const [one, other] = [left[i], right[j]];
    const order = one && other ? compareEntries(one, other) : one ? -1 : 1;
    yield [order <= 0 ? left[i++] : undefined, order >= 0 ? right[j++] : undefined];
  }
}
