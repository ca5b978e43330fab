import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { codeOf, Failure } from "../common/errors.js";
import { replaceFile } from "../common/files.js";
import { contains, type Millis } from "../common/time.js";
import { matcher } from "../reports/selection.js";
import { messageAt } from "../store/journal.js";
import type { Store } from "../store/store.js";
import type { Since } from "./changes.js";
import type { ExportSelection } from "./portions.js";

interface Cursor {
  store: string;
  sequence: number;
  /** When that message arrived. After a restore, the same number is given to another message. */
  received_at: number | null;
  /** The MaLo of each series that the export covers, by its id: after an erasure, the store no longer knows. */
  series?: Record<number, string>;
  filters: { kind: string | null; obis: string | null; malo: string[] | null };
}

const START_OVER = "to start over with a full export, delete the file";

const markOf = (file: string): string => `${file}.started`;

export function hasCursor(file: string | undefined): boolean {
  return file !== undefined && [file, markOf(file)].some(existsSync);
}

/**
 * Hands `deliver` what the file's owner lacks, and moves the cursor once that has been delivered. With no file yet it is
 * a plain export; a mark beside the file then remembers the attempt, whose lines may get out even if it is killed.
 */
export async function followCursor(
  file: string,
  store: Store,
  selection: ExportSelection,
  deliver: (since: Since | undefined) => Promise<void>,
): Promise<void> {
  const mark = markOf(file);
  const known = store.series.list(selection.malos).filter(matcher(selection));
  const head = {
    ...cursorAt(store, store.meta.get("original_head") ?? store.journal.head(), selection),
    series: Object.fromEntries(known.map(({ id, malo }) => [id, malo])),
  };
  const save = (path: string): Promise<void> =>
    replaceFile(path, (draft) => writeFileSync(draft, `${JSON.stringify(head)}\n`));
  const values = readCursor(file, store, selection);
  const withdrawals = values ?? readCursor(mark, store, selection);
  if (!withdrawals) await save(mark);
  const forgotten = store.series.forgotten().flatMap((one) => {
    const malo = withdrawals?.series?.[one.id];
    return malo ? { ...one, malo } : [];
  });
  await deliver(withdrawals && { values: values?.sequence ?? 0, withdrawals: withdrawals.sequence, forgotten });
  await save(file);
  rmSync(mark, { force: true });
}

function cursorAt(store: Store, sequence: number, { kind, obis, allObis, malos }: ExportSelection): Cursor {
  return {
    store: store.meta.get("store_id") as string,
    sequence,
    received_at: sequence > 0 ? arrivalOf(store, sequence) : null,
    filters: { kind, obis: allObis ? "all" : (obis ?? null), malo: malos ?? null },
  };
}

/** It unpacks no other message, and starts with the last sources, as senders mostly keep their order. */
function arrivalOf({ journal }: Store, sequence: number): Millis | null {
  for (const head of journal.segmentOf(sequence).reverse()) {
    const [message] = journal.locate(head, (_, place) => head.first + place === sequence).map((one) => messageAt(one));
    if (message) return message.input === "gone" || message.input === "salvaged" ? null : message.receivedAt;
  }
  return null;
}

/** Up to where the file's owner has everything; undefined if there is no file. */
function readCursor(file: string, store: Store, selection: ExportSelection): Cursor | undefined {
  let saved: Cursor | undefined;
  try {
    saved = JSON.parse(readFileSync(file, "utf8"));
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    if (!(error instanceof SyntaxError)) throw error;
  }
  if (!saved || !Number.isSafeInteger(saved.sequence) || saved.sequence < 0)
    throw new Failure(`${file} is not a cursor file; name another file`);
  const expected = cursorAt(store, Math.min(saved.sequence, store.journal.head()), selection);
  if (saved.store !== expected.store)
    throw new Failure(`the cursor in ${file} was made by another store; ${START_OVER}`);
  if (JSON.stringify(saved.filters) !== JSON.stringify(expected.filters)) {
    throw new Failure(
      `the cursor in ${file} was made with other filters (${JSON.stringify(saved.filters)}); use one cursor file for each set of filters`,
    );
  }
  const restored = store.meta.get("restored");
  // Of a message that was erased or lost, the arrival is not known.
  const isSameMessage =
    expected.received_at === null
      ? !(restored && contains(restored, saved.received_at ?? 0))
      : saved.received_at === expected.received_at;
  if (saved.sequence !== expected.sequence || !isSameMessage) {
    throw new Failure(
      `the cursor in ${file} was made after the backup that this store was restored from; ${START_OVER}`,
    );
  }
  const missesErasure = !saved.series && store.series.forgotten().length > 0;
  if (missesErasure || (saved.sequence > 0 && saved.sequence < (store.meta.get("oldest_cursor") ?? 0)))
    throw new Failure(`the cursor in ${file} is too old to pass on what has been erased since; ${START_OVER}`);
  return saved;
}
