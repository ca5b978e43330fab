import { Calendar } from "../common/calendar.js";
import { DAY } from "../common/time.js";
import type { Database } from "./database.js";
import type { Meta } from "./meta.js";

/** No earlier stamp is taken. */
const FIRST_YEAR = 2000;
const YEARS_AHEAD = 15;

/** SQLite knows no time zones, so the views' `local_date` needs the offsets in a table. Call it in a write transaction. */
export function followTimezone(db: Database, meta: Meta, zone: string): void {
  const lastYear = new Date().getUTCFullYear() + YEARS_AHEAD;
  const known = meta.get("offsets");
  if (known?.zone === zone && known.lastYear >= lastYear) return;
  const span = { from: Date.UTC(FIRST_YEAR, 0) / 1000 - DAY, to: Date.UTC(lastYear + 1, 0) / 1000 };
  db.run("DELETE FROM offsets");
  for (const [since, seconds] of Calendar.of(zone).offsetChanges(span))
    db.run("INSERT INTO offsets VALUES (?, ?)", since, seconds);
  meta.set("offsets", { zone, lastYear });
}
