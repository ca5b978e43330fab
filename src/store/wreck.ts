import { isSound } from "./checksums.js";
import type { Database } from "./database.js";
import { copyRow, requireSound } from "./integrity.js";
import { type Head, type HeadRow, readHead } from "./journal-heads.js";
import { checkedChunk, type SegmentHead } from "./located.js";
import type { Series } from "./series.js";
import type { Store } from "./store.js";

/** What can be read of one segment of the journal. */
export interface Remains extends SegmentHead {
  chunks: { head: Head; bytes: Buffer }[];
  isWhole: boolean;
}

/** A damaged store. It gives what is still as it was written, and goes round the pages that cannot be read. */
export class Wreck {
  constructor(private readonly db: Database) {}

  /** False if the schema no longer tells where either the messages or the values are. */
  get hasAnything(): boolean {
    return ["journal", "blocks, series"].some((tables) =>
      succeeds(() => this.db.value(`SELECT 1 FROM ${tables} LIMIT 0`)),
    );
  }

  isSound(table: string): boolean {
    return succeeds(() => requireSound(this.db, table));
  }

  /** Copies the sound rows of a table that has the column `checksum`. */
  copy(table: string, to: Store, isWanted = (_row: unknown[]): boolean => true): void {
    for (const row of this.rows(table)) if (isSound(row) && isWanted(row)) copyRow(to.db, table, row);
  }

  /** Copies the sound blocks and revisions of the series that `to` has. Returns those that may lack some. */
  copyValues(to: Store): Series[] {
    const all = [...to.series.list(), ...to.series.forgotten()];
    const [byEdition, ids] = [new Map(all.map((one) => [one.edition, one])), new Set(all.map(({ id }) => id))];
    for (const row of this.rows("blocks")) {
      const series = byEdition.get(row[1] as number);
      if (series) succeeds(() => to.blocks.adopt(series, row));
    }
    this.copy("revisions", to, (row) => ids.has(row[1] as number));
    const starts = "SELECT edition, starts FROM extents WHERE starts != 0";
    const [found, due] = [new Map(to.db.tuples<[number, number]>(starts)), new Map<number, number>()];
    const knowsExtents = succeeds(() => {
      for (const [edition, sum] of this.db.tuples<[number, number]>(starts)) due.set(edition, sum);
    });
    const revised = this.seriesOfLostRevisions(to);
    return to.series
      .list()
      .filter(
        ({ id, edition }) => !knowsExtents || found.get(edition) !== due.get(edition) || (revised?.has(id) ?? true),
      );
  }

  /** Those with rejects that depend on stored values or on the clock, and so can be listed only by a replay. */
  *malosWithRejectsOfReplay(): Generator<string> {
    for (const row of this.rows("rejects"))
      if (isSound(row) && row[1] && (row[7] === "retained_conflict" || row[7] === "bad_timestamp"))
        yield row[1] as string;
  }

  /** In order. Nothing stands for a segment of which no head is left. */
  *segments(): Generator<Remains> {
    let open: Remains | undefined;
    let next = 0;
    const closed = (remains: Remains): Remains => ({
      ...remains,
      isWhole: remains.isWhole && next === remains.first + remains.count,
    });
    for (const row of this.rows("journal")) {
      const bytes = row.pop() as Buffer;
      if (!isSound(row) || (row[0] as number) < next) continue;
      const head = readHead(row as HeadRow);
      if (open?.first !== head.first) {
        if (open) yield closed(open);
        open = { ...head, chunks: [], isWhole: true };
        next = head.first;
      }
      const isIntact = succeeds(() => checkedChunk(head, bytes));
      if (isIntact) open.chunks.push({ head, bytes });
      open.isWhole &&= isIntact && head.id === next;
      next = head.next;
    }
    if (open) yield closed(open);
  }

  /** Undefined if that is not known. Their index has them even if their own pages are gone. */
  private seriesOfLostRevisions(to: Store): Set<number> | undefined {
    const lost = new Set<number>();
    if (this.isSound("revisions")) return lost;
    const sql = "SELECT id, series FROM revisions INDEXED BY revisions_by_time";
    const isKnown = succeeds(() => {
      for (const [id, series] of this.db.iterateTuples<[number, number]>(sql))
        if (!to.db.value("SELECT 1 FROM revisions WHERE id = ?", id)) lost.add(series);
    });
    return isKnown ? lost : undefined;
  }

  /** Any of them may be damaged, and some may come twice. */
  private *rows(table: string): Generator<unknown[]> {
    const onward = `SELECT * FROM ${table} WHERE rowid >= ?`;
    if (!succeeds(() => this.db.value(`${onward} LIMIT 0`, 0))) {
      // Without numbers to go on from, a bad page is approached from both sides.
      for (const order of ["", "ORDER BY 1 DESC"]) if (yield* this.until(`SELECT * FROM ${table} ${order}`)) return;
      return;
    }
    for (let from: number | undefined = Number.MIN_SAFE_INTEGER; from !== undefined; ) {
      let reached = Math.max(from, 1);
      // Each such table starts with its number.
      const note = (row: unknown[]): void => {
        reached = Math.max(reached, Number(row[0]) + 1 || 0);
      };
      if (yield* this.until(onward, [from], note)) return;
      from = firstReadable(reached, (id) => succeeds(() => this.db.get(`${onward} LIMIT 1`, id)));
    }
  }

  /** The rows until an error. Returns whether there was none. */
  private *until(
    sql: string,
    parameters: unknown[] = [],
    note?: (row: unknown[]) => void,
  ): Generator<unknown[], boolean> {
    try {
      for (const row of this.db.iterateTuples<unknown[]>(sql, ...parameters)) {
        note?.(row);
        yield row;
      }
      return true;
    } catch {
      return false;
    }
  }
}

/** Damage makes SQLite fail in many ways, and a bad sector in yet others. */
export function succeeds(action: () => unknown): boolean {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}

/** The first number from `start` on at which reading works again. The steps grow slowly, so as not to pass a good page. */
function firstReadable(start: number, isReadable: (id: number) => boolean): number | undefined {
  let [bad, good] = [start, start + 1];
  for (let step = 1; !isReadable(good); step = Math.ceil(step * 1.1)) {
    [bad, good] = [good, good + step];
    if (good > 2 ** 48) return undefined;
  }
  while (good - bad > 1) {
    const middle = Math.floor((bad + good) / 2);
    if (isReadable(middle)) good = middle;
    else bad = middle;
  }
  return good;
}
