import type { Kind } from "../canonical/types.js";
import type { Seconds, Span } from "../common/time.js";
import type { Database } from "./database.js";
import { type Entry, extend, GEOMETRY, NO_PREFIX, type Packed, type Prefix, slotAt, unpackFrom } from "./entries.js";

import type { Series } from "./series.js";

export interface Block extends Packed {
  start: Seconds;
}

/** A block unpacked. `id` is undefined if it is not stored yet. */
export interface OpenBlock {
  id: number | undefined;
  series: number;
  start: Seconds;
  prefix: Prefix;
  entries: Entry[];
}

export type Slots = Pick<Block, "start" | "count" | "slots">;
type Stored = [count: number, slots: string | null, flags: string, vals: string, origins: string, id: number];

const PAGE_SIZE = 256;
const INSERT = "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)";
const INSERT_REVISION = "INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)";
/** Both texts are ASCII. Cut as bytes, they need not be scanned for characters. */
const UPDATE = `UPDATE blocks SET changed = ?, count = ?, slots = ?, flags = ?,
  vals = concat(substr(CAST(vals AS BLOB), 1, ?), ?), origins = concat(substr(CAST(origins AS BLOB), 1, ?), ?) WHERE id = ?`;

/** The values, a block of them to a row, and their earlier versions. */
export class Blocks {
  /** The block that each series saved last. Its next value mostly goes behind that, which then needs no reading. */
  private readonly lastSaved = new Map<number, { id: number; start: Seconds; whole: Prefix }>();

  constructor(private readonly db: Database) {}

  forget(): void {
    this.lastSaved.clear();
  }

  /** The entries before `fromSlot` stay packed. */
  open(series: number, start: Seconds, fromSlot = 0): OpenBlock {
    const last = this.lastSaved.get(series);
    if (last?.start === start && last.whole.count > 0 && slotAt(last.whole, last.whole.count - 1) < fromSlot) {
      return { id: last.id, series, start, prefix: last.whole, entries: [] };
    }
    const sql = "SELECT count, slots, flags, vals, origins, id FROM blocks WHERE series = ? AND start = ?";
    const [row] = this.db.tuples<Stored>(sql, series, start);
    const { prefix, entries } = row ? unpackRow(row, fromSlot) : { prefix: NO_PREFIX, entries: [] };
    return { id: row?.[5], series, start, prefix, entries };
  }

  /** `changed` is the sequence number of the last change; `superseded` are the versions taken out, oldest first. */
  save({ id: known, series, start, prefix, entries }: OpenBlock, superseded: Entry[], changed: number): void {
    const { vals, origins, whole } = extend(prefix, entries);
    const { count, slots, flags } = whole;
    const id =
      known ?? Number(this.db.run(INSERT, series, start, changed, count, slots, flags, vals, origins).lastInsertRowid);
    if (known !== undefined)
      this.db.run(UPDATE, changed, count, slots, flags, prefix.valsLength, vals, prefix.originsLength, origins, id);
    this.lastSaved.set(series, { id, start, whole });
    if (superseded.length === 0) return;
    const old = extend(NO_PREFIX, superseded);
    this.db.run(INSERT_REVISION, id, changed, old.whole.count, old.whole.slots, old.whole.flags, old.vals, old.origins);
  }

  /** The versions that were taken out of a block after a sequence number, oldest first. */
  superseded(block: OpenBlock, after: number): Entry[] {
    if (block.id === undefined) return [];
    const sql =
      "SELECT count, slots, flags, vals, origins FROM revisions WHERE block = ? AND changed > ? ORDER BY changed, id";
    return this.db.tuples<Stored>(sql, block.id, after).flatMap((row) => unpackRow(row, 0).entries);
  }

  /** The blocks that touch a span, in order. They are fetched page by page, so the caller may write in between. */
  *read(series: Series, span: Span): Generator<Block> {
    const sql = `SELECT start, count, slots, flags, vals FROM blocks WHERE series = ? AND start > ? AND start < ? ORDER BY start LIMIT ${PAGE_SIZE}`;
    for (let after = span.from - GEOMETRY[series.kind].span, more = true; more; ) {
      const page = this.db.tuples<[Seconds, ...Stored]>(sql, series.id, after, span.to);
      for (const [start, count, slots, flags, vals] of page) {
        yield { start, count, slots, flags, vals };
        after = start;
      }
      more = page.length === PAGE_SIZE;
    }
  }

  /** Which slots are taken in the blocks that touch a span, in order. */
  slots(series: Series, span: Span): Slots[] {
    const sql = "SELECT start, count, slots FROM blocks WHERE series = ? AND start > ? AND start < ? ORDER BY start";
    const rows = this.db.tuples<[Seconds, number, string | null]>(
      sql,
      series.id,
      span.from - GEOMETRY[series.kind].span,
      span.to,
    );
    return rows.map(([start, count, slots]) => ({ start, count, slots }));
  }

  /** Which slots are taken in the few newest blocks of a series, newest first. */
  latestSlots(series: number, limit: number): Slots[] {
    const sql = "SELECT start, count, slots FROM blocks WHERE series = ? AND count > 0 ORDER BY start DESC LIMIT ?";
    return this.db
      .tuples<[Seconds, number, string | null]>(sql, series, limit)
      .map(([start, count, slots]) => ({ start, count, slots }));
  }

  firstTime(series: Series): Seconds | undefined {
    const sql = "SELECT start, slots FROM blocks WHERE series = ? AND count > 0 ORDER BY start LIMIT 1";
    const [row] = this.db.tuples<[Seconds, string | null]>(sql, series.id);
    return row && row[0] + slotAt({ slots: row[1] }, 0) * GEOMETRY[series.kind].step;
  }

  /** The starts of the blocks that touch a span and have had a version taken out, in order. */
  revised(series: Series, span: Span): Seconds[] {
    const sql = `SELECT start FROM blocks b WHERE series = ? AND start > ? AND start < ?
      AND EXISTS (SELECT 1 FROM revisions WHERE block = b.id) ORDER BY start`;
    return this.db
      .tuples<[Seconds]>(sql, series.id, span.from - GEOMETRY[series.kind].span, span.to)
      .map(([start]) => start);
  }

  /** Where anything changed after a sequence number, by MaLo and time. The cost follows the number of changes. */
  *changedAfter(sequence: number, kind: Kind): Generator<{ malo: string; starts: Seconds[] }> {
    const sql = `SELECT s.malo, json_group_array(DISTINCT b.start) AS starts
      FROM blocks b INDEXED BY blocks_by_change CROSS JOIN series s ON s.id = b.series
      WHERE b.changed > ? AND s.kind = ? GROUP BY s.malo ORDER BY s.malo`;
    for (const { malo, starts } of this.db.iterate<{ malo: string; starts: string }>(sql, sequence, kind)) {
      yield { malo, starts: (JSON.parse(starts) as Seconds[]).sort((a, b) => a - b) };
    }
  }
}

function unpackRow(
  [count, slots, flags, vals, origins]: Stored,
  fromSlot: number,
): Pick<OpenBlock, "prefix" | "entries"> {
  return unpackFrom({ count, slots, flags, vals, origins }, fromSlot);
}
