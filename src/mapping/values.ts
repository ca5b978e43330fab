import { Decimal } from "decimal.js";
import { MAX_DECIMALS, MAX_INTEGER_DIGITS } from "../canonical/fields.js";
import { getOrAdd } from "../common/collections.js";
import { quote } from "../common/text.js";
import { QUARTER_HOUR, type Seconds } from "../common/time.js";
import type { Reject, SentNumber } from "../formats/reading.js";
import { KWH_PER_UNIT, type Unit } from "./units.js";

export const MAX_NUMBER_LENGTH = 64;
export const NUMBER = /^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$/i;
/** Precise enough that a number times a unit times a factor is never rounded on the way. */
export const Exact = Decimal.clone({ precision: 3 * MAX_NUMBER_LENGTH, rounding: Decimal.ROUND_HALF_EVEN });

/** A double holds any decimal of 15 digits, and prints it as it was. */
const EXACT_BELOW = 1e15;
const MILLION = 10 ** MAX_DECIMALS;
const PLAIN = /^\d{1,9}(\.\d{1,6})?$/;
/** The texts of the first few kWh, by whole Wh. Most values are among them, and printing a number is slow. */
const SMALL: string[] = new Array(2 ** 14).fill("");

export type Convert = (value: SentNumber) => string | Reject;

type ByUnit = Partial<Record<Unit, Convert>>;

/** Turns numbers as sent into canonical kWh. */
export class Converters {
  /** By factor, and then by unit. The first holds those that round to the contract's decimals. */
  private readonly known = [new Map<string, ByUnit>(), new Map<string, ByUnit>()] as const;

  /** A part of a quarter hour keeps more decimals, as the sum of the parts must be rounded only once. */
  for(unit: Unit, factor: string, raster: Seconds = QUARTER_HOUR): Convert {
    const keepsDecimals = raster > 1 && raster < QUARTER_HOUR;
    const byUnit = getOrAdd(this.known[keepsDecimals ? 1 : 0], factor, (): ByUnit => ({}));
    byUnit[unit] ??= converter(new Exact(factor).times(KWH_PER_UNIT[unit]), MAX_DECIMALS * (keepsDecimals ? 2 : 1));
    return byUnit[unit];
  }
}

function converter(scale: Decimal, decimals: number): Convert {
  const divisor = 10 ** scale.decimalPlaces();
  const whole = scale.times(divisor).toNumber();
  return (value) => {
    if (value === undefined)
      return { code: "no_value", message: "the value (val, in the EnerChart format) is null or absent" };
    if (typeof value === "object") return { code: "bad_value", message: `the value is ${value.is}` };
    const number = typeof value === "number" || PLAIN.test(value) ? Number(value) : Number.NaN;
    return withoutRounding(number, whole, divisor) ?? toKwh(String(value), scale, decimals);
  };
}

/** The product with `whole` / `divisor`, if whole millionths give it exactly. Nearly all are. */
function withoutRounding(value: number, whole: number, divisor: number): string | undefined {
  const millionths = Math.round(value * MILLION);
  const product = (millionths * whole) / divisor;
  if (millionths / MILLION !== value || Math.abs(millionths * whole) >= EXACT_BELOW || !Number.isInteger(product))
    return undefined;
  const wh = product / 1000;
  if (wh !== (wh & (SMALL.length - 1))) return String(product / MILLION);
  SMALL[wh] ||= String(product / MILLION);
  return SMALL[wh];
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

/** Rounds once, half to even, to the contract's decimals. */
export function toCanonical(kwh: Decimal): string {
  const rounded = kwh.toDecimalPlaces(MAX_DECIMALS);
  return rounded.isZero() ? "0" : rounded.toFixed();
}
