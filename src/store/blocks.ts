import { appendSpan, contains, type Seconds, type Span } from "../common/time.js";
import { type Entry, heldFor, isCoarse, isRow } from "../mapping/entry.js";
import { EXPORTED, VERDICT } from "../mapping/flags.js";
import type { Database } from "./database.js";
import { type Expectation, expectationAt, writeDetails } from "./details.js";
import {
  appendSlots,
  joinValues,
  LONGEST_BLOCK,
  type PackedRows,
  packEntries,
  packRows,
  STEP,
  slotAt,
  unpackEntries,
} from "./packing.js";
import type { Series, SeriesTable } from "./series.js";

/** What a block holds that is out of the ordinary, so that it can be found without reading the others. */
export const MARK = {
  held: 1,
  reset: 2,
  coarse: 4,
  /** A verdict depends on the day before or after. */
  needsNeighbours: 8,
  /** A verdict depends on the series having only one or two readings. */
  trial: 16,
} as const;
const MARKS_OF_CONTEXT = MARK.needsNeighbours | MARK.trial;

export interface Block {
  /** Undefined if it is not stored yet. */
  id: number | undefined;
  span: Span;
  entries: Entry[];
  marks: number;
}

export interface MarkedBlock extends Span {
  marks: number;
  held: number;
}

/** The end of a stored block: all that is needed to add rows behind it without reading it. */
export interface BlockEnd extends Omit<PackedRows, "flags" | "vals"> {
  id: number;
  to: Seconds;
  expected: Expectation;
  round: number;
}

type Stored = [
  id: number,
  start: Seconds,
  seconds: number,
  marks: number,
  vals: string,
  others: string,
  details: string,
];

const PAGE_SIZE = 256;
const SELECT = "SELECT id, start, seconds, marks, vals, other_vals, details FROM blocks WHERE edition = ?";
const INSERT = `INSERT INTO blocks (change_round, change_sequence, marks, held, count, slots, flags, vals, other_vals, details, edition, start, seconds)
  VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`;
const UPDATE = `UPDATE blocks SET change_round = ?, change_sequence = ?, marks = ?, held = ?, count = ?, slots = ?, flags = ?, vals = ?,
  other_vals = ?, details = ? WHERE id = ?`;
const APPEND = `UPDATE blocks SET change_sequence = ?, count = ?, slots = ?, vals = vals || ',' || ?, details = details || ?
  WHERE id = ?`;

/** The index on changes counts in rounds of a million messages, so that adding to a block seldom has to touch it. */
export function roundOf(changeSequence: number): number {
  return changeSequence < 0 ? changeSequence : Math.floor(changeSequence / 1e6);
}

/** The current entries of every series, a block of them to a row. */
export class Blocks {
  constructor(
    private readonly db: Database,
    private readonly series: SeriesTable,
  ) {}

  /** The blocks that touch a span, in order. They are fetched page by page, so the caller may write in between. */
  *within(series: Series, span: Span, pageSize = PAGE_SIZE): Generator<Block> {
    for (const row of this.paged<Stored>(SELECT, 1, series, span, pageSize)) yield this.unpack(row);
  }

  /** The entries in a span, in order. */
  *entries(series: Series, span: Span, pageSize = PAGE_SIZE): Generator<Entry> {
    for (const { entries } of this.within(series, span, pageSize))
      for (const entry of entries) if (contains(span, entry.time)) yield entry;
  }

  /** The last block that starts before a time. */
  before(series: Series, time: Seconds, mustHaveRows = false): Block | undefined {
    const sql = `${SELECT} AND start < ? AND count >= ? ORDER BY start DESC LIMIT 1`;
    const [row] = this.db.tuples<Stored>(sql, series.edition, time, Number(mustHaveRows));
    return row && this.unpack(row);
  }

