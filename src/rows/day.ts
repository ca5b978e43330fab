import { getOrAdd } from "../common/collections.js";
import { floorTo, HOUR, QUARTER_HOUR, type Seconds, type Span } from "../common/time.js";
import { type Entry, isPart, layerOf, NO_VALUE } from "../mapping/entry.js";
import { FILLS_ONLY, FROM_POWER, IMPORTED, INTERVAL, ROLE, STATED_INTERVAL, type Verdict } from "../mapping/flags.js";
import type { Interval } from "../mapping/intervals.js";
import { findLikeDayTotal, mayBeDayTotal, outweighsRest } from "./day-total.js";
import { type Candidate, findImplausible, type Limits, SPIKE_COMPANY, sizeOf, undoubtedKwh } from "./plausibility.js";
import { overrule } from "./repairs.js";
import {
  findStrays,
  hasCoarseRun,
  hasQuarterHours,
  isFiner,
  isSentQuarter,
  judgeInterval,
  LARGEST_HARMLESS_AT_MIDNIGHT,
  liesOnRaster,
  spanOfInterval,
} from "./spacing.js";

/** What is needed from outside a day. Each is asked for only if a verdict depends on it. */
export interface DayContext {
  limits: Limits;
  /** The entries of the day before and the day after. */
  neighbours(): Entry[];
  /** Whether the series has only one or two readings. */
  isTrial(): boolean;
}

/** Judges the Messwerte of one local day: a verdict for each entry. It reads no earlier verdict, so order cannot matter. */
export function judgeDay(entries: Entry[], day: Span, context: DayContext): Verdict[] {
  const verdicts = judgeIntervals(entries, day, context);
  if (entries.some((entry, i) => verdicts[i] === "coarse" || layerOf(entry) !== 0)) {
    overrule(entries, verdicts, day);
    dropRivals(entries, verdicts, day);
  }
  holdImplausible(entries, verdicts, day, context);
  if (!entries.some((entry) => mayBeDayTotal(entry, day))) return verdicts;
  const rows = entries.filter((_, i) => verdicts[i] === "row");
  const total = findLikeDayTotal(rows, day, context.neighbours);
  if (total) verdicts[entries.indexOf(total)] = "like_day_total";
  return verdicts;
}

function holdImplausible(entries: Entry[], verdicts: Verdict[], day: Span, context: DayContext): void {
  const harmless = undoubtedKwh(context.limits, 0);
  if (entries.every((entry) => sizeOf(entry) <= harmless)) return;
  const candidates: Candidate[] = [];
  for (let i = 0; i < entries.length; i++) {
    const entry = entries[i] as Entry;
    if (verdicts[i] !== "row" && verdicts[i] !== "coarse") continue;
    const { from, to } = verdicts[i] === "coarse" ? spanOfInterval(entry, day) : { from: 0, to: QUARTER_HOUR };
    const kw = (sizeOf(entry) * HOUR) / (entry.flags & FROM_POWER ? QUARTER_HOUR : to - from);
    candidates.push({ entry, seconds: to - from, kw });
  }
  const held = findImplausible(candidates, entries, context.limits, context.neighbours);
  if (held.size > 0)
    for (const [i, entry] of entries.entries()) verdicts[i] = held.get(entry) ?? (verdicts[i] as Verdict);
}

function judgeIntervals(entries: Entry[], day: Span, context: DayContext): Verdict[] {
  // One or two values on a day that was imported are corrections of it.
  const isTrial = (): boolean =>
    (entries.some(({ flags }) => flags & IMPORTED) && entries.filter(isSentQuarter).length <= 2) || context.isTrial();
  const isMixed = hasCoarseRun(entries);
  const strays = isMixed ? findStrays(entries) : [];
  const regular = strays.length > 0 ? entries.filter((entry) => !strays.includes(entry)) : entries;
  const spacing = {
    hasQuarterHours: hasQuarterHours(regular),
    isMixed,
    strays,
    isFiner: isFiner(entries),
    isTrial,
  };
  const fitting = new Map<Interval, boolean>();
  const fits = (interval: Interval): boolean =>
    getOrAdd(fitting, interval, () => regular.every((one) => !isSentQuarter(one) || liesOnRaster(one, interval, day)));
  let summed: Set<Seconds> | undefined;
  return entries.map((entry): Verdict => {
    if (layerOf(entry) === 0) return judgeInterval(entry, day, spacing, fits, regular);
    const role = ROLE.of(entry.flags);
    if (role === "stamp") return "unused";
    if (role === "derived") return "row";
    if (role === "repair") return entry.value === NO_VALUE ? "unused" : "row";
    if (role === "sum") return spacing.isFiner ? "interval_finer" : "row";
    if (!isPart(entry)) return "coarse";
    summed ??= new Set(entries.filter(({ flags }) => ROLE.of(flags) === "sum").map(({ time }) => time));
    if (summed.has(floorTo(entry.time, QUARTER_HOUR))) return "unused";
    return spacing.isFiner ? "interval_finer" : "parts_missing";
  });
}

/** No time may count twice. The finer value stands, and of two equally fine ones the later, unless that only fills. */
function dropRivals(entries: Entry[], verdicts: Verdict[], day: Span): void {
  const rivals = entries.flatMap((entry, index) => {
    if (verdicts[index] === "coarse") return { entry, index, ...spanOfInterval(entry, day) };
    return verdicts[index] === "row" ? { entry, index, from: entry.time, to: entry.time + QUARTER_HOUR } : [];
  });
  const rankOf = ({ flags, sequence }: Entry): number => (flags & FILLS_ONLY ? -sequence : sequence);
  rivals.sort((a, b) => a.to - a.from - (b.to - b.from) || rankOf(b.entry) - rankOf(a.entry));
  const taken = new Set<Seconds>();
  for (const { index, from, to } of rivals) {
    const times = Array.from({ length: (to - from) / QUARTER_HOUR }, (_, n) => from + n * QUARTER_HOUR);
    if (times.some((time) => taken.has(time))) verdicts[index] = "unused";
    else for (const time of times) taken.add(time);
  }
}

/**
 * The largest value that can follow the day's last entry directly, with the same flags, and be a row without changing any other
 * verdict of the day. It is negative if the day must be judged anew whatever comes.
 */
export function appendLimit(entries: Entry[], verdicts: Verdict[], limits: Limits): number {
  const last = entries.at(-1);
  if (!last || entries.some((entry, i) => verdicts[i] !== "row" || layerOf(entry) !== 0)) return -1;
  const isCertain = last.flags & STATED_INTERVAL || INTERVAL.of(last.flags) === "15m" || hasQuarterHours(entries);
  const first = entries[0] as Entry;
  if (!isCertain || (sizeOf(first) > LARGEST_HARMLESS_AT_MIDNIGHT && outweighsRest(first, entries))) return -1;
  // One more than a burst can have, as a small value after a burst makes it spikes.
  const latest = entries.slice(-2 - SPIKE_COMPANY).map(sizeOf);
  const limit = undoubtedKwh(limits, latest.length > 1 + SPIKE_COMPANY ? Math.min(...latest) : 0);
  return entries.every((entry) => sizeOf(entry) <= limit) ? limit : -1;
}
