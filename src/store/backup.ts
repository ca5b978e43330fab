import { existsSync, renameSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { Failure, messageOf } from "../common/errors.js";
import { giveToOwnerOf, realPath, replaceFile } from "../common/files.js";
import { formatInstant, type Millis, toSeconds } from "../common/time.js";
import { Database } from "./database.js";
import { openStoreFile, type StoreFile } from "./file.js";
import { lockStore } from "./lock.js";
import { Meta } from "./meta.js";
import { FORMAT_VERSION } from "./schema.js";

/** Writes a verified copy of one instant. It replaces an earlier backup, and nothing else. */
export async function backUp(storePath: string, file: string, now: Millis): Promise<void> {
  const existing = statSync(file, { throwIfNoEntry: false });
  if (existing && !(existing.isFile() && (existing.size === 0 || isBackup(file)))) {
    throw new Failure(`${file} exists and is not a messwertd backup; choose another name`);
  }
  await replaceFile(file, (draft) =>
    copyVerified(storePath, draft, (meta) => meta.set("backup", meta.get("backup") ?? { madeAt: now })),
  );
}

export interface Restored {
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
  const lock = lockStore(storePath);
  const target = realPath(storePath);
  const isInTheWay = existsSync(target) && realPath(file) !== target;
  const setAside = isInTheWay ? `${target}.replaced-${formatInstant(toSeconds(now)).replace(/[-:]/g, "")}` : undefined;
  try {
    if (setAside && existsSync(setAside)) throw new Failure(`${setAside} exists already; try again in a second`);
    await replaceFile(target, (draft) => {
      copyVerified(file, draft, (meta) => {
        meta.remove("backup");
        meta.set("restored", { from: completeUntil, to: now });
      });
      // A WAL left beside the restored file would be read as part of it.
      for (const suffix of setAside ? ["", "-wal", "-shm"] : ["-wal", "-shm"]) {
        if (existsSync(target + suffix)) renameSync(target + suffix, (setAside ?? `${target}.orphan`) + suffix);
      }
    });
    for (const path of [target, `${target}.lock`]) giveToOwnerOf(setAside ?? dirname(target), path);
  } finally {
    lock.release();
  }
  return { completeUntil, setAside, isOlder };
}

function copyVerified(source: string, draft: string, amend: (meta: Meta) => void): void {
  try {
    using(source, ({ db }) => db.run("VACUUM INTO ?", draft));
    const copy = new Database(draft, { fileMustExist: true });
    try {
      amend(new Meta(copy));
      const verdict = copy.value<string>("PRAGMA integrity_check");
      if (verdict !== "ok") throw new Error(verdict);
    } finally {
      copy.close();
    }
  } catch (error) {
    throw error instanceof Failure
      ? error
      : new Failure(`no sound copy of ${source} could be made (${messageOf(error)}); nothing was replaced`);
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
