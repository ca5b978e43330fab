import { getOrAdd } from "../common/collections.js";
import { contains, DAY, HOUR, QUARTER_HOUR, type Seconds, type Span } from "../common/time.js";
import { type Entry, isPart, NO_VALUE } from "../mapping/entry.js";
import { PROFILTYP, TRUSTED, type Verdict } from "../mapping/flags.js";
import type { Mapping } from "../mapping/types.js";

export const HOUSEHOLD_MAX_KW = 500;
export const DEFAULT_MAX_KW = 2_000_000;
/** More than a house connection carries. Wh that are read as kWh often stay under `HOUSEHOLD_MAX_KW`, but not under this. */
export const HOUSEHOLD_SUSTAINED_KW = 50;
/** A house's meter has six digits. Wh that are read as kWh pass this after its first 1,000 kWh. */
export const HOUSEHOLD_REGISTER_KWH = 1_000_000;
const SUSTAINED_FOR = 2 * HOUR;
/** A base load of 10 W, read so. With less for most of the day, the high values are a fault of their own. */
const HOUSEHOLD_BASE_KW = 10;
export const SPIKE_FROM_KW = 500;
export const SPIKE_FACTOR = 1000;
/** Faults repeat, so a value can be a spike beside this many others of its size. */
export const SPIKE_COMPANY = 2;
/** Large values within an hour of each other may be a short load, so they must stand out further. */
const BURST_FACTOR = 10_000;
/** A load hardly repeats itself to so many significant digits, so equal values like that are one error code. */
const CODE_DIGITS = 4;
/** In Wh, 24 bits that are all set. Larger codes of that kind are over `DEFAULT_MAX_KW`. */
const ERROR_CODE_KWH = 16_777.215;

/** The mappings of one series. */
export type Limits = Pick<Mapping, "valid" | "maxKw" | "profiltyp">[];

/** A value that would count, with its mean power either way. */
export interface Candidate {
  entry: Entry;
  seconds: Seconds;
  kw: number;
}

/** The `max_kw` that is set for a time. Of several, the highest holds. */
export function configuredMaxKw(limits: Limits, time: Seconds): number | undefined {
  let highest: number | undefined;
  for (const { valid, maxKw } of limits)
    if (maxKw !== undefined && contains(valid, time)) highest = Math.max(highest ?? 0, maxKw);
  return highest;
}

export function isHousehold(limits: Limits, time: Seconds): boolean {
  return limits.some(({ valid, profiltyp }) => profiltyp === "haushalt" && contains(valid, time));
}

function maxKwAt(limits: Limits, time: Seconds): number {
  return configuredMaxKw(limits, time) ?? (isHousehold(limits, time) ? HOUSEHOLD_MAX_KW : DEFAULT_MAX_KW);
}

/** By how much a register can rise in the seconds up to `time`. */
export function mostKwh(limits: Limits, time: Seconds, seconds: Seconds): number {
  const kw = maxKwAt(limits, time);
  if (seconds <= SUSTAINED_FOR || !isHousehold(limits, time) || configuredMaxKw(limits, time) !== undefined)
    return (kw * seconds) / HOUR;
  return Math.max(kw * SUSTAINED_FOR, HOUSEHOLD_SUSTAINED_KW * seconds) / HOUR;
}

/** The largest quarter hour, in kWh, that raises no doubt on a day which has several values of `usual` or more, and no doubt yet. */
export function undoubtedKwh(limits: Limits, usual: number): number {
  const kw = limits.map(({ maxKw, profiltyp }) => {
    if (maxKw !== undefined) return maxKw;
    if (profiltyp === "haushalt") return HOUSEHOLD_SUSTAINED_KW;
    return Math.min(4 * Math.floor(ERROR_CODE_KWH), Math.max(SPIKE_FROM_KW, 4 * usual * (SPIKE_FACTOR - 1)));
  });
  return (Math.min(...kw) * QUARTER_HOUR) / HOUR;
}

