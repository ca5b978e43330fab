import { MAX_DECIMALS } from "../canonical/fields.js";
import type { Span } from "../common/time.js";
import { STATUS, type ValueFlags } from "../mapping/flags.js";
import type { BlockChange } from "./blocks.js";
import type { Database } from "./database.js";
import { TOUCHES_SPAN } from "./packing.js";
import { CHANGE, type Series } from "./series.js";

/** Millionths of a kWh. A bigint, as a sum can have more digits than a double. */
export type MicroKwh = bigint;

/** What a value's digits are worth, by how many of them are decimals. */
const WEIGHTS = Array.from({ length: MAX_DECIMALS + 1 }, (_, decimals) => 10 ** (MAX_DECIMALS - decimals));
/** A double holds every whole number below this, with room to spare. */
const EXACT_BELOW = 2 ** 52;
const [COMMA, MINUS, POINT, ZERO] = [44, 45, 46, 48];

export function toMicroKwh(kwh: string): MicroKwh {
  const [whole, decimals = ""] = kwh.split(".");
  return BigInt(whole + decimals.padEnd(MAX_DECIMALS, "0"));
}

/** In its shortest form. */
export function formatKwh(amount: MicroKwh): string {
  if (amount < 0n) return `-${formatKwh(-amount)}`;
  if (amount === 0n) return "0";
  const digits = String(amount).padStart(MAX_DECIMALS + 1, "0");
  return `${digits.slice(0, -MAX_DECIMALS)}.${digits.slice(-MAX_DECIMALS)}`.replace(/\.?0*$/, "");
}

/** An exact sum of Messwerte, and the time that they cover. */
export class Sum {
  /** By the bits of the status. */
  private readonly byStatus: MicroKwh[] = [0n, 0n, 0n];
  quarterHours = 0;

  of(status: Parameters<typeof STATUS.set>[1]): MicroKwh {
    return this.byStatus[STATUS.set(0, status)] as MicroKwh;
  }

  get total(): MicroKwh {
    return this.byStatus.reduce((sum, part) => sum + part);
  }

  add(amount: MicroKwh, flags: ValueFlags, quarterHours: number): void {
    (this.byStatus[flags & STATUS.mask] as MicroKwh) += amount;
    this.quarterHours += quarterHours;
  }

  include(other: Sum): void {
    for (const [bits, amount] of other.byStatus.entries()) this.add(amount, bits, 0);
    this.quarterHours += other.quarterHours;
  }
}

/** What SQL can tell of a series without fetching its values. */
export class Sums {
  constructor(private readonly db: Database) {}

  countRows({ edition }: Series): number {
    return this.db.value<number>("SELECT total(count) FROM blocks WHERE edition = ?", edition) as number;
  }

  /** The blocks that touch a span and have changed after a sequence number, the latest change first. */
  changes({ edition }: Series, { from, to }: Span, after: number): BlockChange[] {
    const sql = `SELECT start AS "from", start + seconds AS "to", ${CHANGE} AS change FROM blocks
      WHERE edition = @edition AND ${TOUCHES_SPAN} AND change > @after ORDER BY change DESC`;
    return this.db.all(sql, { edition, from, to, after });
  }
}

/** Of canonical values that are separated by commas. */
export function sumOf(vals: string): MicroKwh {
  const amounts = millionthsOf(vals);
  let sum = 0;
  let size = 0;
  for (let i = 0; i < amounts.length; i++) {
    sum += amounts[i] as number;
    size += Math.abs(amounts[i] as number);
  }
  return size < EXACT_BELOW ? BigInt(sum) : vals.split(",").reduce((all, value) => all + toMicroKwh(value), 0n);
}

/** Reused, as an array for each block shows in a year's totals. Bytes are also quicker to read than characters. */
let workspace = { bytes: Buffer.alloc(0), amounts: new Float64Array(0) };

/** Of values that are separated by commas. They are exact below a billion kWh, and valid only until the next call. */
export function millionthsOf(vals: string): Float64Array {
  if (workspace.bytes.length < vals.length)
    workspace = { bytes: Buffer.alloc(2 * vals.length), amounts: new Float64Array(2 * vals.length) };
  const { bytes, amounts } = workspace;
  const length = bytes.write(vals, "latin1");
  let count = 0;
  for (let at = 0; at < length; at++) {
    const sign = bytes[at] === MINUS ? -1 : 1;
    let digits = 0;
    let point = -1;
    for (; at < length; at++) {
      const code = bytes[at] as number;
      if (code >= ZERO) digits = digits * 10 + (code - ZERO);
      else if (code === POINT) point = at;
      else if (code === COMMA) break;
    }
    amounts[count++] = sign * digits * (WEIGHTS[point < 0 ? 0 : at - point - 1] as number);
  }
  return amounts.subarray(0, count);
}
