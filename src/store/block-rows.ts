import { crc32 } from "node:zlib";
import type { Seconds } from "../common/time.js";
import { checkedRows, damagedValues, entriesSum, seedOf } from "./checksums.js";
import type { PackedRows } from "./packing.js";
import type { Series } from "./series.js";

// The two ways in which a block is fetched and checked: only what its lines are made from, or all of it.

export const LINES = "start, seconds, count, slots, flags, vals, lines_sum";
export const STORED = `${LINES}, id, change_sequence, marks, held, other_vals, details, entries_sum`;

export type Lines = [
  start: Seconds,
  seconds: number,
  count: number,
  slots: string,
  flags: string,
  vals: string,
  sum: number,
];
export type Stored = [
  ...Lines,
  id: number,
  change: number,
  marks: number,
  held: number,
  otherVals: string,
  details: string,
  sum: number,
];

export function linesOf(series: Series, seed: number, row: [...Lines, ...unknown[]]): PackedRows {
  const [start, seconds, count, slots, flags, vals, sum] = row;
  return checkedRows(series, seed, { start, count, slots, flags, vals }, seconds, sum);
}

export function checkStored(series: Series, row: Stored): Stored {
  const { start } = linesOf(series, seedOf(series), row);
  const [, , , , , , , , change, marks, held, otherVals, details, sum] = row;
  const isSound =
    typeof change === "number" &&
    typeof details === "string" &&
    typeof otherVals === "string" &&
    entriesSum(crc32(details, crc32(otherVals)), change, marks, held) === sum;
  if (!isSound) throw damagedValues(series, "the values", start);
  return row;
}
