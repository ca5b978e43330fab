import { Damage } from "../common/errors.js";
import type { Database } from "./database.js";
import { SCHEMA } from "./schema.js";

const STATEMENTS = SCHEMA.replace(/^--.*\n/gm, "")
  .split(";\n")
  .map((statement) => statement.trim())
  .filter(Boolean);

export const TABLES = STATEMENTS.flatMap((statement) => /^CREATE TABLE (\w+)/.exec(statement)?.[1] ?? []);

/** A damaged view would still give rows. What a user has added does not matter. */
export function requireSchema(db: Database): void {
  const stored = new Set(db.values<string>("SELECT sql FROM sqlite_schema"));
  const changed = STATEMENTS.find((statement) => !stored.has(statement));
  if (changed) throw new Damage(`the definition of ${/(?:TABLE|INDEX|VIEW) (\w+)/.exec(changed)?.[1]}`);
}

/** SQLite's own check: the pages fit together, and each index has just the rows of its table. Without a table, of all. */
export function requireStructure(db: Database, table?: string): void {
  const verdict = db.value<string>(`PRAGMA integrity_check(${table ?? 1})`) as string;
  if (verdict === "ok") return;
  const finding = verdict.split("\n").find((line) => !line.startsWith("***"));
  throw new Damage(`${table ? `the table ${table}` : "its pages"} (${finding})`);
}

const CHECKED_COLUMNS = new Map(
  STATEMENTS.map((statement) => [
    /^CREATE TABLE (\w+)/.exec(statement)?.[1],
    /checksum_of\((.*?)\)/.exec(statement)?.[1],
  ]),
);

/** Inserts a row that `SELECT *` gave in another store. SQLite works out its checksum anew. False if it does not fit. */
export function copyRow(db: Database, table: string, row: unknown[]): boolean {
  const columns = CHECKED_COLUMNS.get(table) ? row.slice(0, -1) : row;
  return db.run(`INSERT OR IGNORE INTO ${table} VALUES (${columns.map(() => "?")})`, ...columns).changes > 0;
}

/** Checks a whole table: every row's checksum, and its structure unless that is known to be sound. */
export function requireSound(db: Database, table: string, hasSoundPages = false): void {
  if (!hasSoundPages) requireStructure(db, table);
  const columns = CHECKED_COLUMNS.get(table);
  if (columns && db.value(`SELECT 1 FROM ${table} WHERE checksum IS NOT checksum_of(${columns})`))
    throw new Damage(`a row of the table ${table}`);
}

/** What every reader starts from. A row's checksum cannot tell that a lookup has missed it. */
export function requireLookups(db: Database): void {
  requireSchema(db);
  for (const table of ["meta", "series"]) requireStructure(db, table);
}
