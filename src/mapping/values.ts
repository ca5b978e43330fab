import { Decimal } from "decimal.js";
import { isCanonicalValue, MAX_DECIMALS, MAX_INTEGER_DIGITS } from "../canonical/fields.js";
import { getOrAdd } from "../common/collections.js";
import { quote } from "../common/text.js";
import { QUARTER_HOUR, type Seconds } from "../common/time.js";
import type { Reject, Sent } from "../formats/reading.js";
import { KWH_PER_UNIT, type Unit } from "./units.js";

export const MAX_NUMBER_LENGTH = 64;
export const NUMBER = /^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$/i;
/** Precise enough that a number times a unit times a factor is never rounded on the way. */
export const Exact = Decimal.clone({ precision: 3 * MAX_NUMBER_LENGTH, rounding: Decimal.ROUND_HALF_EVEN });

/** A double holds any decimal of this many digits, and prints it as it was. */
const EXACT_BELOW = 1e15;
const POINT = ".".charCodeAt(0) - 48;
const POWERS_OF_TEN = [1, 10, 100, 1e3, 1e4, 1e5, 1e6];
/** The texts of the first few kWh, by whole Wh. Most values are among them, and printing a number is slow. */
const SMALL: string[] = new Array(2 ** 14).fill("");

export type Convert = (value: Sent) => string | Reject;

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
  const places = scale.decimalPlaces();
  const whole = scale.times(10 ** places).toNumber();
  return (value) => {
    if (value === undefined)
      return { code: "no_value", message: "the value (val, in the EnerChart format) is null or absent" };
    if (typeof value !== "string") return { code: "bad_value", message: `the value is ${value.is}` };
    if (whole === 1 && places === 0 && isCanonicalValue(value)) return value;
    return withoutRounding(value, whole, places) ?? toKwh(value, scale, decimals);
  };
}

/** The product with `whole` / 10^`places`, if the text is plain digits and whole numbers give it exactly. Nearly all are. */
function withoutRounding(text: string, whole: number, places: number): string | undefined {
  let digits = 0;
  let point = -1;
  for (let at = 0; at < text.length; at++) {
    const digit = text.charCodeAt(at) - 48;
    if (digit >= 0 && digit <= 9) digits = digits * 10 + digit;
    else if (digit === POINT && point < 0 && at > 0) point = at;
    else return undefined;
  }
  const divisor = POWERS_OF_TEN[places + (point < 0 ? 0 : text.length - 1 - point)];
  const product = digits * whole;
  if (!divisor || text === "" || text.length > 16 || Math.abs(product) >= EXACT_BELOW) return undefined;
  const wh = (product * 1000) / divisor;
  if (wh !== (wh & (SMALL.length - 1)))
    return Math.abs(wh) < 1000 * 10 ** MAX_INTEGER_DIGITS ? String(product / divisor) : undefined;
  SMALL[wh] ||= String(wh / 1000);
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
