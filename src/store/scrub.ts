import { closeSync, fstatSync, fsyncSync, openSync, readSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Failure, isBusy } from "../common/errors.js";
import { Store } from "./store.js";

/*
 * `secure_delete` zeroes what SQLite frees. But when SQLite moves rows between pages, it can leave copies in a page's
 * unused middle, between the pointers and the cells (https://www.sqlite.org/fileformat2.html#b_tree_pages). Only VACUUM
 * would remove those, and that holds the write lock for as long as it takes to copy the store. So they are zeroed in the
 * file, where no one ever reads them.
 */

const PAGES_AT_ONCE = 2048;
const HEADER_BYTES: Record<number, number> = { 2: 12, 5: 12, 10: 8, 13: 8 };
/** Any other page starts with a page number, which from here on could pass for one of those types. */
const MOST_PAGES = 2 ** 25;
const LOCK_PATIENCE_MS = 20;
const READER_PATIENCE_MS = 60_000;

/** Leaves nothing in a store's files that was deleted. This process must have no other connection to it. */
export async function scrub(path: string): Promise<void> {
  const [store, checkpointer] = [Store.open(path, "write"), Store.open(path, "write")];
  const file = openSync(path, "r+");
  try {
    store.setLockPatience(LOCK_PATIENCE_MS);
    const pageBytes = store.db.value<number>("PRAGMA page_size") as number;
    const pages = Buffer.alloc(PAGES_AT_ONCE * pageBytes);
    // Twice, as a daemon can swap a page that is still to come with one that is done.
    for (const _ of [1, 2]) {
      await patiently(() => store.emptyWal());
      if (fstatSync(file).size >= MOST_PAGES * pageBytes || store.db.value("PRAGMA auto_vacuum") !== 0)
        throw new Failure(`${path} is too large to be scrubbed, or has auto_vacuum; back it up and restore that`);
      // The first page has only the schema.
      for (let start = pageBytes; start < fstatSync(file).size; start += pages.length) {
        const find = (): Stretch[] =>
          leftovers(pages.subarray(0, readSync(file, pages, 0, pages.length, start)), pageBytes);
        if (find().length === 0) continue;
        await patiently(() =>
          whileFileIsStill(store, checkpointer, () => {
            for (const [from, to] of find()) writeSync(file, Buffer.alloc(to - from), 0, to - from, start + from);
          }),
        );
        await sleep(LOCK_PATIENCE_MS);
      }
    }
    fsyncSync(file);
    await patiently(() => store.emptyWal());
  } finally {
    for (const one of [store, checkpointer]) one.close();
    // Last, as closing any descriptor of a file drops all of this process' locks on it.
    closeSync(file);
  }
}

type Stretch = [from: number, to: number];

/** The unused middles that are not all zeros. */
function leftovers(pages: Buffer, pageBytes: number): Stretch[] {
  const [found, zeros]: [Stretch[], Buffer] = [[], Buffer.alloc(pageBytes)];
  for (let at = 0; at + pageBytes <= pages.length; at += pageBytes) {
    const header = HEADER_BYTES[pages[at] as number];
    if (!header) continue;
    const [from, to] = [header + 2 * pages.readUInt16BE(at + 3), pages.readUInt16BE(at + 5)];
    if (from >= to || to > pageBytes || zeros.compare(pages, at + from, at + to, from, to) === 0) continue;
    // A damaged header must not cost a cell.
    let lowestCell = pageBytes;
    for (let pointer = header; pointer < from; pointer += 2)
      lowestCell = Math.min(lowestCell, pages.readUInt16BE(at + pointer));
    if (lowestCell >= to) found.push([at + from, at + to]);
  }
  return found;
}

/** With the write lock held and the whole WAL in the file, no one else writes to that. False if it is not so. */
function whileFileIsStill(store: Store, checkpointer: Store, work: () => void): boolean {
  const checkpoint = (): boolean => {
    const state = checkpointer.db.get<Record<"busy" | "log" | "checkpointed", number>>(
      "PRAGMA wal_checkpoint(PASSIVE)",
    );
    return state?.busy === 0 && state.log === state.checkpointed;
  };
  // First without the lock, so that little is left to do under it.
  checkpoint();
  return store.write(() => {
    if (!checkpoint()) return false;
    work();
    // A commit makes the others drop the pages that they have cached, and might write back.
    store.meta.add("scrubs", 1);
    return true;
  });
}

async function patiently(attempt: () => boolean): Promise<void> {
  for (const deadline = Date.now() + READER_PATIENCE_MS; Date.now() < deadline; await sleep(5 * LOCK_PATIENCE_MS)) {
    try {
      if (attempt()) return;
    } catch (error) {
      if (!isBusy(error)) throw error;
    }
  }
  throw new Failure(
    "the values are erased, but a reader keeps their bytes in the store's files; end it, and run this again",
  );
}
