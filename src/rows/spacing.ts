import { getOrAdd } from "../common/collections.js";
import { HOUR, QUARTER_HOUR, type Seconds, type Span } from "../common/time.js";
import { type Entry, layerOf, type Row, rasterOfEntry } from "../mapping/entry.js";
import {
  IMPORTED,
  INTERVAL,
  ROLE,
  SHIFTS_PER_RASTER,
  STAMPED_AT_END,
  STATED_INTERVAL,
  shiftOf,
  type Verdict,
} from "../mapping/flags.js";
import { INTERVAL_SECONDS, type Interval } from "../mapping/intervals.js";

/** What the stamps of one local day show. MQTT does not say how long a value's interval is. */
export interface Spacing {
  /** Some lie at :15 or :45. */
  hasQuarterHours: boolean;
  /** Besides those, many in a row are an hour or half an hour apart. */
  isMixed: boolean;
  /** On a mixed day, those at :15 or :45 that stand alone. They say nothing of the others. */
  strays: Entry[];
  /** Again and again, there is more than one for a step of the raster. */
  isFiner: boolean;
  /** The series has too few values to show any spacing. */
  isTrial(): boolean;
}

/** A household's day is more than this, and its quarter hour at midnight hardly ever. */
export const LARGEST_HARMLESS_AT_MIDNIGHT = 1;
/** Lost messages hardly ever leave this many values in a row that are all an hour, or all half an hour, apart. */
const COARSE_RUN = 6;
/** Two stamps this many fifteenths of the raster apart are no jitter. */
const APART = 4;
/** Surplus stamps within this many steps of the raster belong together. */
const NEAR = 6;

/** The sender's stamp, once the tolerance has moved it onto the raster. */
function stampOf(entry: Row): Seconds {
  return entry.flags & STAMPED_AT_END ? entry.time + rasterOfEntry(entry) : entry.time;
}

export function isMidnight(entry: Row, day: Span): boolean {
  return entry.flags & STAMPED_AT_END ? stampOf(entry) === day.to : entry.time === day.from;
}

/** Whether a sender gave it for what may be a quarter hour. A file's stamps say nothing of the sender's spacing. */
export function isSentQuarter(entry: Row): boolean {
  return !(entry.flags & IMPORTED) && layerOf(entry) === 0;
}

function showsQuarterHours(entry: Entry): boolean {
  return stampOf(entry) % (2 * QUARTER_HOUR) !== 0 && isSentQuarter(entry);
}

export function hasQuarterHours(entries: Entry[]): boolean {
  return entries.some(showsQuarterHours);
}

export function findStrays(entries: Entry[]): Entry[] {
  const odd = entries.filter(showsQuarterHours);
  return odd.filter(({ time }) => !odd.some((other) => Math.abs(other.time - time) === 2 * QUARTER_HOUR));
}

export function hasCoarseRun(entries: Entry[]): boolean {
  let [last, step, run] = [0, 0, 0];
  for (const entry of entries) {
    if (!isSentQuarter(entry)) continue;
    const stamp = stampOf(entry);
    const isCoarse = stamp % (2 * QUARTER_HOUR) === 0 && stamp - last <= HOUR && stamp - last > QUARTER_HOUR;
    run = !isCoarse ? 1 : stamp - last === step ? run + 1 : 2;
    if (run === COARSE_RUN) return true;
    step = stamp - last;
    last = stamp;
  }
  return false;
}

/** Whether values come more often than the raster allows. One stray stamp, or a few far apart, do not show that. */
export function isFiner(entries: Entry[]): boolean {
  const stamp = entries.find(({ flags }) => ROLE.of(flags) === "stamp");
  if (!stamp) return false;
  const raster = rasterOfEntry(stamp);
  const places = new Map<number, Set<number>>();
  for (const entry of entries) {
    if (entry.flags & STATED_INTERVAL || rasterOfEntry(entry) !== raster) continue;
    const place = (entry.time * SHIFTS_PER_RASTER) / raster + shiftOf(entry.flags);
    getOrAdd(places, Math.round(place / SHIFTS_PER_RASTER), () => new Set()).add(place);
  }
  const crowded: { step: number; surplus: number }[] = [];
  for (const [step, taken] of places)
    if (taken.size > 2 || Math.max(...taken) - Math.min(...taken) >= APART)
      crowded.push({ step, surplus: taken.size - 1 });
  const surplusOf = (steps: typeof crowded): number => steps.reduce((sum, { surplus }) => sum + surplus, 0);
  // At the start of a day there has been no time for "again and again".
  const offRaster = entries.filter(({ flags }) => ROLE.of(flags) === "stamp").length;
  if (places.size <= 2 && offRaster >= 2 && crowded.length > 0) return true;
  return crowded.some(({ step }, index) => {
    const near = crowded.slice(index, index + NEAR).filter((other) => other.step < step + NEAR);
    return near.length > 1 && surplusOf(near) > 2;
  });
}

/** What a reading of layer 0 is, as far as its interval goes. `fits` tells whether the whole day lies on its raster. */
export function judgeInterval(
  entry: Entry,
  day: Span,
  spacing: Spacing,
  fits: (interval: Interval) => boolean,
  entries: Entry[],
): Verdict {
  if (entry.flags & STATED_INTERVAL) return "row";
  if (spacing.isFiner) return "interval_finer";
  const interval = INTERVAL.of(entry.flags);
  if (interval === "15m") return "row";
  if (spacing.strays.includes(entry)) return "interval_misfit";
  if (spacing.hasQuarterHours) return spacing.isMixed && !isProvenQuarter(entry, entries) ? "interval_misfit" : "row";
  if (interval !== "unknown") return fits(interval) ? "coarse" : "interval_misfit";
  const looksDaily = isMidnight(entry, day) && Math.abs(Number(entry.value)) > LARGEST_HARMLESS_AT_MIDNIGHT;
  return !looksDaily && spacing.isTrial() ? "row" : "interval_unknown";
}

/** A longer value could not have its stamp, or would overlap the one beside it. */
function isProvenQuarter(entry: Entry, entries: Entry[]): boolean {
  const beside = entry.time + (entry.flags & STAMPED_AT_END ? -QUARTER_HOUR : QUARTER_HOUR);
  return stampOf(entry) % (2 * QUARTER_HOUR) !== 0 || entries.some((one) => one.time === beside && isSentQuarter(one));
}

export function liesOnRaster(entry: Row, interval: Interval, day: Span): boolean {
  return interval === "1d" ? isMidnight(entry, day) : (stampOf(entry) - day.from) % INTERVAL_SECONDS[interval] === 0;
}

/** The time that a value of its mapped or stated interval covers. Without one, that is a quarter hour. */
export function spanOfInterval(entry: Row, day: Span): Span {
  const interval = INTERVAL.of(entry.flags);
  if (interval === "1d") return day;
  const length = interval === "unknown" ? QUARTER_HOUR : INTERVAL_SECONDS[interval];
  const from = entry.flags & STAMPED_AT_END ? stampOf(entry) - length : entry.time;
  return { from, to: from + length };
}
