import { readFileSync, writeFileSync } from "node:fs";
import { codeOf, Failure, messageOf } from "../common/errors.js";
import type { Selection } from "../reports/selection.js";
import type { Store } from "../store/store.js";

export interface Cursor {
  store: string;
  sequence: number;
  /** When that message arrived. After a restore, the same number is given to another message. */
  received_at: number | null;
  filters: { kind: string | null; obis: string | null; malo: string[] | null };
}

const START_OVER = "to start over with a full export, delete the file";

export function cursorAt(store: Store, sequence: number, { kind, obis, malos }: Selection): Cursor {
  return {
    store: store.meta.get("store_id") as string,
    sequence,
    received_at: sequence > 0 ? store.journal.message(sequence).receivedAt : null,
    filters: { kind: kind ?? null, obis: obis ?? null, malo: malos ?? null },
  };
}

/** The sequence number up to which the file's owner has everything; 0 if there is no file yet. */
export function readCursor(file: string, store: Store, selection: Selection): number {
  let saved: Cursor;
  try {
    saved = JSON.parse(readFileSync(file, "utf8"));
  } catch (error) {
    if (codeOf(error) === "ENOENT") return 0;
    throw new Failure(
      `the cursor file ${file} cannot be read (${error instanceof SyntaxError ? "it is not JSON" : messageOf(error)}); ${START_OVER}`,
    );
  }
  if (!Number.isSafeInteger(saved?.sequence) || saved.sequence < 0)
    throw new Failure(`${file} is not a cursor file; name another file`);
  const expected = cursorAt(store, Math.min(saved.sequence, store.journal.head()), selection);
  if (saved.store !== expected.store)
    throw new Failure(`the cursor in ${file} was made by another store; ${START_OVER}`);
  if (JSON.stringify(saved.filters) !== JSON.stringify(expected.filters)) {
    throw new Failure(
      `the cursor in ${file} was made with other filters (${JSON.stringify(saved.filters)}); use one cursor file for each set of filters`,
    );
  }
  if (saved.sequence !== expected.sequence || saved.received_at !== expected.received_at) {
    throw new Failure(
      `the cursor in ${file} was made after the backup that this store was restored from; ${START_OVER}`,
    );
  }
  return saved.sequence;
}

export function writeCursor(file: string, cursor: Cursor): void {
  writeFileSync(file, `${JSON.stringify(cursor)}\n`);
}
