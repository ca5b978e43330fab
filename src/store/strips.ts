import type { Seconds, Span } from "../common/time.js";
import type { Row } from "../mapping/entry.js";
import type { ValueFlags } from "../mapping/flags.js";
import { flagsAt, type PackedRows, slotAt } from "./packing.js";

/** Evenly spaced rows with the same flags, so that a reader has work to do only for their values. Most blocks are one. */
export interface Strip {
  start: Seconds;
  step: Seconds;
  count: number;
  flags: ValueFlags;
  /** Separated by commas. */
  vals: string;
}

/** `slotSeconds` is the `STEP` of the rows' kind. */
export function stripsOf(packed: PackedRows, slotSeconds: Seconds): Strip[] {
  const { count, vals } = packed;
  const isUsual = packed.slots.length === 1 && packed.flags.length === 1;
  const timeAt = (index: number): Seconds => packed.start + slotAt(packed, index) * slotSeconds;
  const strips: Strip[] = [];
  for (let first = 0, at = 0; first < count; ) {
    const [start, flags] = [timeAt(first), flagsAt(packed, first)];
    const step = first + 1 < count ? timeAt(first + 1) - start : slotSeconds;
    let next = isUsual ? count : first + 1;
    while (next < count && flagsAt(packed, next) === flags && timeAt(next) === start + (next - first) * step) next++;
    const end = next < count ? skipValues(vals, at, next - first) : vals.length + 1;
    strips.push({ start, step, count: next - first, flags, vals: vals.slice(at, end - 1) });
    [first, at] = [next, end];
  }
  return strips;
}

export function stripOfRow({ time, flags, value }: Row): Strip {
  return { start: time, step: 1, count: 1, flags, vals: value };
}

export function rowsOfStrips(strips: Strip[]): Row[] {
  return strips.flatMap(({ start, step, flags, vals }) =>
    vals.split(",").map((value, n) => ({ time: start + n * step, value, flags })),
  );
}

/** The parts that lie within a span. */
export function cutStrips(strips: Strip[], { from, to }: Span): Strip[] {
  const parts: Strip[] = [];
  for (const strip of strips) {
    const { start, step, flags, vals } = strip;
    const first = Math.max(0, Math.ceil((from - start) / step));
    const count = Math.min(strip.count, Math.ceil((to - start) / step)) - first;
    if (count === strip.count) parts.push(strip);
    else if (count > 0) {
      const at = skipValues(vals, 0, first);
      const end = first + count < strip.count ? skipValues(vals, at, count) - 1 : vals.length;
      parts.push({ start: start + first * step, step, count, flags, vals: vals.slice(at, end) });
    }
  }
  return parts;
}

/** Where the value starts that comes `count` after the one at `at`. */
function skipValues(vals: string, at: number, count: number): number {
  let next = at;
  for (let left = count; left > 0; left--) next = vals.indexOf(",", next) + 1;
  return next;
}
