import {
  chmodSync,
  chownSync,
  closeSync,
  existsSync,
  fsyncSync,
  openSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { codeOf } from "./errors.js";

/** Load curves are personal data, so nothing that holds them is readable by everyone. */
export const PRIVATE_MODE = 0o640;

function syncToDisk(path: string): void {
  const descriptor = openSync(path, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** The file behind a path that may be a link, or may not exist yet. */
export function realPath(path: string): string {
  return existsSync(path) ? realpathSync(path) : path;
}

/** For each path, when its file last changed. */
export function changeTimes(paths: string[]): Record<string, number> {
  return Object.fromEntries(paths.map((path) => [path, existsSync(path) ? statSync(path).ctimeMs : 0]));
}

export function haveChanged(times: Record<string, number>): boolean {
  return Object.entries(changeTimes(Object.keys(times))).some(([path, time]) => time !== times[path]);
}

/** What root makes beside the store must still belong to the service's user. */
export function giveToOwnerOf(model: string, path: string): void {
  const owner = statSync(model, { throwIfNoEntry: false });
  if (owner && process.getuid?.() === 0) chownSync(path, owner.uid, owner.gid);
}

/** Lets `fill` write an empty file beside `path`, which replaces `path` only once it is complete and on disk. */
export async function replaceFile(path: string, fill: (draft: string) => void | Promise<void>): Promise<void> {
  const target = realPath(path);
  const draft = join(dirname(target), `.${basename(target)}.messwertd-${process.pid}.partial`);
  try {
    removeAbandonedDrafts(dirname(target));
    closeSync(openSync(draft, "wx", PRIVATE_MODE));
  } catch (error) {
    throw Object.assign(error as Error, { path });
  }
  try {
    await fill(draft);
    if (existsSync(target)) chmodSync(draft, statSync(target).mode);
    syncToDisk(draft);
    renameSync(draft, target);
    syncToDisk(dirname(target));
  } finally {
    rmSync(draft, { force: true });
  }
}

/** A killed export or backup cannot tidy up, and its draft may be as large as the store. */
function removeAbandonedDrafts(folder: string): void {
  for (const name of readdirSync(folder)) {
    const pid = Number(/^\..*\.messwertd-(\d+)\.partial$/s.exec(name)?.[1]);
    if (pid === process.pid || (pid > 0 && !isAlive(pid))) rmSync(join(folder, name), { force: true });
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== "ESRCH";
  }
}
