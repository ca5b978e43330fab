import { crc32 } from "node:zlib";
import { firstIndex } from "../common/collections.js";
import { isDamage } from "../common/errors.js";
import type { Millis, Seconds } from "../common/time.js";
import { type Envelope, type Message, PLAIN_ENVELOPE } from "../formats/message.js";
import { type Chunk, decodeChunk, encodeChunk, offsetsIn, type Records, sortIntoChunks } from "./chunks.js";
import type { Database } from "./database.js";
import { HEADS, type Head, type HeadRow, headRow, linkedHeads, missingFrom, readHead } from "./journal-heads.js";
import { checkedChunk, type Located, type SegmentHead, sparse, unpackChunk } from "./located.js";
import type { Meta } from "./meta.js";
import { RecordReader, recordOf } from "./records.js";

/** Some 20 chunks, so one meter's replay unpacks a 20th of the journal, however the meters' messages are mixed. */
const SEGMENT_BYTES = 2 * 1024 * 1024;
const CACHED_BYTES = 4 * SEGMENT_BYTES;
const LOOSE = "id > coalesce((SELECT id FROM journal WHERE packed ORDER BY id DESC LIMIT 1), 0)";
const SEGMENT_OF = "(SELECT first FROM journal WHERE id <= ? ORDER BY id DESC LIMIT 1)";

/** Consecutive messages as journal records, with what the index keeps of them. */
export interface Appended {
  records: Buffer;
  buckets: number[];
  lastReceived: Millis | null;
  /** No reading in them has a later stamp. */
  latestStamp: Seconds;
}

