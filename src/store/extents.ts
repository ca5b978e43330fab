import { getOrAdd } from "../common/collections.js";
import type { Seconds, Span } from "../common/time.js";
import { damagedValues } from "./checksums.js";
import type { Database } from "./database.js";
import type { Series } from "./series.js";

const ADD = `INSERT INTO extents VALUES (?, ?, ?)
  ON CONFLICT DO UPDATE SET starts = starts + excluded.starts, until = max(until, excluded.until)`;

/** Which blocks each edition should have. A checksum cannot tell a block that has gone missing from a gap; this can. */
export class Extents {
  private readonly ends = new Map<number, Seconds>();
  private readonly complete = new Set<number>();

  constructor(private readonly db: Database) {}

  add(edition: number, { from, to }: Span): void {
    this.db.run(ADD, edition, from, to);
  }

  subtract(edition: number, start: Seconds): void {
    this.db.run("UPDATE extents SET starts = starts - ? WHERE edition = ?", start, edition);
  }

  remove(edition: number): void {
    this.db.run("DELETE FROM extents WHERE edition = ?", edition);
  }

  /** No block ends later. The store must hold one snapshot, as for `requireComplete`. */
  end({ edition }: Series): Seconds {
    const sql = "SELECT until FROM extents WHERE edition = ?";
    return getOrAdd(this.ends, edition, () => this.db.value<Seconds>(sql, edition) ?? Number.POSITIVE_INFINITY);
  }

  requireComplete(series: Series): void {
    if (this.complete.has(series.edition)) return;
    const sql = `SELECT (SELECT total(start) FROM blocks INDEXED BY blocks_by_time WHERE edition = @edition)
      = (SELECT total(starts) FROM extents WHERE edition = @edition)`;
    if (!this.db.value(sql, series)) throw damagedValues(series, "the list of blocks");
    this.complete.add(series.edition);
  }
}
