import { statSync } from "node:fs";
import { codeOf, Failure, messageOf } from "../common/errors.js";
import { Database } from "./database.js";
import { Meta } from "./meta.js";
import { APPLICATION_ID, FORMAT_VERSION } from "./schema.js";

const PATIENCE_MS = 10_000;

/** A store of this format or of an earlier one. */
export interface StoreFile {
  path: string;
  db: Database;
  /** 0 for an empty file. */
  version: number;
  meta: Meta;
}

export function openStoreFile(path: string, access: "read" | "write"): StoreFile {
  if (!attempt(path, () => statSync(path, { throwIfNoEntry: false })))
    throw new Failure(`there is no store at ${path} yet; messwertd run makes it`);
  const db = attempt(
    path,
    () => new Database(path, { readonly: access === "read", fileMustExist: true, timeout: PATIENCE_MS }),
  );
  try {
    const version = attempt(path, () => checkedVersion(path, db));
    if (version === 0 && access === "read") throw new Failure(`${path} is empty; messwertd run makes it a store`);
    return { path, db, version, meta: new Meta(db) };
  } catch (error) {
    db.close();
    throw error;
  }
}

/** Only reads, so a file that is refused stays as it was. */
function checkedVersion(path: string, db: Database): number {
  const version = db.value<number>("PRAGMA user_version") as number;
  const application = db.value<number>("PRAGMA application_id");
  const isEmpty = version === 0 && application === 0 && db.value("SELECT count(*) FROM sqlite_schema") === 0;
  if (!isEmpty && application !== APPLICATION_ID) {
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
    if (error instanceof Failure) throw error;
    if (codeOf(error) === "SQLITE_NOTADB")
      throw new Failure(`${path} is not a messwertd store, nor any SQLite database; choose another file`);
    const remedy = /EACCES|CANTOPEN|READONLY/.test(codeOf(error)) ? "; run the command as the user who owns it" : "";
    throw new Failure(`the store ${path} cannot be opened (${messageOf(error)})${remedy}`);
  }
}
