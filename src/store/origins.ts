/*
 * Which message each entry came from, as text. Messages mostly come at an even pace, whether that is 1 or the number
 * of meters, so what is written is the change of pace, which is mostly 0 and takes one character.
 *
 * Each entry is one number: four times the size of that change, plus 2 if it is negative, plus 1 if a second number
 * follows with the distance from `sequence` to `changed`. A number is written in base 32, lowest digit first, from
 * "@" on if more digits follow and from " " on if not. It is all arithmetic, as sequence numbers outgrow 32 bits.
 */
const BASE = 32;
const LAST_DIGIT = 32;
const MORE_DIGITS = 64;
const CHARACTERS_AT_ONCE = 4096;

export interface Origin {
  /** The message that it came from. */
  sequence: number;
  /** When it took effect: its message, or the mark of the replay that put it here. */
  changed: number;
}

/** Where the entries so far have led. */
export interface Trail {
  sequence: number;
  pace: number;
}

export const START_OF_TRAIL: Trail = { sequence: 0, pace: 0 };

export function writeOrigins(entries: Origin[], trail: Trail): { text: string; trail: Trail } {
  let { sequence, pace } = trail;
  let text = "";
  const codes: number[] = [];
  for (const entry of entries) {
    const change = entry.sequence - sequence - pace;
    pushNumber(codes, (change < 0 ? 2 - 4 * change : 4 * change) + (entry.changed === entry.sequence ? 0 : 1));
    if (entry.changed !== entry.sequence) pushNumber(codes, entry.changed - entry.sequence);
    // The distance from 0 to the first entry says nothing about the pace.
    pace = sequence === 0 ? 0 : pace + change;
    sequence = entry.sequence;
    if (codes.length > CHARACTERS_AT_ONCE) text += String.fromCharCode(...codes.splice(0));
  }
  return { text: text + String.fromCharCode(...codes), trail: { sequence, pace } };
}

function pushNumber(codes: number[], value: number): void {
  let rest = value;
  for (; rest >= BASE; rest = Math.floor(rest / BASE)) codes.push(MORE_DIGITS + (rest & (BASE - 1)));
  codes.push(LAST_DIGIT + (rest | 0));
}

/** Passes over `skipped` entries and fills in those that follow. Returns the length and the trail of the skipped ones. */
export function readOrigins(text: string, skipped: number, entries: Origin[]): { length: number; trail: Trail } {
  let at = 0;
  const number = (): number => {
    let value = 0;
    for (let weight = 1; ; weight *= BASE) {
      const code = text.charCodeAt(at++);
      value += (code & (BASE - 1)) * weight;
      if (!(code >= MORE_DIGITS)) return value;
    }
  };
  let [sequence, pace] = [0, 0];
  const next = (): number => {
    const code = number();
    const step = pace + (code & 2 ? -Math.floor(code / 4) : Math.floor(code / 4));
    pace = sequence === 0 ? 0 : step;
    sequence += step;
    return code & 1 ? number() : 0;
  };
  for (let index = 0; index < skipped; index++) next();
  const prefix = { length: at, trail: { sequence, pace } };
  for (const entry of entries) {
    const lag = next();
    entry.sequence = sequence;
    entry.changed = sequence + lag;
  }
  return prefix;
}
