import { crc32 } from "node:zlib";
import type { Seconds } from "../common/time.js";
import { type Entry, heldFor, isCoarse, isRow } from "../mapping/entry.js";
import { VERDICT } from "../mapping/flags.js";
import { checkStored, type Stored } from "./block-rows.js";
import { type Block, Blocks, MARK, roundOf } from "./blocks.js";
import { entriesSum, linesSum, seedOf } from "./checksums.js";
import { type Expectation, expectationAt, readDetails, settledPart, writeDetails } from "./details.js";
import { appendSlots, joinValues, type PackedRows, packEntries, packRows, STEP } from "./packing.js";
import type { Series } from "./series.js";

/** The end of a stored block: all that is needed to add rows behind it without reading it. */
export interface BlockEnd extends Omit<PackedRows, "vals"> {
  id: number;
  to: Seconds;
  expected: Expectation;
  round: number;
  marks: number;
  held: number;
  valsCrc: number;
  /** Of the other values, and of the details as far as they are settled. */
  detailsCrc: number;
  detailsLength: number;
}

const MARKS_OF_CONTEXT = MARK.needsNeighbours | MARK.trial | MARK.pause;
const INSERT = `INSERT INTO blocks (change_round, change_sequence, marks, held, lines_sum, entries_sum, count, slots, flags, vals,
  other_vals, details, edition, start, seconds) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`;
const UPDATE = `UPDATE blocks SET change_round = ?, change_sequence = ?, marks = ?, held = ?, lines_sum = ?, entries_sum = ?,
  count = ?, slots = ?, flags = ?, vals = ?, other_vals = ?, details = ? WHERE id = ?`;
const APPEND = `UPDATE blocks SET change_sequence = ?, lines_sum = ?, entries_sum = ?, count = ?, slots = ?, vals = vals || ?,
  details = substr(details, 1, ?) || ? WHERE id = ?`;

/** Adds the writing, with the checksums and extents that go with it. */
export class BlockWriter extends Blocks {
  /** Returns the block's end, or undefined if it is empty and so not stored. */
  save(series: Series, block: Block, changeSequence: number): BlockEnd | undefined {
    const { span, entries } = block;
    if (entries.length === 0) {
      if (block.id !== undefined) this.remove(series, span.from);
      return undefined;
    }
    const rows = entries.filter(isRow);
    const packed = packRows(rows, span.from, STEP[series.kind]);
    const { start, count, slots, flags, vals } = packed;
    const expected = expectationAt(span.from);
    const { otherVals, details } = packEntries(entries, expected, vals);
    const held = count === entries.length ? 0 : entries.filter(heldFor).length;
    let marks = (block.marks & MARKS_OF_CONTEXT) | (held > 0 ? MARK.held : 0);
    if (count < entries.length && entries.some(isCoarse)) marks |= MARK.coarse;
    if (series.kind === "zaehlerstand" && rows.some((row) => VERDICT.of(row.flags) === "reset")) marks |= MARK.reset;
    const round = roundOf(changeSequence);
    const valsCrc = crc32(vals, seedOf(series));
    const settled = settledPart(details, expected);
    const detailsCrc = crc32(otherVals + settled);
    const lines = linesSum(valsCrc, packed, span.to - start);
    const rest = entriesSum(crc32(details.slice(settled.length), detailsCrc), changeSequence, marks, held);
    const columns = [round, changeSequence, marks, held, lines, rest, count, slots, flags, vals, otherVals, details];
    if (block.id !== undefined) this.db.run(UPDATE, ...columns, block.id);
    else this.extents.add(series.edition, span);
    const id = block.id ?? this.db.insert(INSERT, ...columns, series.edition, span.from, span.to - span.from);
    if (flags.length > 1) return undefined;
    const detailsLength = settled.length;
    return {
      id,
      start,
      to: span.to,
      count,
      slots,
      flags,
      expected,
      round,
      marks,
      held,
      valsCrc,
      detailsCrc,
      detailsLength,
    };
  }

  /** Adds rows that have the flags of those that are there, and moves the end on. */
  append(series: Series, end: BlockEnd, rows: Entry[], changeSequence: number): void {
    end.slots = appendSlots(end, rows, STEP[series.kind]);
    end.count += rows.length;
    const details = writeDetails(rows, end.expected);
    const vals = `,${joinValues(rows)}`;
    end.valsCrc = crc32(vals, end.valsCrc);
    const lines = linesSum(end.valsCrc, end, end.to - end.start);
    const rest = entriesSum(crc32(details, end.detailsCrc), changeSequence, end.marks, end.held);
    this.db.run(APPEND, changeSequence, lines, rest, end.count, end.slots, vals, end.detailsLength, details, end.id);
    const settled = settledPart(details, end.expected);
    if (settled !== "") end.detailsCrc = crc32(settled, end.detailsCrc);
    end.detailsLength += settled.length;
    if (end.round === roundOf(changeSequence)) return;
    end.round = roundOf(changeSequence);
    this.db.run("UPDATE blocks SET change_round = ? WHERE id = ?", end.round, end.id);
  }

  remove(series: Series, start: Seconds): void {
    const { changes } = this.db.run("DELETE FROM blocks WHERE edition = ? AND start = ?", series.edition, start);
    if (changes > 0) this.extents.subtract(series.edition, start);
  }

  /** Removes a few blocks of an edition, and returns whether there were any. */
  removeSome(edition: number): boolean {
    const sql = "DELETE FROM blocks WHERE id IN (SELECT id FROM blocks WHERE edition = ? LIMIT 32)";
    this.extents.remove(edition);
    return this.db.run(sql, edition).changes > 0;
  }

  /** Takes a block from a scratch store, as if all of it had changed at once. Returns how many rows and coarse values it has. */
  copy(series: Series, row: Stored, change: number): { rows: number; coarse: number } {
    const [start, seconds, count, slots, flags, vals, lines, , , marks, held, otherVals, oldDetails] = row;
    const entries = readDetails(oldDetails, start);
    for (const entry of entries) entry.changeSequence = change;
    const details = writeDetails(entries, expectationAt(start));
    const rest = entriesSum(crc32(details, crc32(otherVals)), change, marks, held);
    const columns = [roundOf(change), change, marks, held, lines, rest, count, slots, flags, vals, otherVals, details];
    this.db.run(INSERT, ...columns, series.edition, start, seconds);
    this.extents.add(series.edition, { from: start, to: start + seconds });
    return { rows: count, coarse: marks & MARK.coarse ? entries.filter(isCoarse).length : 0 };
  }

  /** Takes a row of another store's table of blocks, if it is sound. */
  adopt(series: Series, row: unknown[]): void {
    const [id, , start, seconds, , change, marks, held, lines, rest, count, slots, flags, vals, others, details] = row;
    const stored = [start, seconds, count, slots, flags, vals, lines, id, change, marks, held, others, details, rest];
    const [from, length] = checkStored(series, stored as Stored);
    const columns = [roundOf(change as number), change, marks, held, lines, rest, count, slots, flags, vals];
    this.db.run(INSERT, ...columns, others, details, series.edition, from, length);
    this.extents.add(series.edition, { from, to: from + length });
  }
}
