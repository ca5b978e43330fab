import type { Millis } from "../common/time.js";
import { FORGOTTEN } from "./series.js";
import type { Store } from "./store.js";

// The SQL of `rebuild` and `erase` that belongs to no one table.

/** The newest sequence number that anything but the journal refers to. */
export function newestReferenced({ db }: Store): number {
  const sql = `SELECT max(coalesce((SELECT max(last) FROM commits), 0), coalesce((SELECT max(switched_at) FROM editions), 0),
    coalesce((SELECT max(change_sequence) FROM blocks), 0))`;
  return db.value<number>(sql) as number;
}

/** Lets the changes of each replay whose edition was lost take effect anew. */
export function replaceLostEditions(store: Store, now: Millis): void {
  const sql = `WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids
      WHERE id < max((SELECT max(edition) FROM series), coalesce((SELECT max(id) FROM editions), 0)))
    INSERT OR IGNORE INTO editions SELECT id, 0, ? FROM ids`;
  store.db.run(sql, store.journal.markReplay(now));
}

export function recount({ db, meta }: Store): void {
  meta.set("rows", db.value("SELECT total(count) FROM blocks JOIN series USING (edition)") as number);
  meta.set("channels", db.value("SELECT coalesce(max(id), 0) FROM channels") as number);
}

/** Removes the name of a MaLo that has neither mappings nor values. */
export function forgetMalo({ db, mappings }: Store, malo: string): void {
  db.run(`UPDATE series SET malo = '${FORGOTTEN}' || id WHERE malo = ?`, malo);
  for (const table of ["meters", "former_mappings"]) db.run(`DELETE FROM ${table} WHERE malo = ?`, malo);
  mappings.remove(malo);
}

/** Removes the settings of feeds that no mapping has, or ever had. They can name a device. */
export function forgetUnusedFeeds({ db }: Store): void {
  db.run(`DELETE FROM feeds WHERE id NOT IN (SELECT one.value ->> 0
    FROM (SELECT list FROM mappings UNION ALL SELECT list FROM former_mappings), json_each(list) one)`);
}