  /** The first block that starts at or after a time. */
  from(series: Series, time: Seconds): Block | undefined {
    const [row] = this.db.tuples<Stored>(`${SELECT} AND start >= ? ORDER BY start LIMIT 1`, series.edition, time);
    return row && this.unpack(row);
  }

  /** The span of the first block that ends after a time. */
  nextSpan(series: Series, time: Seconds): Span | undefined {
    const sql = `SELECT start AS "from", start + seconds AS "to" FROM blocks
      WHERE edition = ? AND start > ? AND start + seconds > ? ORDER BY start LIMIT 1`;
    return this.db.get(sql, series.edition, time - LONGEST_BLOCK, time);
  }

  /** Those of the blocks that touch a span, in order. */
  spans(series: Series, span: Span): Span[] {
    const rows = this.paged<[Seconds, number]>("SELECT start, seconds FROM blocks WHERE edition = ?", 0, series, span);
    return Array.from(rows, ([from, seconds]) => ({ from, to: from + seconds }));
  }

  /** How many blocks start within a span. It reads only the index. */
  countWithin(series: Series, { from, to }: Span): number {
    const sql = "SELECT count(*) FROM blocks WHERE edition = ? AND start >= ? AND start < ?";
    return this.db.value<number>(sql, series.edition, from, to) as number;
  }

  /** It may also say so for a series that has none. */
  hasExportedRows(series: Series, { from, to }: Span): boolean {
    const sql = `SELECT 1 FROM blocks WHERE edition = ? AND start > ? AND start < ? AND count > 0
      AND (length(flags) > 1 OR (unicode(flags) - 32) & ${EXPORTED})`;
    return this.db.value(sql, series.edition, from - LONGEST_BLOCK, to) !== undefined;
  }

  /** The rows of the blocks that touch a span, as they are stored. Only the line writer needs that. */
  *packedRows(series: Series, span: Span): Generator<PackedRows> {
    const select = "SELECT start, count, slots, flags, vals FROM blocks WHERE edition = ? AND count > 0";
    for (const [start, count, slots, flags, vals] of this.paged<[Seconds, number, string, string, string]>(
      select,
      0,
      series,
      span,
    ))
      yield { start, count, slots, flags, vals };
  }

  /** The runs of consecutive rows in each block that touches a span, in order. It reads no values. */
  *rowRuns(series: Series, span: Span): Generator<Span> {
    const step = STEP[series.kind];
    const select = "SELECT start, count, slots FROM blocks WHERE edition = ? AND count > 0";
    for (const [start, count, slots] of this.paged<[Seconds, number, string]>(select, 0, series, span)) {
      const runs: Span[] = [];
      const first = start + slotAt({ slots }, 0) * step;
      if (slots.length === 1) appendSpan(runs, first, first + count * step);
      else
        for (let i = 0; i < count; i++)
          appendSpan(runs, start + slotAt({ slots }, i) * step, start + (slotAt({ slots }, i) + 1) * step);
      yield* runs;
    }
  }

  /** The blocks with any of these marks, in order. */
  marked(series: Series, marks: number): MarkedBlock[] {
    const sql = `SELECT start AS "from", start + seconds AS "to", marks, held FROM blocks INDEXED BY blocks_with_marks
      WHERE edition = ? AND marks > 0 AND marks & ? ORDER BY start`;
    return this.db.all(sql, series.edition, marks);
  }

  /** The time of a series' newest row, or of its newest value of any kind in a block that has marks. */
  lastTime(series: Series): Seconds | undefined {
    const sql = "SELECT start, count, slots, marks FROM blocks WHERE edition = ? ORDER BY start DESC LIMIT 1";
    const [row] = this.db.tuples<[Seconds, number, string, number]>(sql, series.edition);
    if (!row) return undefined;
    const [start, count, slots, marks] = row;
    if (count > 0 && marks === 0) return start + slotAt({ slots }, count - 1) * STEP[series.kind];
    const values = this.from(series, start)?.entries.filter(
      (entry) => isRow(entry) || isCoarse(entry) || heldFor(entry),
    );
    return values?.at(-1)?.time ?? this.before(series, start, true)?.entries.findLast(isRow)?.time;
  }

