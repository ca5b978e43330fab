import { appendSpan, contains, type Seconds, type Span } from "../common/time.js";
import { bears, type Entry, heldFor, isCoarse, isRow } from "../mapping/entry.js";
import { EXPORTED } from "../mapping/flags.js";
import { BlockIndex } from "./block-index.js";
import { checkStored, LINES, type Lines, linesOf, STORED, type Stored } from "./block-rows.js";
import { seedOf } from "./checksums.js";
import type { Database } from "./database.js";
import { readDetails } from "./details.js";
import { damagedList, Extents } from "./extents.js";
import { flagsAt, LONGEST_BLOCK, type PackedRows, STEP, slotAt, unpackEntries } from "./packing.js";
import { CHANGE, type Series, type SeriesTable } from "./series.js";
import { cutStrips, type Strip, stripsOf } from "./strips.js";

/** What a block holds that is out of the ordinary, so that it can be found without reading the others. */
export const MARK = {
  held: 1,
  reset: 2,
  coarse: 4,
  /** A verdict depends on the day before or after, or for a register on readings far away. */
  needsNeighbours: 8,
  /** A verdict depends on the series having only one or two readings. */
  trial: 16,
  /** A register has no row in this hour, or none for over an hour since one in the hour before. */
  pause: 32,
} as const;

export interface Block {
  /** Undefined if it is not stored yet. */
  id: number | undefined;
  span: Span;
  entries: Entry[];
  marks: number;
}

/** A block's span, and a sequence number that none of its entries is newer than. */
export interface BlockChange extends Span {
  change: number;
}

const PAGE_SIZE = 256;
const SELECT = `SELECT ${STORED} FROM blocks WHERE edition = ?`;
const SELECT_LINES = `SELECT ${LINES} FROM blocks WHERE edition = ?`;
const SELECT_CHANGED_LINES = `SELECT ${LINES}, ${CHANGE} FROM blocks WHERE edition = ?`;
/** The index on changes counts in rounds of a million messages, so that adding to a block seldom has to touch it. */
export function roundOf(changeSequence: number): number {
  return changeSequence < 0 ? changeSequence : Math.floor(changeSequence / 1e6);
}

/** The current entries of every series, a block of them to a row. */
export class Blocks extends BlockIndex {
  readonly extents: Extents;
  /** Whether to make sure that a stretch without a block is a gap, and no damage. Only for a store that is not written to. */
  checksGaps = false;

  constructor(
    db: Database,
    private readonly series: SeriesTable,
  ) {
    super(db);
    this.extents = new Extents(db);
  }

  /** The blocks that touch a span, in order. They are fetched page by page, so the caller may write in between. */
  *within(series: Series, span: Span, pageSize = PAGE_SIZE): Generator<Block> {
    for (const row of this.paged<Stored>(SELECT, series, span, pageSize)) yield this.unpack(series, row);
  }

  /** The entries in a span, in order. */
  *entries(series: Series, span: Span, pageSize = PAGE_SIZE): Generator<Entry> {
    for (const { entries } of this.within(series, span, pageSize))
      for (const entry of entries) if (contains(span, entry.time)) yield entry;
  }

  /** When the newest of the entries in a span took effect that a line or a total can rest on; 0 if there is none. */
  lastChange(series: Series, span: Span): number {
    let last = 0;
    for (const row of this.paged<Stored>(SELECT, series, span)) {
      const [start, , , , , , , , , , , , details] = checkStored(series, row);
      for (const entry of readDetails(details, start))
        if (contains(span, entry.time) && bears(entry)) last = Math.max(last, this.resolved(entry.changeSequence));
    }
    return last;
  }

  /** The last block that starts before a time. */
  before(series: Series, time: Seconds, mustHaveRows = false): Block | undefined {
    const sql = `${SELECT} AND start < ? AND count >= ? ORDER BY start DESC LIMIT 1`;
    const [row] = this.db.tuples<Stored>(sql, series.edition, time, Number(mustHaveRows));
    return row && this.unpack(series, row);
  }

  /** The first block that starts at or after a time. */
  from(series: Series, time: Seconds): Block | undefined {
    const [row] = this.db.tuples<Stored>(`${SELECT} AND start >= ? ORDER BY start LIMIT 1`, series.edition, time);
    return row && this.unpack(series, row);
  }

