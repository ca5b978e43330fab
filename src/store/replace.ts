import { existsSync, renameSync } from "node:fs";
import { dirname } from "node:path";
import { Failure } from "../common/errors.js";
import { giveToOwnerOf, realPath, replaceLargeFile } from "../common/files.js";
import { formatInstant, type Millis, type Seconds, toSeconds } from "../common/time.js";
import { lockStore, refuseIfOpen, tryLockReplay } from "./lock.js";

/**
 * Lets `fill` make a new store, and puts that in place. One that is there is set aside, never deleted, unless the new one
 * is a mere copy of it. Returns where it has gone.
 */
export async function replaceStore(
  path: string,
  now: Millis,
  isCopy: boolean,
  fill: (draft: string) => void | Promise<void>,
): Promise<string | undefined> {
  const [lock, replayLock] = [lockStore(path), tryLockReplay(path)];
  const target = realPath(path);
  const setAside = existsSync(target) && !isCopy ? freeName(target, toSeconds(now)) : undefined;
  try {
    if (!replayLock) throw new Failure(`a replay or an erasure is changing ${path}; wait for it to end`);
    refuseIfOpen(target);
    await replaceLargeFile(target, async (draft) => {
      await fill(draft);
      // A WAL left beside the new file would be read as part of it.
      for (const suffix of setAside ? ["", "-wal", "-shm"] : ["-wal", "-shm"]) {
        if (existsSync(target + suffix)) renameSync(target + suffix, (setAside ?? `${target}.orphan`) + suffix);
      }
    });
    for (const file of [target, `${target}.lock`, `${target}.replay-lock`])
      giveToOwnerOf(setAside ?? dirname(target), file);
  } finally {
    replayLock?.release();
    lock.release();
  }
  return setAside;
}

function freeName(target: string, time: Seconds): string {
  const name = `${target}.replaced-${formatInstant(time).replace(/[-:]/g, "")}`;
  return existsSync(name) ? freeName(target, time + 1) : name;
}
