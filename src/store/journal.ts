import { firstIndex } from "../common/collections.js";
import type { Millis, Seconds } from "../common/time.js";
import type { Message } from "../formats/message.js";
import type { Database } from "./database.js";
import { HEADS, type Head, type HeadRow, linkedHeads, missingFrom, readHead } from "./journal-heads.js";
import { checkedChunk, type Located, unpackChunk } from "./located.js";
import type { Meta } from "./meta.js";
import { MessageReader, recordOf } from "./records.js";

/** 16 chunks, so one meter's replay unpacks a 16th of the journal, however the meters' messages are mixed. */
export const SEGMENT_BYTES = 2 * 1024 * 1024;
const CACHED_BYTES = 4 * SEGMENT_BYTES;
const SEGMENT_OF = "(SELECT first FROM journal WHERE id <= ? ORDER BY id DESC LIMIT 1)";

/** Which messages to read. Some others may come too. */
export interface JournalFilter {
  /** Sorted. */
  buckets: number[];
  stampedFrom: Seconds;
  /** Every message after this one is read. */
  allAfter?: number;
}

/** With a reader that is given, the message is valid until its next one. */
export function messageAt({ records, offset }: Located, reader = new MessageReader()): Message {
  return reader.read(records, offset);
}

/** Every message ever taken, numbered from 1 in the order of arrival, and kept by source. */
export class Journal {
  private readonly cached = new Map<number, Located>();
  private cachedBytes = 0;
  private last: { sequence: number; bucket: number; message: Message } | undefined;

  constructor(
    protected readonly db: Database,
    protected readonly meta: Meta,
  ) {}

  /** The newest sequence number. */
  head(): number {
    const { first = 1, count = 0 } = this.newest() ?? {};
    return first + count - 1;
  }

  messageCount(): number {
    return this.head() - (this.meta.get("replay_marks") ?? 0);
  }

  lastReceived(): Millis | null {
    return this.newest()?.lastReceived ?? null;
  }

  /** A recent sequence number up to which all messages arrived before a time; 0 if there is none. */
  someSequenceBefore(time: Millis): number {
    const sql = "SELECT first + count - 1 FROM journal WHERE last_received < ? ORDER BY id DESC LIMIT 1";
    return this.db.value<number>(sql, time) ?? 0;
  }

  /** The next portion of the messages after a sequence number, in their order, and the number that it reaches. */
  read(
    after: number,
    { buckets, stampedFrom, allAfter = Number.POSITIVE_INFINITY }: JournalFilter,
  ): { found: Located[]; upTo: number } {
    return this.db.read(() => {
      const found: Located[] = [];
      let last = { bucket: -1, isWanted: false };
      const isWanted = (bucket: number): boolean => {
        if (bucket !== last.bucket) last = { bucket, isWanted: wanted(bucket, bucket) };
        return last.isWanted;
      };
      const wanted = (low: number, high: number): boolean =>
        (buckets[firstIndex(buckets, (bucket) => bucket >= low)] ?? high + 1) <= high;
      let [upTo, bytes] = [after, 0];
      for (const head of this.heads(after + 1)) {
        const { id, first, count, latestStamp, lowest, highest } = head;
        if (id === first && bytes >= SEGMENT_BYTES) break;
        upTo = first + count - 1;
        if (upTo <= after || latestStamp < stampedFrom || (upTo <= allAfter && !wanted(lowest, highest))) continue;
        const located = this.locate(
          head,
          (bucket, place) => first + place > after && (first + place > allAfter || isWanted(bucket)),
        );
        bytes += Math.max(located[0]?.records.length ?? 0, count > 1 ? SEGMENT_BYTES / 256 : 0);
        for (const one of located) found.push(one);
      }
      if (upTo <= after && after < this.head()) throw missingFrom(after + 1);
      return { found: found.sort((a, b) => a.sequence - b.sequence), upTo };
    });
  }

  /** The message with a sequence number from 1 to `head()`. It is quickest if it is from the source of the one before. */
  message(sequence: number): Message {
    if (this.last?.sequence === sequence) return this.last.message;
    const located = this.cached.get(sequence) ?? this.search(sequence, this.last?.bucket ?? 0);
    this.last = { sequence, bucket: located.bucket, message: messageAt(located) };
    return this.last.message;
  }

  private search(sequence: number, likely: number): Located {
    if (this.cachedBytes > CACHED_BYTES) {
      this.cached.clear();
      this.cachedBytes = 0;
    }
    const heads = this.segmentOf(sequence);
    const isLikely = ({ lowest, highest }: Head): number => Number(lowest <= likely && likely <= highest);
    for (const head of heads.sort((a, b) => isLikely(b) - isLikely(a))) {
      const located = this.locate(head);
      this.cachedBytes += located[0]?.records.length ?? 0;
      for (const one of located) this.cached.set(one.sequence, one);
      const found = this.cached.get(sequence);
      if (found) return found;
    }
    return { sequence, bucket: likely, records: recordOf("gone", heads[0].lastReceived ?? 0), offset: 0 };
  }

  /** The chunks of the segment that holds a sequence number. */
  segmentOf(sequence: number): [Head, ...Head[]] {
    const heads: Head[] = [];
    for (const head of this.heads(sequence)) if (heads.push(head) && head.next === head.first + head.count) break;
    if (!heads[0] || sequence >= heads[0].first + heads[0].count) throw missingFrom(sequence);
    return heads as [Head, ...Head[]];
  }

  /** Those of the segment that holds a sequence number, and of all later ones. */
  heads(from: number): Generator<Head> {
    return linkedHeads(this.db.iterateTuples<HeadRow>(`${HEADS} WHERE id >= coalesce(${SEGMENT_OF}, 0)`, from), from);
  }

  protected newest(): Head | undefined {
    return this.db.tuples<HeadRow>(`${HEADS} ORDER BY id DESC LIMIT 1`).map(readHead)[0];
  }

  /** A chunk as it is stored, once it has been checked. */
  bytesOf(head: Head): Buffer {
    return checkedChunk(head, this.db.value("SELECT chunk FROM journal WHERE id = ?", head.id));
  }

  locate(head: Head, isWanted?: (bucket: number, place: number) => boolean): Located[] {
    return unpackChunk(head, this.bytesOf(head), isWanted);
  }
}
