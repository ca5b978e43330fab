import { HOUR, QUARTER_HOUR } from "../common/time.js";
import type { Entry } from "../mapping/entry.js";
import { LOOKS_LIKE_UPTIME, ROLE, TRUSTED, type Verdict } from "../mapping/flags.js";
import {
  configuredMaxKw,
  HOUSEHOLD_REGISTER_KWH,
  isHousehold,
  type Limits,
  mostKwh,
  SPIKE_FACTOR,
  SPIKE_FROM_KW,
} from "./plausibility.js";

/** A verdict depends on the last good reading, and on at most this many readings either side. */
export const SIGHT = 200;
const RISES_AFTER_FALL = 2;
/** A run of error codes is likelier than a new meter that starts higher, so that needs more proof. */
const RISES_AFTER_JUMP = 12;
/** A step this many times smaller than a leap shows that the meter can have such a load. */
const COMPARABLE = 10;

export interface RegisterRules {
  /** An import or export register. A net register may do anything. */
  onlyRises: boolean;
  limits: Limits;
}

/** What came before a reading. */
export interface Course {
  lastGood: Entry | undefined;
  /** The reading just before, if that was held for rising too fast. */
  tooFast: Entry | undefined;
}

const numberOf = ({ value }: Entry): number => Number(value);
const kwBetween = (one: Entry, other: Entry): number =>
  ((numberOf(one) - numberOf(other)) * HOUR) / (one.time - other.time);
/** A register that is read more often than it is updated rises by all of a quarter hour at once. */
const secondsOfStep = (from: Entry, to: Entry): number => Math.max(to.time - from.time, QUARTER_HOUR);
const kwOfStep = (from: Entry, to: Entry): number => ((numberOf(to) - numberOf(from)) * HOUR) / secondsOfStep(from, to);

export function isUptime({ flags }: Entry): boolean {
  return (flags & (LOOKS_LIKE_UPTIME | TRUSTED)) === LOOKS_LIKE_UPTIME;
}

function isChecked({ flags }: Entry, { onlyRises }: RegisterRules): boolean {
  return onlyRises && !(flags & TRUSTED);
}

export function isOverHousehold(reading: Entry, rules: RegisterRules): boolean {
  if (numberOf(reading) < HOUSEHOLD_REGISTER_KWH || !isChecked(reading, rules)) return false;
  return isHousehold(rules.limits, reading.time) && configuredMaxKw(rules.limits, reading.time) === undefined;
}

/** Whether one reading can follow another without any doubt. */
export function follows(reading: Entry, earlier: Entry, rules: RegisterRules): boolean {
  if (!isChecked(reading, rules)) return true;
  const rise = numberOf(reading) - numberOf(earlier);
  return rise >= 0 && rise <= mostKwh(rules.limits, reading.time, secondsOfStep(earlier, reading));
}

/**
 * Whether the first or the last reading of a series lies far off the course of the two beside it. Nothing on its other
 * side can show that it is a glitch.
 */
export function isOutlier(readings: Entry[], end: "first" | "last", rules: RegisterRules): boolean {
  const [outer, middle, inner] = end === "first" ? readings : readings.slice(-3).reverse();
  if (!outer || !middle || !inner || !isChecked(outer, rules)) return false;
  const [leap, usual] = [kwBetween(outer, middle), kwBetween(middle, inner)];
  const limit = Math.max(usual * SPIKE_FACTOR, configuredMaxKw(rules.limits, outer.time) ?? SPIKE_FROM_KW);
  if (usual < 0 || leap <= limit) return false;
  // After the first, it is the others that are wrong if they stand still, as an error code does, or come back down.
  return end === "last" || (usual > 0 && !comesBackDown(middle, outer, readings.slice(2, SIGHT)));
}

/** Whether the rise from `earlier` to a reading is a spike between the two steps beside it. */
export function standsOut(readings: Entry[], index: number, earlier: Entry, rules: RegisterRules): boolean {
  const [reading, next, before] = [readings[index] as Entry, readings[index + 1], readings[index - 2]];
  const kw = kwOfStep(earlier, reading);
  if (kw <= SPIKE_FROM_KW || !next || !isChecked(reading, rules)) return false;
  const stepBefore = before && earlier === readings[index - 1] ? kwBetween(earlier, before) : 0;
  const beside = Math.max(stepBefore, kwBetween(next, reading));
  return kw > beside * SPIKE_FACTOR && configuredMaxKw(rules.limits, reading.time) === undefined;
}

/** Whether it stands out and has no like on either side, as at a change of meter. A side with a fall proves nothing. */
function isLeap(readings: Entry[], index: number, earlier: Entry, rules: RegisterRules): boolean {
  if (!standsOut(readings, index, earlier, rules)) return false;
  const like = kwOfStep(earlier, readings[index] as Entry) / COMPARABLE;
  const sides = [readings.slice(Math.max(0, index - SIGHT), index), readings.slice(index, index + SIGHT)];
  return !sides.some((side) => {
    const steps = side.slice(1).map((reading, i) => kwOfStep(side[i] as Entry, reading));
    return Math.min(...steps) >= 0 && Math.max(...steps) >= like;
  });
}