  /** Returns the block's end, or undefined if it is empty and so not stored. */
  save(series: Series, block: Block, changeSequence: number): BlockEnd | undefined {
    const { span, entries } = block;
    if (entries.length === 0) {
      if (block.id !== undefined) this.db.run("DELETE FROM blocks WHERE id = ?", block.id);
      return undefined;
    }
    const rows = entries.filter(isRow);
    const { count, slots, flags, vals } = packRows(rows, span.from, STEP[series.kind]);
    const expected = expectationAt(span.from);
    const { otherVals, details } = packEntries(entries, expected, vals);
    const held = count === entries.length ? 0 : entries.filter(heldFor).length;
    let marks = (block.marks & MARKS_OF_CONTEXT) | (held > 0 ? MARK.held : 0);
    if (count < entries.length && entries.some(isCoarse)) marks |= MARK.coarse;
    if (series.kind === "zaehlerstand" && rows.some((row) => VERDICT.of(row.flags) === "reset")) marks |= MARK.reset;
    const round = roundOf(changeSequence);
    const columns = [round, changeSequence, marks, held, count, slots, flags, vals, otherVals, details];
    if (block.id !== undefined) this.db.run(UPDATE, ...columns, block.id);
    const id = block.id ?? this.db.insert(INSERT, ...columns, series.edition, span.from, span.to - span.from);
    return flags.length === 1 ? { id, start: span.from, to: span.to, count, slots, expected, round } : undefined;
  }

  /** Adds rows that have the flags of those that are there, and moves the end on. */
  append(series: Series, end: BlockEnd, rows: Entry[], changeSequence: number): void {
    end.slots = appendSlots(end, rows, STEP[series.kind]);
    end.count += rows.length;
    const details = writeDetails(rows, end.expected);
    this.db.run(APPEND, changeSequence, end.count, end.slots, joinValues(rows), details, end.id);
    if (end.round === roundOf(changeSequence)) return;
    end.round = roundOf(changeSequence);
    this.db.run("UPDATE blocks SET change_round = ? WHERE id = ?", end.round, end.id);
  }

  /** The spans of an edition's blocks that intake has changed after a sequence number. */
  changedSpans(series: Series, after: number): Span[] {
    const sql = `SELECT start AS "from", start + seconds AS "to" FROM blocks WHERE edition = ? AND change_sequence > ?`;
    return this.db.all(sql, series.edition, after);
  }

  remove(series: Series, start: Seconds): void {
    this.db.run("DELETE FROM blocks WHERE edition = ? AND start = ?", series.edition, start);
  }

  /** Removes a few blocks of an edition, and returns whether there were any. */
  removeSome(edition: number): boolean {
    const sql = "DELETE FROM blocks WHERE id IN (SELECT id FROM blocks WHERE edition = ? LIMIT 32)";
    return this.db.run(sql, edition).changes > 0;
  }

  private *paged<Row extends unknown[]>(
    select: string,
    startAt: number,
    series: Series,
    span: Span,
    pageSize = PAGE_SIZE,
  ): Generator<Row> {
    const sql = `${select} AND start > ? AND start + seconds > ? AND start < ? ORDER BY start LIMIT ${pageSize}`;
    for (let after = span.from - LONGEST_BLOCK, more = true; more; ) {
      const page = this.db.tuples<Row>(sql, series.edition, after, span.from, span.to);
      yield* page;
      more = page.length === pageSize;
      after = page.at(-1)?.[startAt] as Seconds;
    }
  }

  private unpack([id, start, seconds, marks, vals, otherVals, details]: Stored): Block {
    const entries = unpackEntries(
      { vals, otherVals, details },
      start,
      (change) => this.series.resolve(change) ?? change,
    );
    return { id, span: { from: start, to: start + seconds }, entries, marks };
  }
}
