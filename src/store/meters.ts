import type { MeterStretch } from "../mapping/meters.js";
import type { Database } from "./database.js";
import type { FormerMappings } from "./former-mappings.js";

/** Which meter the rows of each series came from, for the SQL views and the mirror. */
export class Meters {
  constructor(
    private readonly db: Database,
    private readonly former: FormerMappings,
  ) {}

  /** In the order and form of `meterStretches`. */
  of(malo: string): MeterStretch[] {
    const sql = `SELECT kind, obis, start AS "from", end AS "to", meter, expect_within_hours AS expectWithinHours
      FROM meters WHERE malo = ? ORDER BY kind, obis, start`;
    return this.db.all(sql, malo);
  }

  set(malo: string, stretches: MeterStretch[]): void {
    if (JSON.stringify(stretches) === JSON.stringify(this.of(malo))) return;
    this.former.keep(malo);
    this.db.run("DELETE FROM meters WHERE malo = ?", malo);
    const sql = "INSERT INTO meters VALUES (?, @kind, @obis, @from, @to, @meter, @expectWithinHours)";
    for (const stretch of stretches) this.db.run(sql, malo, stretch);
  }
}
