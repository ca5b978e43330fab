import { firstIndex } from "../common/collections.js";
import type { Millis, Seconds } from "../common/time.js";
import { type Envelope, type Message, PLAIN_ENVELOPE } from "../formats/message.js";
import { decodeChunk, encodeChunk, offsetsIn, type Records, sortIntoChunks } from "./chunks.js";
import type { Database } from "./database.js";
import type { Meta } from "./meta.js";
import { RecordReader, recordSize, writeRecord } from "./records.js";

/** Some 20 chunks, so one meter's replay unpacks a 20th of the journal, however the meters' messages are mixed. */
const SEGMENT_BYTES = 2 * 1024 * 1024;
const CACHED_BYTES = 4 * SEGMENT_BYTES;
const LOOSE = "id > coalesce((SELECT id FROM journal WHERE packed ORDER BY id DESC LIMIT 1), 0)";
const SEGMENT_OF = "(SELECT first FROM journal WHERE id <= ? ORDER BY id DESC LIMIT 1)";
const HEADS = "SELECT id, first, count, latest_stamp, lowest_bucket, highest_bucket FROM journal";

type Head = [id: number, first: number, count: number, latestStamp: Seconds, lowest: number, highest: number];

/** Consecutive messages as journal records, with what the index keeps of them. */
export interface Appended {
  records: Buffer;
  buckets: number[];
  lastReceived: Millis | null;
  /** No reading in them has a later stamp. */
  latestStamp: Seconds;
}

/** A record where it lies. */
export interface Located {
  sequence: number;
  bucket: number;
  records: Buffer;
  offset: number;
}

/** Which messages to read. Some others may come too. */
export interface JournalFilter {
  /** Sorted. */
  buckets: number[];
  stampedFrom: Seconds;
  /** Every message after this one is read. */
  allAfter?: number;
}

/** Fills the same object again, if one is given. */
export function messageAt({ records, offset }: Located, reused?: Message): Message {
  return new RecordReader(records, offset).next(reused);
}

/** Every message ever taken, numbered from 1 in the order of arrival, and kept by source. */
export class Journal {
  private looseBytes: number | undefined;
  private readonly cached = new Map<number, Located>();
  private cachedBytes = 0;
  private last: { sequence: number; bucket: number; message: Message } | undefined;

  constructor(
    private readonly db: Database,
    private readonly meta: Meta,
  ) {}

  forget(): void {
    this.looseBytes = undefined;
  }

  /** The newest sequence number. */
  head(): number {
    return this.db.value<number>("SELECT first + count - 1 FROM journal ORDER BY id DESC LIMIT 1") ?? 0;
  }

  messageCount(): number {
    return this.head() - (this.meta.get("replay_marks") ?? 0);
  }

  lastReceived(): Millis | null {
    return this.db.value<Millis | null>("SELECT last_received FROM journal ORDER BY id DESC LIMIT 1") ?? null;
  }

  /** A recent sequence number up to which all messages arrived before a time; 0 if there is none. */
  someSequenceBefore(time: Millis): number {
    const sql = "SELECT first + count - 1 FROM journal WHERE last_received < ? ORDER BY id DESC LIMIT 1";
    return this.db.value<number>(sql, time) ?? 0;
  }

  /** A few records neither sort nor compress, so they wait loose for their successors: a trickle ends up like a burst. */
  append(appended: Appended, first: number): void {
    this.looseBytes ??= this.db.value<number>(`SELECT total(length(chunk)) FROM journal WHERE ${LOOSE}`) as number;
    if (this.looseBytes + appended.records.length < SEGMENT_BYTES) {
      const segment = indexed(appended);
      this.looseBytes += this.insert(first, first, segment, Float64Array.from(appended.buckets.keys()), false);
      return;
    }
    const sql = `SELECT id, latest_stamp, chunk FROM journal WHERE ${LOOSE} ORDER BY id`;
    const loose = this.db.tuples<[number, Seconds, Buffer]>(sql);
    const parts = [...loose.map(([, , bytes]) => decodeChunk(bytes, false)), appended];
    const start = loose[0]?.[0] ?? first;
    const segment = indexed({
      records: loose.length > 0 ? Buffer.concat(parts.map(({ records }) => records)) : appended.records,
      buckets: ([] as number[]).concat(
        parts.slice(0, -1).flatMap((part) => Array.from(part.buckets)),
        appended.buckets,
      ),
      lastReceived: appended.lastReceived,
      latestStamp: loose.reduce((latest, [, stamp]) => Math.max(latest, stamp), appended.latestStamp),
    });
    this.db.run("DELETE FROM journal WHERE id >= ?", start);
    let id = start;
    for (const places of sortIntoChunks(segment)) this.insert(id++, start, segment, places, true);
    this.looseBytes = 0;
  }