type Segment = Omit<Appended, "buckets"> & Records;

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

  /** A few records neither sort nor compress, so they wait loose for their successors: a trickle ends up like a burst. */
  append(appended: Appended, first: number): void {
    this.looseBytes ??= this.db.value<number>(`SELECT total(length(chunk)) FROM journal WHERE ${LOOSE}`) as number;
    if (this.looseBytes + appended.records.length < SEGMENT_BYTES) {
      const segment = indexed(appended);
      const places = Float64Array.from(appended.buckets.keys());
      this.looseBytes += this.insert(first, first + places.length, first, segment, places, false);
    } else this.pack(appended, first);
  }

  /** Packs the loose chunks now, so that no other process rewrites what is there. */
  packLoose(): void {
    const none = { records: Buffer.alloc(0), buckets: [], lastReceived: this.lastReceived(), latestStamp: 0 };
    if (this.newest()?.packed === 0) this.pack(none, this.head() + 1);
  }

  /** Appends a segment that may lack some of its messages, which are given in order. */
  appendSegment(segment: SegmentHead, messages: Located[]): void {
    const records = sparse(segment, messages);
    const isThere = (place: number): boolean => records.offsets[place] !== records.offsets[place + 1];
    const chunks = Array.from(sortIntoChunks(records), (places) => Array.from(places).filter(isThere));
    this.insertSegment(segment.first, { ...segment, ...records }, chunks);
  }

  /** Makes a chunk of other messages, given in the chunk's order. It returns the write, which is then quick. */
  prepareRewrite(head: Head, messages: Located[]): () => void {
    const records = sparse(
      head,
      messages.toSorted((a, b) => a.sequence - b.sequence),
    );
    const chunk = encodeChunk(
      records,
      messages.map(({ sequence }) => sequence - head.first),
      true,
    );
    const buckets = messages.length > 0 ? {} : { lowest: 0, highest: 0 };
    return () => {
      // Only a delete makes SQLite join pages that have become nearly empty.
      this.db.run("DELETE FROM journal WHERE id = ?", head.id);
      this.put({ ...head, ...buckets, packed: 1 }, chunk);
    };
  }

  /** Makes one segment of the loose chunks and these messages. */
  private pack(appended: Appended, first: number): void {
    const loose = this.soundLoose(first);
    const parts = [...loose.map(({ chunk }) => chunk), appended];
    const start = loose[0]?.head.id ?? first;
    const segment = indexed({
      records: loose.length > 0 ? Buffer.concat(parts.map(({ records }) => records)) : appended.records,
      buckets: ([] as number[]).concat(
        parts.slice(0, -1).flatMap((part) => Array.from(part.buckets)),
        appended.buckets,
      ),
      lastReceived: appended.lastReceived,
      latestStamp: loose.reduce((latest, { head }) => Math.max(latest, head.latestStamp), appended.latestStamp),
    });
    this.db.run("DELETE FROM journal WHERE id >= ?", start);
    this.insertSegment(start, segment, [...sortIntoChunks(segment)]);
    this.looseBytes = 0;
  }

  /** The loose chunks that lead up to a sequence number. A damaged one stays as it is, with all before it. */
  private soundLoose(until: number): { head: Head; chunk: Chunk }[] {
    const loose: { head: Head; chunk: Chunk }[] = [];
    const select = `${HEADS.replace("head_sum", "head_sum, chunk")} WHERE ${LOOSE} ORDER BY id DESC`;
    for (const row of this.db.tuples<[...HeadRow, Buffer?]>(select)) {
      try {
        const bytes = row.pop() as Buffer;
        const head = readHead(row as HeadRow);
        if (head.next !== (loose.at(-1)?.head.id ?? until)) break;
        loose.push({ head, chunk: decodeChunk(checkedChunk(head, bytes), false) });
      } catch (error) {
        if (!isDamage(error)) throw error;
        break;
      }
    }
    return loose.reverse();
  }

  /** Gives a replay's changes a place in the sequence, so that a cursor passes them like any other. */
  markReplay(now: Millis): number {
    const records = emptyRecord("replay", now);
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
    return { sequence, bucket: likely, records: emptyRecord("gone", heads[0].lastReceived ?? 0), offset: 0 };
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

  private newest(): Head | undefined {
    return this.db.tuples<HeadRow>(`${HEADS} ORDER BY id DESC LIMIT 1`).map(readHead)[0];
  }

  /** A chunk as it is stored, once it has been checked. */
  bytesOf(head: Head): Buffer {
    return checkedChunk(head, this.db.value("SELECT chunk FROM journal WHERE id = ?", head.id));
  }

  locate(head: Head, isWanted?: (bucket: number, place: number) => boolean): Located[] {
    return unpackChunk(head, this.bytesOf(head), isWanted);
  }

  private insertSegment(first: number, segment: Segment, chunks: ArrayLike<number>[]): void {
    for (const [i, places] of chunks.entries())
      this.insert(
        first + i,
        first + (i + 1 < chunks.length ? i + 1 : segment.buckets.length),
        first,
        segment,
        places,
        true,
      );
  }

  /** Writes the records at some places of a segment as one chunk, and returns its size. */
  private insert(
    id: number,
    next: number,
    first: number,
    segment: Segment,
    places: ArrayLike<number>,
    packed: boolean,
  ): number {
    let [lowest, highest] = [Number.POSITIVE_INFINITY, 0];
    for (let i = 0; i < places.length; i++) {
      lowest = Math.min(lowest, segment.buckets[places[i] as number] as number);
      highest = Math.max(highest, segment.buckets[places[i] as number] as number);
    }
    const chunk = encodeChunk(segment, places, packed);
    const { buckets, lastReceived, latestStamp } = segment;
    const count = buckets.length;
    this.put(
      {
        id,
        next,
        first,
        count,
        lastReceived,
        latestStamp,
        lowest: Math.min(lowest, highest),
        highest,
        packed: Number(packed),
      },
      chunk,
    );
    return chunk.length;
  }

  put(head: Omit<Head, "chunkSum">, chunk: Buffer): void {
    const columns = headRow({ ...head, chunkSum: crc32(chunk) | 0 });
    this.db.run("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", ...columns, chunk);
  }
}

function emptyRecord(input: Envelope["input"], at: Millis): Buffer {
  return recordOf({ ...PLAIN_ENVELOPE, input, receivedAt: at, topic: "", payload: "" });
}

function indexed({ records, buckets, lastReceived, latestStamp }: Appended): Segment {
  return { records, buckets, lastReceived, latestStamp, offsets: offsetsIn(records, buckets.length) };
}
