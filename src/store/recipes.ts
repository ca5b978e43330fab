import type { Seconds } from "../common/time.js";

import type { SeriesName } from "../mapping/types.js";
import type { Database } from "./database.js";

/** What a mapping has done so far. The times are infinite until it has made a row. */
export interface Use {
  /** Rows that it was the first to fill. */
  added: number;
  firstTime: Seconds;
  lastTime: Seconds;
  firstReceived: Seconds;
  lastReceived: Seconds;
  /** Bit n is set if a reading was refused for lying n minutes into its quarter hour. */
  offRasterMinutes: number;
  offRasterTime: Seconds;
}

export interface StoredRecipe extends SeriesName {
  series: number;
  recipe: string;
  bounds: string;
  use: Use;
}

type Maybe = number | null;
type UseRow = [number, Maybe, Maybe, Maybe, Maybe, number, Maybe, ...unknown[]];
type RecipeRow = [
  number,
  Maybe,
  Maybe,
  Maybe,
  Maybe,
  number,
  Maybe,
  number,
  string,
  SeriesName["kind"],
  string,
  string,
  string,
];

const USE_COLUMNS =
  "u.added, u.first_time, u.last_time, u.first_received, u.last_received, u.off_raster_minutes, u.off_raster_time";
const WITH_SERIES = `SELECT ${USE_COLUMNS}, s.id, s.malo, s.kind, s.obis, r.recipe, r.bounds
  FROM recipes r JOIN recipe_use u ON u.recipe = r.id JOIN series s ON s.id = r.series`;

/** The mappings that made the stored rows. */
export class Recipes {
  constructor(private readonly db: Database) {}

  /** Finds or adds a recipe. */
  open(series: number, recipe: string, bounds: string): { id: number; use: Use } {
    const sql = `SELECT ${USE_COLUMNS}, r.id FROM recipes r JOIN recipe_use u ON u.recipe = r.id WHERE r.series = ? AND r.recipe = ? AND r.bounds = ?`;
    const [row] = this.db.tuples<UseRow>(sql, series, recipe, bounds);
    if (row) return { id: row[7] as number, use: toUse(row) };
    const { lastInsertRowid } = this.db.run("INSERT INTO recipes VALUES (NULL, ?, ?, ?)", series, recipe, bounds);
    this.db.run("INSERT INTO recipe_use (recipe, added, off_raster_minutes) VALUES (?, 0, 0)", lastInsertRowid);
    return { id: Number(lastInsertRowid), use: unused() };
  }

  save(id: number, use: Use): void {
    const time = (value: Seconds): Maybe => (Number.isFinite(value) ? value : null);
    this.db.run(
      `UPDATE recipe_use SET added = ?, first_time = ?, last_time = ?, first_received = ?, last_received = ?,
        off_raster_minutes = ?, off_raster_time = ? WHERE recipe = ?`,
      use.added,
      time(use.firstTime),
      time(use.lastTime),
      time(use.firstReceived),
      time(use.lastReceived),
      use.offRasterMinutes,
      time(use.offRasterTime),
      id,
    );
  }

  /** Without `malos`, all. */
  list(malos?: readonly string[]): StoredRecipe[] {
    const rows = malos
      ? [...new Set(malos)].flatMap((malo) => this.db.tuples<RecipeRow>(`${WITH_SERIES} WHERE s.malo = ?`, malo))
      : this.db.tuples<RecipeRow>(WITH_SERIES);
    return rows.map((row) => ({
      use: toUse(row),
      series: row[7],
      malo: row[8],
      kind: row[9],
      obis: row[10],
      recipe: row[11],
      bounds: row[12],
    }));
  }

  removeAll(series: number): void {
    this.db.run("DELETE FROM recipe_use WHERE recipe IN (SELECT id FROM recipes WHERE series = ?)", series);
    this.db.run("DELETE FROM recipes WHERE series = ?", series);
  }
}

function unused(): Use {
  return toUse([0, null, null, null, null, 0, null]);
}

function toUse(row: UseRow): Use {
  return {
    added: row[0],
    firstTime: row[1] ?? Number.POSITIVE_INFINITY,
    lastTime: row[2] ?? Number.NEGATIVE_INFINITY,
    firstReceived: row[3] ?? Number.POSITIVE_INFINITY,
    lastReceived: row[4] ?? Number.NEGATIVE_INFINITY,
    offRasterMinutes: row[5],
    offRasterTime: row[6] ?? Number.NEGATIVE_INFINITY,
  };
}
