import { crc32 } from "node:zlib";
import { MAX_DECIMALS } from "../canonical/fields.js";
import { QUARTER_HOUR, type Seconds, type Span } from "../common/time.js";
import { STATUS, type ValueFlags } from "../mapping/flags.js";
import { checkedRows, damagedValues, SUM_OF_VALS_CRCS, seedOf } from "./checksums.js";
import type { Database } from "./database.js";
import { flagsAt, TOUCHES_SPAN, unpackRows } from "./packing.js";
import { CHANGE, type Series } from "./series.js";

/** Millionths of a kWh. A bigint, as a sum can have more digits than a double. */
export type MicroKwh = bigint;

const MICRO = 10 ** MAX_DECIMALS;
/** What a value's digits are worth, by how many of them are decimals. */
const WEIGHTS = Array.from({ length: MAX_DECIMALS + 1 }, (_, decimals) => 10 ** (MAX_DECIMALS - decimals));
/** A double holds every whole number below this, with room to spare. */
const EXACT_BELOW = 2 ** 52;
const [MINUS, POINT, ZERO] = [45, 46, 48];
/** Like the comma, it comes before the characters of a number. */
const BETWEEN_BLOCKS = " ";

export function toMicroKwh(kwh: string): MicroKwh {
  const [whole, decimals = ""] = kwh.split(".");
  return BigInt(whole + decimals.padEnd(MAX_DECIMALS, "0"));
}

/** In its shortest form. */
export function formatKwh(amount: MicroKwh): string {
  if (amount < 0n) return `-${formatKwh(-amount)}`;
  const decimals = String(amount % BigInt(MICRO)).padStart(MAX_DECIMALS, "0");
  return `${amount / BigInt(MICRO)}.${decimals}`.replace(/\.?0*$/, "");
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

/** A block's span, and a sequence number that none of its entries is newer than. */
export interface BlockChange extends Span {
  change: number;
}

type Group = [
  change: number,
  start: Seconds,
  seconds: number,
  count: number,
  slots: string,
  flags: string,
  vals: Buffer,
  linesSum: number,
  valsCrcs: number,
];

const TOUCHING = `FROM blocks WHERE edition = @edition AND ${TOUCHES_SPAN}`;
/**
 * Fetching a row costs more than adding up its values, so whole blocks with equal flags and no hole come as one. The columns
 * without an aggregate are those of the group's newest block.
 */
const GROUPS = `SELECT max(${CHANGE}), start, seconds, sum(count), slots, flags,
    CAST(group_concat(vals, '${BETWEEN_BLOCKS}') AS BLOB), lines_sum, ${SUM_OF_VALS_CRCS}
  ${TOUCHING} GROUP BY iif(length(flags) = 1 AND length(slots) = 1 AND start >= @from AND start + seconds <= @to, flags, start)`;

/** Sums rows as they are stored, mostly without making a string or an object for any. */
export class Sums {
  constructor(private readonly db: Database) {}

  /** Adds a series' quarter hours within a span. Returns a few of its blocks, among them the one that changed last. */
  addRows(sum: Sum, series: Series, { from, to }: Span): BlockChange[] {
    const [{ edition }, seed] = [series, seedOf(series)];
    return this.db
      .tuples<Group>(GROUPS, { edition, from, to })
      .map(([change, start, seconds, count, slots, flags, vals, linesSum, valsCrcs]) => {
        const isWhole = flags.length === 1 && start >= from && start + seconds <= to;
        if (!isWhole || slots.length !== 1)
          checkedRows(series, seed, { start, count, slots, flags, vals: String(vals) }, seconds, linesSum);
        else if (sumOfCrcs(vals, seed) !== valsCrcs) throw damagedValues(series, "the values");
        if (count > 0 && isWhole) sum.add(sumOf(vals), flagsAt({ flags }, 0), count);
        else if (count > 0)
          for (const row of unpackRows({ start, count, slots, flags, vals: String(vals) }, QUARTER_HOUR))
            if (row.time >= from && row.time < to) sum.add(toMicroKwh(row.value), row.flags, 1);
        return { from: start, to: start + seconds, change };
      });
  }

  countRows({ edition }: Series): number {
    return this.db.value<number>("SELECT total(count) FROM blocks WHERE edition = ?", edition) as number;
  }

  /** The blocks that touch a span and have changed after a sequence number, the latest change first. */
  changes({ edition }: Series, { from, to }: Span, after: number): BlockChange[] {
    const sql = `SELECT start AS "from", start + seconds AS "to", ${CHANGE} AS change ${TOUCHING}
      AND change > @after ORDER BY change DESC`;
    return this.db.all(sql, { edition, from, to, after });
  }
}

function sumOfCrcs(blocks: Buffer, seed: number): number {
  let sum = 0;
  for (let from = 0, to = 0; from < blocks.length; from = to + 1) {
    to = blocks.indexOf(BETWEEN_BLOCKS.charCodeAt(0), from);
    if (to < 0) to = blocks.length;
    sum += crc32(blocks.subarray(from, to), seed);
  }
  return sum;
}

/** Of values that are separated by commas or spaces. It adds in a double for as long as that is exact. */
function sumOf(vals: Buffer): MicroKwh {
  const { length } = vals;
  let exact = 0n;
  let recent = 0;
  for (let at = 0; at < length; at++) {
    const first = at;
    let digits = 0;
    let point = -1;
    for (; at < length; at++) {
      const code = vals[at] as number;
      if (code >= ZERO) digits = digits * 10 + (code - ZERO);
      else if (code === POINT) point = at;
      else if (code < MINUS) break;
    }
    const amount = digits * (WEIGHTS[point < 0 ? 0 : at - point - 1] as number);
    if (amount + Math.abs(recent) >= EXACT_BELOW) {
      exact += BigInt(recent) + toMicroKwh(vals.toString("latin1", first, at));
      recent = 0;
    } else recent += vals[first] === MINUS ? -amount : amount;
  }
  return exact + BigInt(recent);
}
