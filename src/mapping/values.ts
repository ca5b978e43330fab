import { Decimal } from "decimal.js";
import { isCanonicalValue, MAX_DECIMALS, MAX_INTEGER_DIGITS } from "../canonical/fields.js";
import { getOrAdd } from "../common/collections.js";
import { quote } from "../common/text.js";
import type { Reject, Sent } from "../formats/reading.js";
import { KWH_PER_UNIT, type Unit } from "./units.js";

export const MAX_NUMBER_LENGTH = 64;
export const NUMBER = /^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$/i;
/** Precise enough that a number times a unit times a factor is never rounded on the way. */
export const Exact = Decimal.clone({ precision: 3 * MAX_NUMBER_LENGTH, rounding: Decimal.ROUND_HALF_EVEN });

const REMEMBERED_VALUES = 20_000;
/** V8 makes a longer slice a view of its parent, and remembering it would keep a whole payload alive. */
const REMEMBERED_LENGTH = 12;

export type Convert = (value: Sent) => string | Reject;

type ByUnit = Partial<Record<Unit, Convert>>;

/** Turns numbers as sent into canonical kWh. Meters repeat their values, so recent results are remembered. */
export class Converters {
  /** By factor, and then by unit. The first holds those that round to the contract's decimals. */
  private readonly known = [new Map<string, ByUnit>(), new Map<string, ByUnit>()] as const;
  private readonly memories: Map<string, string>[] = [];
  private remembered = 0;

  for(unit: Unit, factor: string, keepsDecimals = false): Convert {
    const byUnit = getOrAdd(this.known[keepsDecimals ? 1 : 0], factor, (): ByUnit => ({}));
    byUnit[unit] ??= this.make(new Exact(factor).times(KWH_PER_UNIT[unit]), MAX_DECIMALS * (keepsDecimals ? 2 : 1));
    return byUnit[unit];
  }

  private make(scale: Decimal, decimals: number): Convert {
    const isKwh = scale.equals(1);
    const memory = new Map<string, string>();
    this.memories.push(memory);
    return (value) => {
      if (value === undefined)
        return { code: "no_value", message: "the value (val, in the EnerChart format) is null or absent" };
      if (typeof value !== "string") return { code: "bad_value", message: `the value is ${value.is}` };
      const known = isKwh && isCanonicalValue(value) ? value : memory.get(value);
      if (known !== undefined) return known;
      const result = toKwh(value, scale, decimals);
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

function toKwh(sent: string, scale: Decimal, decimals: number): string | Reject {
  if (sent.length > MAX_NUMBER_LENGTH) {
    return { code: "too_large", message: `the value is longer than ${MAX_NUMBER_LENGTH} characters` };
  }
  const text = sent.trim();
  if (!NUMBER.test(text)) {
    const hint = /^-?[\d.]+,\d+$/.test(text) ? "; a comma could mark decimals or thousands" : "";
    return { code: "bad_value", message: `the value ${quote(sent)} is not a number${hint}` };
  }
  const kwh = new Exact(text).times(scale).toDecimalPlaces(decimals);
  if (!kwh.isFinite() || kwh.e >= MAX_INTEGER_DIGITS) {
    return {
      code: "out_of_range",
      message: `the value ${text} has more than ${MAX_INTEGER_DIGITS} integer digits in kWh`,
    };
  }
  return kwh.isZero() ? "0" : kwh.toFixed();
}

export function sumExactly(values: Iterable<string>): string {
  let sum = new Exact(0);
  for (const value of values) sum = sum.plus(value);
  return sum.toFixed();
}

/** Rounds once, half to even, to the contract's decimals. */
export function toCanonical(kwh: Decimal): string {
  const rounded = kwh.toDecimalPlaces(MAX_DECIMALS);
  return rounded.isZero() ? "0" : rounded.toFixed();
}
