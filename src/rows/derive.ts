import { isCanonicalValue } from "../canonical/fields.js";
import { ceilTo, contains, QUARTER_HOUR, type Seconds, type Span } from "../common/time.js";
import { type Entry, isGoodReading, isRepair } from "../mapping/entry.js";
import { STATUS, type ValueFlags, VERDICT } from "../mapping/flags.js";
import type { Mapping } from "../mapping/types.js";
import { Exact, toCanonical } from "../mapping/values.js";
import { computedFlags } from "./amounts.js";

/** A register's state at an instant. */
export interface RegisterState {
  kwh: string;
  /** Interpolated, or set by a person. */
  isSubstitute: boolean;
  /** Counts the resets before it. States of different courses cannot be subtracted. */
  course: number;
  /** The latest message that it rests on. */
  sequence: number;
}

/** A register between its good readings. */
export class RegisterCurve {
  private readonly readings: Entry[];
  private readonly courses: number[] = [];
  private next = 0;

  constructor(
    entries: Entry[],
    private readonly toleranceSeconds: number,
    onlyRises: boolean,
  ) {
    this.readings = entries.filter(isGoodReading);
    let course = 0;
    for (const [index, { flags, value }] of this.readings.entries()) {
      // With plausibility switched off, a reset shows only as a fall.
      const fell = onlyRises && Number(value) < Number(this.readings[index - 1]?.value);
      this.courses.push(fell || VERDICT.of(flags) === "reset" ? ++course : course);
    }
  }

  /** The nearest reading within the tolerance, else a rounded point between two close ones. Ask in the order of time. */
  at(time: Seconds): RegisterState | undefined {
    const { readings, courses } = this;
    while ((readings[this.next]?.time ?? time) < time) this.next++;
    const [before, after] = [readings[this.next - 1], readings[this.next]];
    const index = before && (!after || time - before.time <= after.time - time) ? this.next - 1 : this.next;
    const [nearest, course] = [readings[index], courses[index] as number];
    if (nearest && Math.abs(nearest.time - time) <= this.toleranceSeconds)
      return { kwh: nearest.value, isSubstitute: isRepair(nearest), course, sequence: nearest.sequence };
    if (!before || !after || after.time - before.time > QUARTER_HOUR) return undefined;
    if (courses[this.next - 1] !== courses[this.next]) return undefined;
    const rise = new Exact(after.value).minus(before.value).times(time - before.time);
    const kwh = toCanonical(rise.div(after.time - before.time).plus(before.value));
    return { kwh, isSubstitute: true, course, sequence: Math.max(before.sequence, after.sequence) };
  }
}

type Source = Pick<Mapping, "device" | "key" | "factor" | "valid">;

/** After a change of meter or factor, the other side's readings must not become an end. `all` are the register's mappings. */
export function isOwnReading(time: Seconds, own: Source, all: Source[]): boolean {
  if (contains(own.valid, time)) return true;
  const isSame = ({ device, key, factor }: Source): boolean =>
    device === own.device && key === own.key && factor === own.factor;
  return all.every((other) => !contains(other.valid, time) || isSame(other));
}

/** The quarter hours that start in a span. As only the ends are rounded, any run of them adds up to the advance exactly. */
export function deriveQuarterHours(curve: RegisterCurve, span: Span, flags: ValueFlags): Entry[] {
  const derived: Entry[] = [];
  const first = ceilTo(span.from, QUARTER_HOUR);
  let start = curve.at(first);
  for (let time = first; time < span.to; time += QUARTER_HOUR) {
    const end = curve.at(time + QUARTER_HOUR);
    if (start && end?.course === start.course) {
      const value = toCanonical(new Exact(end.kwh).minus(start.kwh));
      const rated = start.isSubstitute || end.isSubstitute ? STATUS.set(flags, "ersatzwert") : flags;
      const sequence = Math.max(start.sequence, end.sequence);
      if (isCanonicalValue(value))
        derived.push({
          time,
          value,
          flags: computedFlags(rated, "derived"),
          sequence,
          changeSequence: sequence,
          order: 0,
        });
    }
    start = end;
  }
  return derived;
}
