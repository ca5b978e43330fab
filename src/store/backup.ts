import { closeSync, existsSync, openSync, rmSync, statSync } from "node:fs";
import { type Damage, describeError, Failure } from "../common/errors.js";
import { PRIVATE_MODE, realPath, replaceLargeFile } from "../common/files.js";
import type { Millis } from "../common/time.js";
import { Database } from "./database.js";
import { openStoreFile, type StoreFile } from "./file.js";
import { requireSchema, requireStructure } from "./integrity.js";
import { type Loss, Meta } from "./meta.js";
import { replaceStore } from "./replace.js";
import { FORMAT_VERSION } from "./schema.js";
import { Store } from "./store.js";
import { findDamage } from "./verify.js";

/** Writes a verified copy of one instant. It replaces an earlier backup, and nothing else. */
export async function backUp(storePath: string, file: string, now: Millis): Promise<void> {
  const existing = statSync(file, { throwIfNoEntry: false });
  if (existing && !(existing.isFile() && (existing.size === 0 || isBackup(file)))) {
    throw new Failure(`${file} exists and is not a messwertd backup; choose another name`);
  }
  await replaceLargeFile(file, (draft) => copyVerified(storePath, draft, (meta) => markAsBackup(meta, now)));
}

/** Tells the store when its last good backup was made. */
export function noteBackup(storePath: string, now: Millis): void {
  const { db, meta } = openStoreFile(storePath, "write");
  try {
    if (!meta.get("backup")) meta.set("last_backup", now);
  } finally {
    db.close();
  }
}

/** For a daemon that has lost its files, so it is not verified before `restore` takes it. */
export function copyAsBackup(db: Database, file: string, now: Millis): void {
  closeSync(openSync(file, "wx", PRIVATE_MODE));
  try {
    copy(db, file, (meta) => markAsBackup(meta, now));
  } catch (error) {
    rmSync(file);
    throw error;
  }
}

/** What is damaged in a store or a backup. An earlier format has no checksums, so only its pages can be checked. */
export function verify(path: string): Damage[] {
  return using(path, (file) => {
    if (file.version < FORMAT_VERSION) {
      requireStructure(file.db);
      return [];
    }
    const store = Store.on(file, "read");
    store.holdSnapshot();
    return findDamage(store);
  });
}

interface Restored {
  /** Whatever was sent from this time on may be missing. */
  completeUntil: Millis;
  /** Where the store that was in the way has gone. */
  setAside: string | undefined;
  isOlder: boolean;
}

/** Makes a backup the store. A store that is already there is set aside, never deleted. */
export async function restore(storePath: string, file: string, now: Millis): Promise<Restored> {
  if (!existsSync(file)) throw new Failure(`there is no file ${file}`);
  const { completeUntil, isOlder } = using(file, ({ meta, version }) => {
    const madeAt = meta.get("backup")?.madeAt;
    if (madeAt === undefined) throw new Failure(`${file} is a store in use, not a copy made by messwertd backup`);
    return {
      completeUntil: Math.min(madeAt, meta.get("broker_session")?.caughtUpAt ?? madeAt),
      isOlder: version < FORMAT_VERSION,
    };
  });
  const setAside = await replaceStore(storePath, now, realPath(file) === realPath(storePath), (draft) =>
    copyVerified(file, draft, (meta) => {
      meta.set("last_backup", meta.get("backup")?.madeAt ?? now);
      meta.remove("backup");
      // The listener was open when the backup was made, which is no sign of a crash.
      meta.remove("listening_since");
      meta.set("restored_earlier", timesLostToRestores(meta));
      meta.set("restored", { from: completeUntil, to: now });
    }),
  );
  return { completeUntil, setAside, isOlder };
}

/** The times of which the store no longer knows what it held. */
export function timesLostToRestores(meta: Meta): Loss[] {
  return [...(meta.get("restored_earlier") ?? []), meta.get("restored") ?? []].flat();
}

function markAsBackup(meta: Meta, now: Millis): void {
  meta.set("backup", meta.get("backup") ?? { madeAt: now });
}

function copyVerified(source: string, draft: string, amend: (meta: Meta) => void): void {
  try {
    using(source, ({ db, version }) => {
      // A copy has new pages and respelled definitions, so it would not show all damage to the old ones.
      if (version === FORMAT_VERSION) requireSchema(db);
      requireStructure(db);
      copy(db, draft, amend);
    });
    const [damage] = verify(draft);
    if (damage) throw damage;
  } catch (error) {
    if (error instanceof Failure) throw error;
    throw new Failure(`no sound copy of ${source} could be made, and nothing was replaced: ${describeError(error)}`);
  }
}

function copy(db: Database, draft: string, amend: (meta: Meta) => void): void {
  db.run("VACUUM INTO ?", draft);
  const copied = new Database(draft, { fileMustExist: true });
  try {
    amend(new Meta(copied));
  } finally {
    copied.close();
  }
}

export function isBackup(file: string): boolean {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return false;
  try {
    return using(file, ({ meta }) => meta.get("backup") !== undefined);
  } catch {
    return false;
  }
}

/** A backup keeps its format, so this works on any: `meta` is the same in all. */
function using<T>(path: string, work: (file: StoreFile) => T): T {
  const file = openStoreFile(path, "read");
  try {
    return work(file);
  } finally {
    file.db.close();
  }
}
