import type { SeriesName } from "../mapping/types.js";
import type { Database } from "./database.js";

export interface Series extends SeriesName {
  id: number;
}

/** A MaLo is stale as a whole, so its new series is too. */
const INSERT = `INSERT INTO series (malo, kind, obis, stale)
  VALUES (@malo, @kind, @obis, EXISTS (SELECT 1 FROM series WHERE malo = @malo AND stale))`;

export class SeriesTable {
  constructor(private readonly db: Database) {}

  /** Sorted by MaLo. Without `malos`, all. */
  list(malos?: readonly string[]): Series[] {
    type Row = [number, string, Series["kind"], string];
    const rows = malos
      ? [...new Set(malos)]
          .sort()
          .flatMap((malo) =>
            this.db.tuples<Row>("SELECT id, malo, kind, obis FROM series WHERE malo = ? ORDER BY kind, obis", malo),
          )
      : this.db.tuples<Row>("SELECT id, malo, kind, obis FROM series ORDER BY malo, kind, obis");
    return rows.map(([id, malo, kind, obis]) => ({ id, malo, kind, obis }));
  }

  ensure({ malo, kind, obis }: SeriesName): number {
    return (
      this.db.value<number>("SELECT id FROM series WHERE malo = ? AND kind = ? AND obis = ?", malo, kind, obis) ??
      Number(this.db.run(INSERT, { malo, kind, obis }).lastInsertRowid)
    );
  }

  /** Hides exactly these MaLos from the SQL views. */
  markStale(malos: readonly string[]): void {
    const isStale = "malo IN (SELECT value FROM json_each(@malos))";
    this.db.run(`UPDATE series SET stale = NOT stale WHERE stale != (${isStale})`, { malos: JSON.stringify(malos) });
  }

  markFresh(malo: string): void {
    this.db.run("UPDATE series SET stale = 0 WHERE malo = ? AND stale", malo);
  }
}
