import type { Kind } from "../canonical/types.js";
import { contains, disjoint, HOUR, type Millis, type Seconds, type Span } from "../common/time.js";
import { type Entry, isRow, isWithdrawal, NO_VALUE } from "../mapping/entry.js";
import { LINE_FLAGS, VERDICT } from "../mapping/flags.js";
import { roundOf } from "./blocks.js";
import { damagedValues, isSound } from "./checksums.js";
import type { Database } from "./database.js";
import { expectationAt } from "./details.js";
import { LONGEST_BLOCK, packEntries, TOUCHES_SPAN, unpackEntries } from "./packing.js";
import type { Series, SeriesTable } from "./series.js";

/** The versions that one commit took out of a block. */
export interface Revision {
  /** When they were taken out. */
  sequence: number;
  entries: Entry[];
  isErased: boolean;
}

type Row = [
  id: number,
  series: number,
  start: Seconds,
  seconds: number,
  change: number,
  vals: string,
  otherVals: string,
  details: string,
  erasedAt: Millis,
  checksum: number,
];

const NO_ORIGIN = { value: NO_VALUE, sequence: 1, changeSequence: 1, order: 0 };
const SWITCHES = "(SELECT -id FROM editions WHERE switched_at > 0 AND switched_at > @after)";

/** The earlier versions of entries, and where anything has changed. */
export class Revisions {
  constructor(
    private readonly db: Database,
    private readonly series: SeriesTable,
  ) {}

  add(series: Series, { from, to }: Span, superseded: Entry[], changeSequence: number, erasedAt: Millis = 0): void {
    if (superseded.length === 0) return;
    const { vals, otherVals, details } = packEntries(superseded, expectationAt(from));
    const sql = "INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)";
    this.db.run(sql, series.id, from, to - from, changeSequence, vals, otherVals, details, erasedAt);
  }

  /** What was taken out of a span after a sequence number, oldest first. What is left of erased rows has no value. */
  within(series: Series, span: Span, after = 0, withErased = false): Revision[] {
    const resolve = (change: number): number => this.series.resolve(change) ?? 0;
    return this.touching(series, span)
      .filter(([, , , , change, , , , erasedAt]) => resolve(change) > after && (withErased || erasedAt === 0))
      .map(([, , start, , change, vals, otherVals, details, erasedAt]) => ({
        isErased: erasedAt > 0,
        sequence: resolve(change),
        entries: unpackEntries({ vals, otherVals, details }, start, resolve).filter(({ time }) => contains(span, time)),
      }))
      .sort((a, b) => a.sequence - b.sequence);
  }

  /** The blocks within a span from which anything was ever taken out, in order. */
  spans({ id }: Series, { from, to }: Span): Span[] {
    const sql = `SELECT DISTINCT start AS "from", start + seconds AS "to" FROM revisions
      WHERE series = @id AND ${TOUCHES_SPAN} ORDER BY start`;
    return this.db.all(sql, { id, from, to });
  }

  /** Where anything changed after a sequence number, by MaLo and time. The cost follows the number of changes. */
  *changedAfter(after: number, kind: Kind, forgotten: Series[] = []): Generator<{ malo: string; spans: Span[] }> {
    const sql = `SELECT malo, json_group_array(json_object('from', start, 'to', start + seconds)) AS spans FROM (
        SELECT s.malo, s.kind, start, seconds FROM blocks b CROSS JOIN editions e ON e.id = b.edition
          CROSS JOIN series s ON s.id = e.series AND s.edition = e.id
          WHERE (change_round >= @round AND change_sequence > @after) OR change_round IN ${SWITCHES}
        UNION SELECT coalesce(@names ->> ('$.' || s.id), s.malo), s.kind, start, seconds
          FROM revisions r CROSS JOIN series s ON s.id = r.series
          WHERE change_sequence > @after OR change_sequence IN ${SWITCHES}
      ) WHERE kind = @kind GROUP BY malo ORDER BY malo`;
    const names = JSON.stringify(Object.fromEntries(forgotten.map(({ id, malo }) => [id, malo])));
    for (const row of this.db.iterate<{ malo: string; spans: string }>(sql, {
      after,
      round: roundOf(after),
      kind,
      names,
    })) {
      yield { malo: row.malo, spans: disjoint(JSON.parse(row.spans)) };
    }
  }

  /** Erases some of the versions in a block. Of a row, a cursor still finds that it has gone, and when it was. */
  erase(series: Series, block: Span, isErased: (entry: Entry) => boolean, now: Millis): void {
    for (const [id, , start, seconds, change, vals, otherVals, details, erasedAt] of this.touching(series, block)) {
      const entries = erasedAt ? [] : unpackEntries({ vals, otherVals, details }, start, (stored) => stored);
      if (!entries.some(isErased)) continue;
      const traces = entries
        .filter((entry) => isErased(entry) && (isRow(entry) || isWithdrawal(entry)))
        .map(({ time, flags }) => ({ ...NO_ORIGIN, time, flags: flags & (LINE_FLAGS | VERDICT.mask) }));
      const span = { from: start, to: start + seconds };
      this.db.run("DELETE FROM revisions WHERE id = ?", id);
      this.add(
        series,
        span,
        entries.filter((entry) => !isErased(entry)),
        change,
      );
      this.add(series, span, traces, change, now);
    }
  }

  /** Removes a few traces of the erasures before a time, and returns whether there were any. */
  removeSomeTraces(before: Millis): boolean {
    const sql =
      "DELETE FROM revisions WHERE id IN (SELECT id FROM revisions WHERE erased_at > 0 AND erased_at < ? LIMIT 256)";
    return this.db.run(sql, before).changes > 0;
  }

  hasValues({ id }: Series): boolean {
    return this.db.value("SELECT 1 FROM revisions WHERE series = ? AND erased_at = 0", id) !== undefined;
  }

  /** Removes what a draft took out of one block. */
  removeDrafted({ id, edition }: Series, start: Seconds): void {
    const sql =
      "DELETE FROM revisions INDEXED BY revisions_by_time WHERE series = ? AND start = ? AND change_sequence = ?";
    this.db.run(sql, id, start, -edition);
  }

  /** Removes a few revisions of an abandoned draft, and returns whether there were any. */
  removeSomeDrafted(edition: number): boolean {
    const sql = "DELETE FROM revisions WHERE id IN (SELECT id FROM revisions WHERE change_sequence = ? LIMIT 32)";
    return this.db.run(sql, -edition).changes > 0;
  }

  /** Checks those that touch a span, without unpacking them. */
  check(series: Series, span: Span): void {
    this.touching(series, span);
  }

  /** Their length is trusted only once they are checked. */
  private touching(series: Series, { from, to }: Span): Row[] {
    const sql = "SELECT * FROM revisions WHERE series = ? AND start > ? AND start < ? ORDER BY id";
    const rows = this.db.tuples<Row>(sql, series.id, from - (series.kind === "messwert" ? LONGEST_BLOCK : HOUR), to);
    for (const row of rows) if (!isSound(row)) throw damagedValues(series, "the history", row[2]);
    return rows.filter(([, , start, seconds]) => start + seconds > from);
  }
}