  /** The block that starts at a time, checked but not unpacked. It must be there. */
  stored(series: Series, start: Seconds): Stored {
    const [row] = this.db.tuples<Stored>(`${SELECT} AND start = ?`, series.edition, start);
    if (!row) throw damagedList(series);
    return checkStored(series, row);
  }

  /** Those of the blocks that touch a span, in order. */
  spans(series: Series, span: Span): Span[] {
    const seed = seedOf(series);
    return Array.from(this.paged<Lines>(SELECT_LINES, series, span), (row) => {
      const { start } = linesOf(series, seed, row);
      return { from: start, to: start + row[1] };
    });
  }

  /** Whether the blocks that touch a span have any. */
  hasExportedRows(series: Series, span: Span): boolean {
    for (const rows of this.packedRows(series, span, 16))
      for (let i = 0; i < rows.flags.length; i++) if (flagsAt(rows, i) & EXPORTED) return true;
    return false;
  }

  /** The rows of the blocks that touch a span, as they are stored. */
  *packedRows(series: Series, span: Span, pageSize = PAGE_SIZE): Generator<PackedRows> {
    const seed = seedOf(series);
    for (const row of this.paged<Lines>(SELECT_LINES, series, span, pageSize)) {
      const rows = linesOf(series, seed, row);
      if (rows.count > 0) yield rows;
    }
  }

  /** The rows within a span, a block at a time. */
  *strips(series: Series, span: Span, pageSize = PAGE_SIZE): Generator<BlockChange & { strips: Strip[] }> {
    const seed = seedOf(series);
    for (const row of this.paged<[...Lines, change: number]>(SELECT_CHANGED_LINES, series, span, pageSize)) {
      const strips = cutStrips(stripsOf(linesOf(series, seed, row), STEP[series.kind]), span);
      yield { from: row[0], to: row[0] + row[1], change: row[7], strips };
    }
  }

  /** The runs of consecutive rows in each block that touches a span, in order. */
  *rowRuns(series: Series, span: Span): Generator<Span> {
    const step = STEP[series.kind];
    for (const { start, count, slots } of this.packedRows(series, span)) {
      const runs: Span[] = [];
      const first = start + slotAt({ slots }, 0) * step;
      if (slots.length === 1) appendSpan(runs, first, first + count * step);
      else
        for (let i = 0; i < count; i++)
          appendSpan(runs, start + slotAt({ slots }, i) * step, start + (slotAt({ slots }, i) + 1) * step);
      yield* runs;
    }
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

  /** Checks the blocks that touch a span, without unpacking them. */
  check(series: Series, span: Span): void {
    for (const row of this.paged<Stored>(SELECT, series, span)) checkStored(series, row);
  }

  private *paged<Row extends [...Lines, ...unknown[]]>(
    select: string,
    series: Series,
    span: Span,
    pageSize = PAGE_SIZE,
  ): Generator<Row> {
    const sql = `${select} AND start > ? AND start + seconds > ? AND start < ? ORDER BY start LIMIT ${pageSize}`;
    let [covered, hasGap, count, starts] = [span.from, false, 0, 0];
    for (let after = span.from - LONGEST_BLOCK, more = true; more; ) {
      const page = this.db.tuples<Row>(sql, series.edition, after, span.from, span.to);
      for (const row of page) {
        hasGap ||= row[0] > covered;
        covered = row[0] + row[1];
        count++;
        starts += row[0];
        yield row;
      }
      more = page.length === pageSize;
      after = page.at(-1)?.[0] as Seconds;
    }
    if (!this.checksGaps || (!hasGap && covered >= span.to)) return;
    const extent = this.extents.of(series);
    if (starts !== extent.starts && (hasGap || covered < extent.until)) this.requireNoneMissed(series, span, count);
  }

  /** If `count` blocks are all that touch a span, the one before as many ends before it. */
  private requireNoneMissed(series: Series, span: Span, count: number): void {
    const before = this.extents.startsWithin(series, { from: span.from - LONGEST_BLOCK, to: span.to }).at(-1 - count);
    if (before !== undefined && before + this.stored(series, before)[1] > span.from) throw damagedList(series);
  }

  private resolved(change: number): number {
    return this.series.resolve(change) ?? change;
  }

  private unpack(series: Series, row: Stored): Block {
    const [start, seconds, , , , vals, , id, , marks, , otherVals, details] = checkStored(series, row);
    const entries = unpackEntries({ vals, otherVals, details }, start, (change) => this.resolved(change));
    return { id, span: { from: start, to: start + seconds }, entries, marks };
  }
}
