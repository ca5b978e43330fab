import { Damage } from "../common/errors.js";
import type { Millis, Seconds } from "../common/time.js";
import { checked, checksumOf } from "./checksums.js";

/** What the journal says of a chunk without unpacking it. `first` and `count` are its segment's. */
export interface Head {
  id: number;
  /** The id of the chunk that follows, so that none can go missing unnoticed. */
  next: number;
  first: number;
  count: number;
  lastReceived: Millis | null;
  latestStamp: Seconds;
  lowest: number;
  highest: number;
  packed: number;
  chunkSum: number;
}

export const HEADS = `SELECT id, next, first, count, last_received, latest_stamp, lowest_bucket, highest_bucket, packed,
  chunk_sum, head_sum FROM journal`;

export type HeadRow = [number, number, number, number, Millis | null, Seconds, number, number, number, number, number];

export function readHead(row: HeadRow): Head {
  const [id, next, first, count, lastReceived, latestStamp, lowest, highest, packed, chunkSum] = checked(
    "journal",
    row,
  );
  return { id, next, first, count, lastReceived, latestStamp, lowest, highest, packed, chunkSum };
}

export function headRow(head: Head): unknown[] {
  const { id, next, first, count, lastReceived, latestStamp, lowest, highest, packed, chunkSum } = head;
  const columns = [id, next, first, count, lastReceived, latestStamp, lowest, highest, packed, chunkSum];
  return [...columns, checksumOf(...columns)];
}

/** The heads of whole segments, from the one that holds a sequence number. */
export function* linkedHeads(rows: Iterable<HeadRow>, from: number): Generator<Head> {
  let last: Head | undefined;
  for (const row of rows) {
    const head = readHead(row);
    if (last ? head.id !== last.next : head.id !== head.first || head.first > from)
      throw missingFrom(last?.next ?? from);
    yield head;
    last = head;
  }
  if (last && last.next !== last.first + last.count) throw missingFrom(last.next);
}

export function missingFrom(sequence: number): Damage {
  return new Damage(`the journal, which lacks a part near message ${sequence}`);
}