/** Why values of one local day are held. `neighbours` gives the entries of the day before and the day after. */
export function findImplausible(
  candidates: Candidate[],
  entries: Entry[],
  limits: Limits,
  neighbours: () => Entry[],
): Map<Entry, Verdict> {
  const held = new Map<Entry, Verdict>();
  const checked = candidates.filter(({ entry }) => !(entry.flags & TRUSTED));
  const byDefault = checked.filter(({ entry }) => configuredMaxKw(limits, entry.time) === undefined);
  const household = byDefault.filter(({ entry }) => PROFILTYP.of(entry.flags) === "haushalt");
  const secondsOf = (some: Candidate[]): Seconds => some.reduce((sum, { seconds }) => sum + seconds, 0);
  const secondsOver = (limit: number): Seconds => secondsOf(household.filter(({ kw }) => kw > limit));
  for (const { entry, kw } of checked) if (kw > maxKwAt(limits, entry.time)) held.set(entry, "over_max_kw");
  if (secondsOver(HOUSEHOLD_SUSTAINED_KW) >= SUSTAINED_FOR) {
    const isHighAllDay = secondsOver(HOUSEHOLD_BASE_KW) > secondsOf(household) / 2;
    for (const { entry, kw } of household)
      if (isHighAllDay || kw > HOUSEHOLD_SUSTAINED_KW) held.set(entry, "over_household");
  }
  for (const { entry } of byDefault) if (sizeOf(entry) === ERROR_CODE_KWH && !held.has(entry)) held.set(entry, "spike");
  const large = byDefault.filter(({ entry, kw }) => kw > SPIKE_FROM_KW && !held.has(entry)).map(({ entry }) => entry);
  for (const entry of findSpikes(large, entries, limits, neighbours)) held.set(entry, "spike");
  return held;
}

function findSpikes(large: Entry[], entries: Entry[], limits: Limits, neighbours: () => Entry[]): Entry[] {
  // Once for each value, as a flat load has the same all day.
  const standsAlone = new Map<string, boolean>();
  const suspects = large.filter((entry) =>
    getOrAdd(standsAlone, entry.value, () => companyOf(entry, entries, limits) !== undefined),
  );
  if (suspects.length === 0) return [];
  const others = neighbours();
  // So many can be spikes only beside far smaller values that are not 0, which a flat load lacks.
  const areMany = suspects.length > 1 + SPIKE_COMPANY;
  const smallest = [...entries, ...others].reduce(
    (least, one) => Math.min(least, sizeOf(one) || least),
    Number.MAX_VALUE,
  );
  return suspects.filter((entry) => {
    if (areMany && smallest > sizeOf(entry) / SPIKE_FACTOR) return false;
    const near: Span = { from: entry.time - DAY, to: entry.time + DAY + 1 };
    return isSpike(entry, [...entries, ...others.filter(({ time }) => contains(near, time))], limits);
  });
}

/** The others that a value does not dwarf; undefined if they are too many for a spike. */
function companyOf(entry: Entry, others: Entry[], limits: Limits): Entry[] | undefined {
  const share = sizeOf(entry) / SPIKE_FACTOR;
  const company: Entry[] = [];
  let different = 0;
  for (const other of others) {
    if (sizeOf(other) <= share || !isComparable(other, entry, limits)) continue;
    company.push(other);
    if (!(other.value === entry.value && mayBeCode(entry)) && ++different > SPIKE_COMPANY) return undefined;
  }
  return company;
}

function mayBeCode({ value }: Entry): boolean {
  return value.replace(/\D/g, "").replace(/^0+|0+$/g, "").length >= CODE_DIGITS;
}

function isSpike(entry: Entry, others: Entry[], limits: Limits): boolean {
  const company = companyOf(entry, others, limits);
  if (!company) return false;
  const share = sizeOf(entry) / SPIKE_FACTOR;
  const usual = others.filter((other) => sizeOf(other) <= share && isComparable(other, entry, limits));
  if (usual.length < 2) return false;
  const burst = [entry, ...company.filter(({ time }) => Math.abs(time - entry.time) <= HOUR)];
  if (burst.length === 1 && company.length <= SPIKE_COMPANY) return true;
  // A plant that is otherwise off has no usual size, and one that has just started up has not shown its own yet.
  const base = Math.max(...usual.map(sizeOf));
  const least = Math.max(base * BURST_FACTOR, (SPIKE_FROM_KW * QUARTER_HOUR) / HOUR);
  const isOver = (one: Entry): boolean => burst.length === 1 || usual.some(({ time }) => time > one.time);
  return base > 0 && burst.every((one) => sizeOf(one) > least && isOver(one));
}

/** An error code must not make a spike beside it look usual. */
function isComparable(other: Entry, entry: Entry, limits: Limits): boolean {
  if (other === entry || other.value === NO_VALUE || isPart(other)) return false;
  const size = sizeOf(other);
  return size !== ERROR_CODE_KWH && (size * HOUR) / QUARTER_HOUR <= maxKwAt(limits, other.time);
}

const POINT = ".".charCodeAt(0) - 48;

/** The value without its sign, for comparing with limits. `Number` would take several times as long. */
export function sizeOf({ value }: Pick<Entry, "value">): number {
  let digits = 0;
  let divisor = 0;
  for (let at = 0; at < value.length; at++) {
    const digit = value.charCodeAt(at) - 48;
    if (digit >= 0) {
      digits = digits * 10 + digit;
      divisor *= 10;
    } else if (digit === POINT) divisor = 1;
  }
  return digits / (divisor || 1);
}
