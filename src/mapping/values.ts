import { Decimal } from "decimal.js";
import { isCanonicalValue, MAX_DECIMALS, MAX_INTEGER_DIGITS } from "../canonical/fields.js";
import { getOrAdd } from "../common/collections.js";
import { quote } from "../common/text.js";
import { formatInstant, HOUR, parseInstant, type Seconds } from "../common/time.js";
import type { Reject, Sent } from "../formats/reading.js";
import { KWH_PER_UNIT, type Unit } from "./units.js";

const MAX_NUMBER_LENGTH = 64;
const NUMBER = /^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$/i;
/** Precise enough that a number times a unit times a factor is never rounded on the way. */
const Exact = Decimal.clone({ precision: 3 * MAX_NUMBER_LENGTH, rounding: Decimal.ROUND_HALF_EVEN });

const YEAR_2000 = 946_684_800;
/** As seconds this is the year 5138, as milliseconds 1973: the two spellings cannot be confused. */
const MILLISECONDS_FROM = 1e11;
export const MAX_AHEAD = 48 * HOUR;

const REMEMBERED_VALUES = 20_000;
/** V8 makes a longer slice a view of its parent, and remembering it would keep a whole payload alive. */
const REMEMBERED_LENGTH = 12;

export type Convert = (value: Sent) => string | Reject;

/** Turns numbers as sent into canonical kWh. Meters repeat their values, so recent results are remembered. */
export class Converters {
  private readonly byScale = new Map<string, Convert>();
  private readonly memories: Map<string, string>[] = [];
  private remembered = 0;

  for(unit: Unit, factor: string): Convert {
    return getOrAdd(this.byScale, `${unit} ${factor}`, () => this.make(new Exact(factor).times(KWH_PER_UNIT[unit])));
  }

  private make(scale: Decimal): Convert {
    const isKwh = scale.equals(1);
    const memory = new Map<string, string>();
    this.memories.push(memory);
    return (value) => {
      if (value === undefined)
        return { code: "no_value", message: "the value (val, in the EnerChart format) is null or absent" };
      if (typeof value !== "string") return { code: "bad_value", message: `the value is ${value.is}` };
      const known = isKwh && isCanonicalValue(value) ? value : memory.get(value);
      if (known !== undefined) return known;
      const result = toKwh(value, scale);
      if (typeof result === "string" && value.length <= REMEMBERED_LENGTH) {
        if (++this.remembered > REMEMBERED_VALUES) this.forget();
        memory.set(value, result);
      }
      return result;
    };
  }

  private forget(): void {
    for (const memory of this.memories) memory.clear();
    this.remembered = 0;
  }
}

function toKwh(sent: string, scale: Decimal): string | Reject {
  if (sent.length > MAX_NUMBER_LENGTH) {
    return { code: "too_large", message: `the value is longer than ${MAX_NUMBER_LENGTH} characters` };
  }
  const text = sent.trim();
  if (!NUMBER.test(text)) {
    const hint = /^-?[\d.]+,\d+$/.test(text) ? "; a comma could mark decimals or thousands" : "";
    return { code: "bad_value", message: `the value ${quote(sent)} is not a number${hint}` };
  }
  const kwh = new Exact(text).times(scale).toDecimalPlaces(MAX_DECIMALS);
  if (!kwh.isFinite() || kwh.e >= MAX_INTEGER_DIGITS) {
    return {
      code: "out_of_range",
      message: `the value ${text} has more than ${MAX_INTEGER_DIGITS} integer digits in kWh`,
    };
  }
  return kwh.isZero() ? "0" : kwh.toFixed();
}

/** Reads Unix seconds, Unix milliseconds or ISO 8601 with an offset. `now` is the latest the message can have arrived. */
export function toTime(sent: Sent, now: Seconds): Seconds | Reject {
  if (sent === undefined) return { code: "no_timestamp", message: "there is no ts, and arrival time is no stand-in" };
  if (typeof sent !== "string") return { code: "bad_timestamp", message: `ts is ${sent.is}` };
  if (sent.length > MAX_NUMBER_LENGTH)
    return { code: "too_large", message: `ts is longer than ${MAX_NUMBER_LENGTH} characters` };
  const time = readTime(sent);
  if (time === undefined) return badTime(sent, "is neither Unix seconds or milliseconds nor ISO 8601 with an offset");
  if (time < YEAR_2000)
    return badTime(sent, "lies before 2000; the device may be sending its uptime, or have no clock");
  if (time <= now + MAX_AHEAD) return time;
  const clock = `this machine's clock (${formatInstant(now)})`;
  return badTime(
    sent,
    `lies over ${MAX_AHEAD / HOUR} hours ahead of ${clock}; if the clock is wrong, set it and run replay`,
  );
}

function badTime(sent: string, cause: string): Reject {
  return { code: "bad_timestamp", message: `ts ${quote(sent)} ${cause}` };
}

function readTime(text: string): Seconds | undefined {
  let whole = 0;
  let at = 0;
  for (; at < text.length; at++) {
    const digit = text.charCodeAt(at) - 48;
    if (digit < 0 || digit > 9) break;
    whole = whole * 10 + digit;
  }
  if (at < text.length || at === 0) {
    const trimmed = text.trim();
    if (!NUMBER.test(trimmed)) return parseInstant(trimmed);
    whole = new Exact(trimmed).floor().toNumber();
  }
  return whole >= MILLISECONDS_FROM ? Math.floor(whole / 1000) : whole;
}

export function sumExactly(values: Iterable<string>): string {
  let sum = new Exact(0);
  for (const value of values) sum = sum.plus(value);
  return sum.toFixed();
}
