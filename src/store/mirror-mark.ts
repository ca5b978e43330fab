import { readFileSync, writeFileSync } from "node:fs";
import { giveToOwnerOf, realPath, replaceFile } from "../common/files.js";
import type { Millis } from "../common/time.js";
import type { Committed } from "./commits.js";
import type { Store } from "./store.js";

// The mirror leaves a note beside the store, so that the daemon can tell its lag without asking the database, and
// also when the mirror is not running. Its position is in the database.

const pathOf = (store: string): string => `${realPath(store)}.mirror`;

/** Notes that the database has everything up to this commit. */
export async function markMirrored(store: string, commit: Committed): Promise<void> {
  if (readMark(store) === JSON.stringify(commit)) return;
  await replaceFile(pathOf(store), (draft) => {
    writeFileSync(draft, JSON.stringify(commit));
    giveToOwnerOf(realPath(store), draft);
  });
}

/** For how many seconds the oldest commit that is not mirrored has waited; 0 if there is none. */
export function mirrorLag({ path, commits }: Store, now: Millis): number {
  const mark = readMark(path);
  const sequence = Number(/\d+/.exec(mark) ?? 0);
  const isOurs = JSON.stringify(commits.of(sequence)) === mark;
  return Math.max(0, now - (commits.of(isOurs ? sequence + 1 : 1)?.at ?? now)) / 1000;
}

function readMark(store: string): string {
  try {
    return readFileSync(pathOf(store), "utf8");
  } catch {
    // Then nothing is known to be mirrored, which the lag shows.
    return "";
  }
}
