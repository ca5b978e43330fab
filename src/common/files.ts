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
import { createRequire } from "node:module";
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
  const draft = startDraft(path);
  try {
    await fill(draft);
    putInPlace(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Makes an empty file beside a path, and returns its name. */
export function startDraft(path: string): string {
  const target = realPath(path);
  const draft = join(dirname(target), `.${basename(target)}.messwertd-${process.pid}.partial`);
  try {
    removeAbandonedDrafts(dirname(target));
    closeSync(openSync(draft, "wx", PRIVATE_MODE));
  } catch (error) {
    throw Object.assign(error as Error, { path });
  }
  return draft;
}

export function putInPlace(draft: string, path: string): void {
  const target = realPath(path);
  if (existsSync(target)) chmodSync(draft, statSync(target).mode);
  syncToDisk(draft);
  renameSync(draft, target);
  syncToDisk(dirname(target));
}

/** As `replaceFile`. A small process outlives this one, and removes the draft however this one ends. */
export function replaceLargeFile(path: string, fill: (draft: string) => void | Promise<void>): Promise<void> {
  const { spawn }: typeof import("node:child_process") = createRequire(import.meta.url)("node:child_process");
  const script = 'trap "" HUP INT TERM; read line; [ "$line" ] || rm -f -- "$0" "$0-journal"';
  return replaceFile(path, async (draft) => {
    const janitor = spawn("/bin/sh", ["-c", script, draft], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
    // Without it, the next draft in this folder removes this one.
    for (const part of [janitor, janitor.stdin]) part.on("error", () => {});
    try {
      await fill(draft);
    } finally {
      janitor.stdin.end("done\n");
    }
  });
}

/** After a kill or a power cut, a draft can be left that is as large as the store. */
function removeAbandonedDrafts(folder: string): void {
  for (const name of readdirSync(folder)) {
    const pid = Number(/^\..*\.messwertd-(\d+)\.partial(-journal)?$/s.exec(name)?.[1]);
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
