import { statSync } from "node:fs";
import { codeOf, Failure, isDamage, messageOf } from "../common/errors.js";
import { Database } from "./database.js";
import { Meta } from "./meta.js";
import { APPLICATION_ID, FORMAT_VERSION } from "./schema.js";

const PATIENCE_MS = 10_000;

/** A store of this format or of an earlier one. */
export interface StoreFile {
  path: string;
  db: Database;
  version: number;
  meta: Meta;
}

export function openStoreFile(path: string, access: "read" | "write" | "salvage"): StoreFile {
  const size = attempt(path, () => statSync(path, { throwIfNoEntry: false }))?.size;
  if (size === undefined) throw new Failure(`there is no store at ${path} yet; messwertd run makes it`);
  // Before SQLite sees it, which would take it for a new database and delete its WAL.
  if (size === 0)
    throw new Failure(`${path} is empty, which a store never is; restore a backup, or remove the file to start anew`);
  const db = attempt(
    path,
    () => new Database(path, { readonly: access !== "write", fileMustExist: true, timeout: PATIENCE_MS }),
  );
  try {
    if (access === "salvage") db.ignoreSchemaErrors();
    const version = attempt(path, () => checkedVersion(path, db));
    return { path, db, version, meta: new Meta(db) };
  } catch (error) {
    db.close();
    throw error;
  }
}

/** Only reads, so a file that is refused stays as it was. */
function checkedVersion(path: string, db: Database): number {
  const version = db.value<number>("PRAGMA user_version") as number;
  if (db.value("PRAGMA application_id") !== APPLICATION_ID || version < 1) {
    throw new Failure(`${path} is another program's database, not a messwertd store; choose another file`);
  }
  if (version > FORMAT_VERSION) {
    throw new Failure(
      `${path} was written by a newer messwertd (format ${version}, this one reads ${FORMAT_VERSION}); upgrade messwertd`,
    );
  }
  return version;
}

export function attempt<T>(path: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    if (error instanceof Failure || isDamage(error)) throw error;
    if (codeOf(error) === "SQLITE_NOTADB")
      throw new Failure(
        `${path} is not a messwertd store, nor any SQLite database; choose another file, or restore a backup`,
      );
    const remedy = /EACCES|CANTOPEN|READONLY/.test(codeOf(error)) ? "; run the command as the user who owns it" : "";
    throw new Failure(`the store ${path} cannot be opened (${messageOf(error)})${remedy}`);
  }
}
