import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { Failure, messageOf } from "../common/errors.js";
import { PRIVATE_MODE, realPath } from "../common/files.js";
import { Database, isBusy } from "./database.js";

function lockPath(store: string): string {
  return `${realPath(store)}.lock`;
}

/** Claims the store for one daemon. It is SQLite's lock on an empty file, so it ends with the process, even a killed one. */
export function lockStore(store: string): { release(): void } {
  try {
    mkdirSync(dirname(store), { recursive: true, mode: 0o750 });
    if (!existsSync(lockPath(store))) closeSync(openSync(lockPath(store), "a", PRIVATE_MODE));
    // The wait is for a `status` that is probing the lock just now.
    const db = new Database(lockPath(store), { timeout: 500 });
    db.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return { release: () => db.close() };
  } catch (error) {
    if (isBusy(error)) throw new Failure(`another messwertd is already running on ${store}; stop it first`);
    throw new Failure(
      `the store ${store} cannot be locked (${messageOf(error)}); its folder must be writable for this user`,
    );
  }
}

export function isDaemonRunning(store: string): boolean {
  if (!existsSync(lockPath(store))) return false;
  const db = new Database(lockPath(store), { readonly: true, timeout: 0 });
  try {
    db.exec("PRAGMA user_version");
    return false;
  } catch (error) {
    if (isBusy(error)) return true;
    throw error;
  } finally {
    db.close();
  }
}
