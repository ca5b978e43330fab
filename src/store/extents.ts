import { firstIndex, getOrAdd } from "../common/collections.js";
import type { Damage } from "../common/errors.js";
import type { Seconds, Span } from "../common/time.js";
import { damagedValues } from "./checksums.js";
import type { Database } from "./database.js";
import type { Series } from "./series.js";

interface Extent {
  /** The sum of the blocks' starts. */
  starts: number;
  /** No block ends later. */
  until: Seconds;
}

const NO_BLOCKS: Extent = { starts: 0, until: Number.POSITIVE_INFINITY };
/** Readers go from one MaLo to the next, and a MaLo has few series. */
const MOST_LISTS = 16;
const ADD = `INSERT INTO extents VALUES (?, ?, ?)
  ON CONFLICT DO UPDATE SET starts = starts + excluded.starts, until = max(until, excluded.until)`;

/** Which blocks each edition should have. A checksum cannot tell a block that has gone missing from a gap; this can. */
export class Extents {
  private readonly known = new Map<number, Extent>();
  private readonly lists = new Map<number, Seconds[]>();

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

  forget(): void {
    this.known.clear();
    this.lists.clear();
  }

  of({ edition }: Series): Extent {
    const sql = "SELECT starts, until FROM extents WHERE edition = ?";
    return getOrAdd(this.known, edition, () => this.db.get<Extent>(sql, edition) ?? NO_BLOCKS);
  }

  /** Where the blocks start. It checks the edition's whole index, as one damaged entry can mislead any search in it. */
  startsWithin(series: Series, { from, to }: Span): Seconds[] {
    if (this.lists.size > MOST_LISTS) this.lists.clear();
    const starts = getOrAdd(this.lists, series.edition, () => {
      const sql = "SELECT start FROM blocks INDEXED BY blocks_by_time WHERE edition = ?";
      const listed = this.db.values<Seconds>(sql, series.edition);
      if (listed.reduce((sum, start) => sum + start, 0) !== this.of(series).starts) throw damagedList(series);
      return listed;
    });
    return starts.slice(
      firstIndex(starts, (start) => start >= from),
      firstIndex(starts, (start) => start >= to),
    );
  }
}

export function damagedList(series: Series): Damage {
  return damagedValues(series, "the list of blocks");
}
