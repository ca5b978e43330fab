import { crc32 } from "node:zlib";
import { Damage } from "../common/errors.js";
import { formatInstant, type Seconds } from "../common/time.js";
import type { SeriesName } from "../mapping/types.js";
import type { PackedRows } from "./packing.js";

/** Of a row's columns. SQL knows it as `checksum_of`. */
export function checksumOf(...columns: unknown[]): number {
  return crc32(columns.join("\0")) | 0;
}

/** Takes a row whose last column is the checksum of the others. One bit turns a text into a blob with the same checksum. */
export function isSound(row: unknown[]): boolean {
  return checksumOf(...row.slice(0, -1)) === row.at(-1) && !row.some(Buffer.isBuffer);
}

export function checked<Row extends unknown[]>(table: string, row: Row): Row {
  if (!isSound(row)) throw new Damage(`a row of the table ${table}`);
  return row;
}

/*
 * A block has two checksums, so that export need not fetch what it does not write. Each goes on from a running CRC of
 * the text that intake appends to, and numbers go in as they are: these run for every block of every commit.
 */

/** Where the running CRC of a series' values starts, so that they cannot pass for another series'. */
export function seedOf({ malo, kind, obis }: SeriesName): number {
  return crc32(`${malo} ${kind} ${obis}`);
}

/** For the usual block it is a plain sum, which spares a call for a second CRC. */
export function linesSum(
  valsCrc: number,
  { start, count, slots, flags }: Omit<PackedRows, "vals">,
  seconds: number,
): number {
  const isUsual = slots.length === 1 && flags.length === 1;
  return (
    start +
    seconds +
    count +
    (isUsual ? valsCrc + slots.charCodeAt(0) + flags.charCodeAt(0) : crc32(slots + flags, valsCrc))
  );
}

export function entriesSum(detailsCrc: number, change: number, marks: number, held: number): number {
  return fold(fold(fold(detailsCrc, change), marks), held);
}

/** Gives the rows back if they are as they were written. */
export function checkedRows(
  series: SeriesName,
  seed: number,
  rows: PackedRows,
  seconds: number,
  sum: number,
): PackedRows {
  const isText = typeof rows.vals === "string" && typeof rows.slots === "string" && typeof rows.flags === "string";
  if (!isText || linesSum(crc32(rows.vals, seed), rows, seconds) !== sum)
    throw damagedValues(series, "the values", rows.start);
  return rows;
}

export function damagedValues({ malo, obis }: SeriesName, what: string, start?: Seconds): Damage {
  // The start may be what is damaged.
  const when = start !== undefined && Math.abs(start) < 2 ** 37 ? ` from ${formatInstant(start)}` : "";
  return new Damage(`${what} of ${malo} (${obis})${when}`, malo);
}

function fold(sum: number, number: number): number {
  return Math.imul(sum ^ number, 0x9e3779b1) ^ (number / 2 ** 32);
}
