import type { Seconds, Span } from "../common/time.js";
import type { Database } from "./database.js";
import { LONGEST_BLOCK } from "./packing.js";
import type { Series } from "./series.js";

export interface MarkedBlock extends Span {
  marks: number;
  held: number;
}

/** Where blocks are. It fetches none of their entries, and so checks none. */
export class BlockIndex {
  constructor(protected readonly db: Database) {}

  /** The span of the first block that ends after a time. */
  nextSpan(series: Series, time: Seconds): Span | undefined {
    const sql = `SELECT start AS "from", start + seconds AS "to" FROM blocks
      WHERE edition = ? AND start > ? AND start + seconds > ? ORDER BY start LIMIT 1`;
    return this.db.get(sql, series.edition, time - LONGEST_BLOCK, time);
  }

  /** Where the last block ends; 0 if there is none. */
  end({ edition }: Series): Seconds {
    return (
      this.db.value("SELECT start + seconds FROM blocks WHERE edition = ? ORDER BY start DESC LIMIT 1", edition) ?? 0
    );
  }

  /** How many blocks start within a span. It reads only the index. */
  countWithin(series: Series, { from, to }: Span): number {
    const sql = "SELECT count(*) FROM blocks WHERE edition = ? AND start >= ? AND start < ?";
    return this.db.value<number>(sql, series.edition, from, to) as number;
  }

  /** The blocks with any of these marks, in order. */
  marked(series: Series, marks: number): MarkedBlock[] {
    const sql = `SELECT start AS "from", start + seconds AS "to", marks, held FROM blocks INDEXED BY blocks_with_marks
      WHERE edition = ? AND marks > 0 AND marks & ? ORDER BY start`;
    return this.db.all(sql, series.edition, marks);
  }

  /** The MaLos that have a block with any of these marks. It reads only the index. */
  malosMarked(marks: number): string[] {
    const sql = `SELECT DISTINCT malo FROM series WHERE edition IN
      (SELECT edition FROM blocks INDEXED BY blocks_with_marks WHERE marks > 0 AND marks & ?)`;
    return this.db.values<string>(sql, marks);
  }

  /** The spans of an edition's blocks that intake has changed after a sequence number. One that it emptied left a revision. */
  changedSpans({ id, edition }: Series, after: number): Span[] {
    const sql = `SELECT start AS "from", start + seconds AS "to" FROM blocks WHERE edition = @edition AND change_sequence > @after
      UNION SELECT start, start + seconds FROM revisions WHERE series = @id AND change_sequence > @after`;
    return this.db.all(sql, { id, edition, after });
  }
}
