import type { Seconds } from "../common/time.js";
import type { Entry } from "../mapping/entry.js";

/*
 * All of a block's entries except their values, as ASCII text. Each of five numbers is expected to go on as before: the
 * time and the sequence number at their pace, the flags, the order and a change of its own unchanged.
 *
 * An entry that surprises is a mask with a bit for each number that does, followed by those differences. A run of n
 * entries that do not is the number 32 n. A number is written in base 32, lowest digit first, from "@" on if more
 * digits follow and from " " on if not. A difference d is 2 d, or -2 d - 1 if it is negative. It is all arithmetic, as
 * sequence numbers outgrow 32 bits.
 */
const BASE = 32;
const LAST_DIGIT = 32;
const MORE_DIGITS = 64;
const [TIME, FLAGS, SEQUENCE, CHANGE, ORDER] = [1, 2, 4, 8, 16];

/** Where the entries so far have led. */
export interface Expectation {
  time: Seconds;
  step: Seconds;
  flags: number;
  sequence: number;
  pace: number;
  /** 0 for an entry that took effect with its own message. */
  change: number;
  order: number;
  /** How many of the last entries did not surprise. */
  run: number;
}

export function expectationAt(start: Seconds): Expectation {
  return { time: start, step: 0, flags: 0, sequence: 0, pace: 0, change: 0, order: 0, run: 0 };
}

/** Moves the expectation on, so that more entries can be written behind the `settledPart` of these. */
export function writeDetails(entries: Entry[], expected: Expectation): string {
  const codes: number[] = [];
  let { run } = expected;
  for (const { time, flags, sequence, changeSequence, order } of entries) {
    const change = changeSequence === sequence ? 0 : changeSequence;
    const step = time - expected.time;
    const pace = sequence - expected.sequence;
    const mask =
      (step === expected.step ? 0 : TIME) |
      (flags === expected.flags ? 0 : FLAGS) |
      (pace === expected.pace ? 0 : SEQUENCE) |
      (change === expected.change ? 0 : CHANGE) |
      (order === expected.order ? 0 : ORDER);
    if (mask === 0) run++;
    else {
      if (run > 0) pushNumber(codes, run * BASE);
      pushNumber(codes, mask);
      run = 0;
      if (mask & TIME) pushDifference(codes, step - expected.step);
      if (mask & FLAGS) pushDifference(codes, flags - expected.flags);
      if (mask & SEQUENCE) pushDifference(codes, pace - expected.pace);
      if (mask & CHANGE) pushDifference(codes, change - expected.change);
      if (mask & ORDER) pushDifference(codes, order - expected.order);
    }
    advance(expected, step, flags, pace, change, order);
  }
  if (run > 0) pushNumber(codes, run * BASE);
  expected.run = run;
  return codes.length < 4096 ? String.fromCharCode(...codes) : Buffer.from(codes).toString("latin1");
}

/** What was just written, without the run at its end, which more entries may make longer. */
export function settledPart(details: string, { run }: Expectation): string {
  let length = details.length;
  for (let rest = run * BASE; rest > 0; rest = Math.floor(rest / BASE)) length--;
  return details.slice(0, length);
}

/** The entries' values are left empty. */
export function readDetails(text: string, start: Seconds): Entry[] {
  const entries: Entry[] = [];
  const expected = expectationAt(start);
  let at = 0;
  const number = (): number => {
    let value = 0;
    for (let weight = 1; ; weight *= BASE) {
      const code = text.charCodeAt(at++);
      value += (code & (BASE - 1)) * weight;
      if (!(code >= MORE_DIGITS)) return value;
    }
  };
  const plus = (base: number, isSurprise: number): number => {
    const code = isSurprise ? number() : 0;
    return base + (code % 2 === 0 ? code / 2 : -(code + 1) / 2);
  };
  while (at < text.length) {
    const head = number();
    const mask = head < BASE ? head : 0;
    for (let left = mask ? 1 : head / BASE; left > 0; left--) {
      const { step, flags, pace, change, order } = expected;
      advance(
        expected,
        plus(step, mask & TIME),
        plus(flags, mask & FLAGS),
        plus(pace, mask & SEQUENCE),
        plus(change, mask & CHANGE),
        plus(order, mask & ORDER),
      );
      entries.push({
        time: expected.time,
        value: "",
        flags: expected.flags,
        sequence: expected.sequence,
        changeSequence: expected.change || expected.sequence,
        order: expected.order,
      });
    }
  }
  return entries;
}

function advance(
  expected: Expectation,
  step: number,
  flags: number,
  pace: number,
  change: number,
  order: number,
): void {
  expected.time += step;
  expected.step = step;
  expected.flags = flags;
  // The distance from 0 to the first entry says nothing about the pace.
  expected.pace = expected.sequence === 0 ? 0 : pace;
  expected.sequence += pace;
  expected.change = change;
  expected.order = order;
}

function pushDifference(codes: number[], value: number): void {
  pushNumber(codes, value < 0 ? -2 * value - 1 : 2 * value);
}

function pushNumber(codes: number[], value: number): void {
  let rest = value;
  for (; rest >= BASE; rest = Math.floor(rest / BASE)) codes.push(MORE_DIGITS + (rest & (BASE - 1)));
  codes.push(LAST_DIGIT + (rest | 0));
}
