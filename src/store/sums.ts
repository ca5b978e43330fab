import { MAX_DECIMALS } from "../canonical/fields.js";
import { contains, QUARTER_HOUR, type Seconds, type Span } from "../common/time.js";
import { EXPORTED, STATUS, type ValueFlags } from "../mapping/flags.js";
import { checkedRows, seedOf } from "./checksums.js";
import type { Database } from "./database.js";
import { flagsAt, LONGEST_BLOCK, type PackedRows, unpackRows } from "./packing.js";
import type { Series } from "./series.js";

/** Millionths of a kWh. A bigint, as a sum can have more digits than a double. */
export type MicroKwh = bigint;

const MICRO = 10 ** MAX_DECIMALS;
/** What a value's digits are worth, by how many of them are decimals. */
const WEIGHTS = Array.from({ length: MAX_DECIMALS + 1 }, (_, decimals) => 10 ** (MAX_DECIMALS - decimals));
/** A double adds whole numbers exactly while both are below this. */
const EXACT_BELOW = 2 ** 52;
const [COMMA, MINUS, POINT, ZERO] = [44, 45, 46, 48];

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
  /** Whether any of its values is. */
  isExported = false;

  of(status: Parameters<typeof STATUS.set>[1]): MicroKwh {
    return this.byStatus[STATUS.set(0, status)] as MicroKwh;
  }

  get total(): MicroKwh {
    return this.byStatus.reduce((sum, part) => sum + part);
  }

  add(amount: MicroKwh, flags: ValueFlags, quarterHours: number): void {
    (this.byStatus[flags & STATUS.mask] as MicroKwh) += amount;
    this.quarterHours += quarterHours;
    this.isExported ||= (flags & EXPORTED) !== 0;
  }
}

/** A block's span, and a stored change that none of its entries is newer than. */
export interface BlockChange extends Span {
  change: number;
}

type Stored = [
  start: Seconds,
  seconds: number,
  change: number,
  count: number,
  slots: string,
  flags: string,
  vals: string,
  sum: number,
];

const TOUCHING = `FROM blocks WHERE edition = ? AND start > ? - ${LONGEST_BLOCK} AND start + seconds > ? AND start < ?`;

/** Sums rows as they are stored, without making a string or an object for any. */
export class Sums {
  constructor(private readonly db: Database) {}

  /** Adds a series' quarter hours within a span, and returns the blocks that it has read. */
  addRows(sum: Sum, series: Series, span: Span): BlockChange[] {
    const seed = seedOf(series);
    const sql = `SELECT start, seconds, change_sequence, count, slots, flags, vals, lines_sum ${TOUCHING}`;
    return this.db
      .tuples<Stored>(sql, series.edition, span.from, span.from, span.to)
      .map(([start, seconds, change, count, slots, flags, vals, checksum]) => {
        const rows = checkedRows(series, seed, { start, count, slots, flags, vals }, seconds, checksum);
        const isWhole = flags.length === 1 && start >= span.from && start + seconds <= span.to;
        if (count > 0 && !(isWhole && addAtOnce(sum, rows))) addOneByOne(sum, rows, span);
        return { from: start, to: start + seconds, change };
      });
  }

  countRows({ edition }: Series): number {
    return this.db.value<number>("SELECT total(count) FROM blocks WHERE edition = ?", edition) as number;
  }

  /** The blocks that touch a span. */
  changes({ edition }: Series, { from, to }: Span): BlockChange[] {
    const sql = `SELECT start AS "from", start + seconds AS "to", change_sequence AS change ${TOUCHING}`;
    return this.db.all(sql, edition, from, from, to);
  }
}

/** For rows with equal flags. Returns false, and adds nothing, if the numbers are too large for a double. */
function addAtOnce(sum: Sum, block: PackedRows): boolean {
  const { vals } = block;
  let [positive, negative] = [0, 0];
  for (let at = 0; at < vals.length; at++) {
    const isNegative = vals.charCodeAt(at) === MINUS;
    if (isNegative) at++;
    let digits = 0;
    let point = -1;
    for (; at < vals.length; at++) {
      const code = vals.charCodeAt(at);
      if (code >= ZERO) digits = digits * 10 + (code - ZERO);
      else if (code === POINT) point = at;
      else if (code === COMMA) break;
    }
    const amount = digits * (WEIGHTS[point < 0 ? 0 : at - point - 1] as number);
    if (isNegative) negative += amount;
    else positive += amount;
  }
  if (positive >= EXACT_BELOW || negative >= EXACT_BELOW) return false;
  sum.add(BigInt(positive - negative), flagsAt(block, 0), block.count);
  return true;
}

function addOneByOne(sum: Sum, block: PackedRows, span: Span): void {
  for (const { time, value, flags } of unpackRows(block, QUARTER_HOUR))
    if (contains(span, time)) sum.add(toMicroKwh(value), flags, 1);
}
