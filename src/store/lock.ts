import { closeSync, existsSync, mkdirSync, openSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { Failure, isBusy, messageOf } from "../common/errors.js";
import { giveToOwnerOf, PRIVATE_MODE, realPath } from "../common/files.js";
import { Database } from "./database.js";

export interface Lock {
  release(): void;
}

/** Claims the store for one daemon. */
export function lockStore(store: string): Lock {
  // The wait is for a `status` that is probing the lock just now.
  const lock = tryLock(store, "lock", 500);
  if (!lock) throw new Failure(`another messwertd is already running on ${store}; stop it first`);
  return lock;
}

/** Only one replay may change a store at a time. Undefined if another is at work. */
export function tryLockReplay(store: string): Lock | undefined {
  return tryLock(store, "replay-lock", 0);
}

/** Only one process may ask the REST API at a time, or two would spend the same requests. */
export function tryLockPull(store: string): Lock | undefined {
  return tryLock(store, "pull-lock", 0);
}

/** It is SQLite's lock on an empty file, so it ends with the process, even a killed one. */
function tryLock(store: string, suffix: string, timeout: number): Lock | undefined {
  const path = lockPath(store, suffix);
  let db: Database | undefined;
  try {
    mkdirSync(dirname(store), { recursive: true, mode: 0o750 });
    if (!existsSync(path)) {
      closeSync(openSync(path, "a", PRIVATE_MODE));
      giveToOwnerOf(realPath(store), path);
    }
    db = new Database(path, { timeout });
    db.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return { release: () => db?.close() };
  } catch (error) {
    db?.close();
    if (isBusy(error)) return undefined;
    throw new Failure(
      `the store ${store} cannot be locked (${messageOf(error)}); its folder must be writable for this user`,
    );
  }
}

function lockPath(store: string, suffix = "lock"): string {
  return `${realPath(store)}.${suffix}`;
}

/** A daemon whose lock file was removed still has the store open, and so may a reader. */
export function refuseIfOpen(store: string): void {
  // SQLite would delete the WAL of an empty file.
  if (!statSync(store, { throwIfNoEntry: false })?.size) return;
  const db = new Database(store, { timeout: 500 });
  try {
    db.exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE");
  } catch (error) {
    if (isBusy(error)) throw new Failure(`a process has ${store} open; stop the daemon, and whatever reads the store`);
  } finally {
    db.close();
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