/** Judges a register's readings from the index `from` on, one by one. `course` tells what came before that one. */
export function* judgeRegister(
  readings: Entry[],
  from: number,
  course: Course,
  rules: RegisterRules,
): Generator<Verdict> {
  let { lastGood, tooFast } = course;
  /** The last reading before the next fall. Where none is in sight, nothing needs looking ahead. */
  let beforeFall = from;
  for (let index = from; index < readings.length; index++) {
    const reading = readings[index] as Entry;
    beforeFall = Math.max(beforeFall, index);
    while (beforeFall + 1 < readings.length && !fallsAfter(readings, beforeFall)) beforeFall++;
    const isCalm = !tooFast && (beforeFall + 1 === readings.length || beforeFall >= index + SIGHT);
    let verdict: Verdict = "row";
    if (isUptime(reading)) verdict = "uptime";
    else if (lastGood && isChecked(reading, rules)) {
      const fits = follows(reading, lastGood, rules) && !isLeap(readings, index, lastGood, rules);
      // Waiting must not make an error code plausible.
      const isJump = !fits || (tooFast !== undefined && numberOf(reading) >= numberOf(tooFast));
      if (!isCalm || isJump) {
        const ahead = readings.slice(index + 1, index + 1 + SIGHT).filter((later) => !isUptime(later));
        verdict = judgeReading(reading, lastGood, isJump, ahead, rules);
      }
    }
    const isFirst = verdict === "row" && index === 0 && !lastGood;
    if (isFirst && isOutlier(readings, "first", rules)) verdict = "glitch";
    if (
      verdict === "row" &&
      index + 1 === readings.length &&
      lastGood === readings[index - 1] &&
      isOutlier(readings, "last", rules)
    )
      verdict = "glitch";
    if ((verdict === "row" || verdict === "reset") && isOverHousehold(reading, rules)) verdict = "over_household";
    if ((verdict === "row" || verdict === "reset") && ROLE.of(reading.flags) !== "edge") lastGood = reading;
    tooFast = verdict === "too_fast" ? reading : undefined;
    yield verdict;
  }
}

function fallsAfter(readings: Entry[], index: number): boolean {
  return numberOf(readings[index + 1] as Entry) < numberOf(readings[index] as Entry);
}

function judgeReading(reading: Entry, lastGood: Entry, isJump: boolean, ahead: Entry[], rules: RegisterRules): Verdict {
  if (numberOf(reading) < numberOf(lastGood)) return isReset(reading, lastGood, ahead, rules) ? "reset" : "glitch";
  if (comesBackDown(reading, lastGood, ahead)) return isJump ? "too_fast" : "glitch";
  if (!isJump) return "row";
  // A register that is read often may never rise so many times within sight.
  const needed = ahead.length < SIGHT ? RISES_AFTER_JUMP : 1;
  return countRises(reading, ahead, rules) >= needed ? "reset" : "too_fast";
}

/** A fall starts a new course if rising readings follow, and none of them leaps back to the old course. */
function isReset(fall: Entry, lastGood: Entry, ahead: Entry[], rules: RegisterRules): boolean {
  const [start, old] = [numberOf(fall), numberOf(lastGood)];
  const reached = ahead.findIndex((later) => numberOf(later) >= old);
  const below = reached < 0 ? ahead : ahead.slice(0, reached);
  if (start < 0 || countRises(fall, below, rules) < RISES_AFTER_FALL) return false;
  if (reached < 0) return true;
  const [before, after] = [numberOf(below.at(-1) as Entry), numberOf(ahead[reached] as Entry)];
  return after - before <= before - start || after - old >= old - before;
}

function countRises(from: Entry, ahead: Entry[], rules: RegisterRules): number {
  let [last, rises] = [from, 0];
  for (const later of ahead) {
    if (!follows(later, last, rules)) continue;
    if (later.value !== last.value) rises++;
    last = later;
  }
  return rises;
}

/** Whether the reading starts a run above the course, after which the readings go on from where they were. */
function comesBackDown(reading: Entry, lastGood: Entry, ahead: Entry[]): boolean {
  const [before, peak] = [numberOf(lastGood), numberOf(reading)];
  // A reading below the last good one is a glitch of its own, or a reset.
  const later = ahead.filter((one) => numberOf(one) >= before);
  const highs = later.findIndex((one) => numberOf(one) < peak);
  if (highs < 0) return false;
  const back = later[highs] as Entry;
  const height = peak - numberOf(back);
  if (height <= numberOf(later[highs - 1] ?? reading) - peak) return false;
  const rest = later.slice(highs);
  const upAgain = rest.findIndex((one) => numberOf(one) >= peak);
  if (upAgain < 0) return rest.length > 1 || height > 2 * (numberOf(back) - before);
  // Either run could be the glitch. It is the shorter, or else the one farther from the line through their neighbours.
  if (upAgain !== highs + 1) return upAgain > highs + 1;
  const next = rest[upAgain] as Entry;
  const slope = (numberOf(next) - before) / (next.time - lastGood.time);
  const distance = (one: Entry): number => Math.abs(numberOf(one) - before - slope * (one.time - lastGood.time));
  return distance(reading) > distance(back);
}