  /** Gives a replay's changes a place in the sequence, so that a cursor passes them like any other. */
  markReplay(now: Millis): number {
    const envelope: Envelope = { ...PLAIN_ENVELOPE, input: "replay" };
    const none = Buffer.alloc(0);
    const record = Buffer.alloc(recordSize(envelope, none, none));
    const records = record.subarray(0, writeRecord(record, 0, envelope, now, none, none));
    const sequence = this.head() + 1;
    this.meta.add("replay_marks", 1);
    this.append({ records, buckets: [0], lastReceived: this.lastReceived(), latestStamp: 0 }, sequence);
    return sequence;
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
      for (const head of this.db.iterateTuples<Head>(`${HEADS} WHERE id >= ${SEGMENT_OF}`, after + 1)) {
        const [id, first, count, latestStamp, lowest, highest] = head;
        if (id === first && bytes >= SEGMENT_BYTES) break;
        upTo = first + count - 1;
        if (upTo <= after || latestStamp < stampedFrom || (upTo <= allAfter && !wanted(lowest, highest))) continue;
        const located = this.locate(
          id,
          first,
          (bucket, place) => first + place > after && (first + place > allAfter || isWanted(bucket)),
        );
        bytes += Math.max(located[0]?.records.length ?? 0, count > 1 ? SEGMENT_BYTES / 256 : 0);
        for (const one of located) found.push(one);
      }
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
    const end = "(SELECT first + count FROM journal WHERE id <= ? ORDER BY id DESC LIMIT 1)";
    const heads = this.db.tuples<Head>(`${HEADS} WHERE id >= ${SEGMENT_OF} AND id < ${end}`, sequence, sequence);
    const isLikely = ([, , , , lowest, highest]: Head): number => Number(lowest <= likely && likely <= highest);
    for (const [id, first] of heads.sort((a, b) => isLikely(b) - isLikely(a))) {
      const located = this.locate(id, first);
      this.cachedBytes += located[0]?.records.length ?? 0;
      for (const one of located) this.cached.set(one.sequence, one);
      const found = this.cached.get(sequence);
      if (found) return found;
    }
    throw new Error(`the journal has no message ${sequence}`);
  }

  private locate(id: number, first: number, isWanted?: (bucket: number, place: number) => boolean): Located[] {
    const [row] = this.db.tuples<[Buffer, number]>("SELECT chunk, packed FROM journal WHERE id = ?", id);
    const [bytes, packed] = row as [Buffer, number];
    const { buckets, places, records, offsets } = decodeChunk(bytes, packed === 1, isWanted);
    return Array.from(places, (place, i) => ({
      sequence: first + place,
      bucket: buckets[i] as number,
      records,
      offset: offsets[i] as number,
    }));
  }

  /** Writes the records at some places of a segment as one chunk, and returns its size. */
  private insert(
    id: number,
    first: number,
    segment: Appended & Records,
    places: ArrayLike<number>,
    packed: boolean,
  ): number {
    let [lowest, highest] = [Number.POSITIVE_INFINITY, 0];
    for (let i = 0; i < places.length; i++) {
      lowest = Math.min(lowest, segment.buckets[places[i] as number] as number);
      highest = Math.max(highest, segment.buckets[places[i] as number] as number);
    }
    const chunk = encodeChunk(segment, places, packed);
    const head = [id, first, segment.buckets.length, segment.lastReceived, segment.latestStamp, lowest, highest];
    this.db.run("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", ...head, Number(packed), chunk);
    return chunk.length;
  }
}

function indexed({ records, buckets, lastReceived, latestStamp }: Appended): Appended & Records {
  return { records, buckets, lastReceived, latestStamp, offsets: offsetsIn(records, buckets.length) };
}
