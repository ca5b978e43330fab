import { Failure, messageOf } from "../common/errors.js";
import type { Config } from "../config/types.js";
import { adoptConfig } from "../replay/adopt.js";
import { catchUp } from "../replay/catch-up.js";
import type { Database } from "../store/database.js";
import type { StoreFile } from "../store/file.js";
import { FORMAT_VERSION } from "../store/schema.js";
import { Store } from "../store/store.js";
import { FORMAT_1, type OldTables, type OnProgress } from "./format-1.js";

interface Converter {
  /** Fills an empty store of today's format. */
  convert(old: OldTables, store: Store, config: Config, onProgress: OnProgress): void;
  /** What the format had. Whatever else is in the file is the user's, and stays. */
  tables: string[];
  views: string[];
}

/** One for each earlier format. */
const CONVERTERS: Record<number, Converter> = { 1: FORMAT_1 };
const PREFIX = "old_";

/** Converts a store where it is, in one transaction: a kill at any point leaves it as it was. The daemon must not run. */
export function upgradeInPlace(file: StoreFile, config: Config, onProgress: OnProgress): Store {
  const { db, path, version } = file;
  const converter = CONVERTERS[version] as Converter;
  try {
    return Store.on(file, "write", (store, setUp) => {
      setAside(db, converter);
      setUp();
      converter.convert({ db, prefix: PREFIX }, store, config, onProgress);
      for (const table of converter.tables) db.exec(`DROP TABLE ${PREFIX}${table}`);
    });
  } catch (error) {
    const room = "converting needs free space of twice its size";
    throw new Failure(
      `${path} could not be converted to format ${FORMAT_VERSION}, and is unchanged (${messageOf(error)}); ${room}`,
    );
  }
}

/** For a command that only reads: a temporary copy, as the daemon would leave the store after its first start. */
export async function upgradedCopy(file: StoreFile, config: Config): Promise<Store> {
  const { db, path, version } = file;
  const copy = Store.scratch(path);
  copy.write(() => {
    db.read(() => (CONVERTERS[version] as Converter).convert({ db, prefix: "" }, copy, config, () => {}));
    copy.meta.set("original_head", copy.journal.head());
    adoptConfig(copy, config.feeds);
  });
  db.close();
  await catchUp(copy, config.feeds, { now: Date.now, onProgress: () => {} });
  return copy;
}

/** Frees the names that the new schema needs. */
function setAside(db: Database, { tables, views }: Converter): void {
  // Without this, SQLite would check a user's own views, and point them at the renamed tables.
  db.exec("PRAGMA legacy_alter_table = ON");
  for (const view of views) db.exec(`DROP VIEW ${view}`);
  for (const table of tables) {
    const sql = "SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND tbl_name = ? AND sql IS NOT NULL";
    const indexes = db.all<{ name: string; sql: string }>(sql, table);
    db.exec(`ALTER TABLE ${table} RENAME TO ${PREFIX}${table}`);
    for (const index of indexes) {
      db.exec(`DROP INDEX "${index.name}"`);
      const [start, columns] = /^CREATE (?:UNIQUE )?INDEX \w+ ON \w+ (\(.*\))$/.exec(index.sql) ?? [];
      if (start) db.exec(`CREATE INDEX ${PREFIX}${index.name} ON ${PREFIX}${table} ${columns}`);
    }
  }
  db.exec("PRAGMA legacy_alter_table = OFF");
}
