import { crc32 } from "node:zlib";
import { isDamage } from "../common/errors.js";
import type { Millis, Seconds } from "../common/time.js";
import { type Chunk, decodeChunk, encodeChunk, offsetsIn, type Records, sortIntoChunks } from "./chunks.js";
import { Journal, SEGMENT_BYTES } from "./journal.js";
import { HEADS, type Head, type HeadRow, headRow, readHead } from "./journal-heads.js";
import { checkedChunk, type Located, type SegmentHead, sparse } from "./located.js";
import { recordOf } from "./records.js";

const LOOSE = "id > coalesce((SELECT id FROM journal WHERE packed ORDER BY id DESC LIMIT 1), 0)";

/** Consecutive messages as journal records, with what the index keeps of them. */
export interface Appended {
  records: Buffer;
  buckets: Uint32Array;
  lastReceived: Millis | null;
  /** No reading in them has a later stamp. */
  latestStamp: Seconds;
}

type Segment = Appended & Records;

/** Adds the writing: messages wait in loose chunks, and are packed a segment at a time. */
export class JournalWriter extends Journal {
  private looseBytes: number | undefined;

  forget(): void {
    this.looseBytes = undefined;
  }

  /** A few records neither sort nor compress, so they wait loose for their successors: a trickle ends up like a burst. */
  append(appended: Appended, first: number): void {
    // Enough for a segment by themselves, and joining them to others would take several times their memory.
    if (appended.records.length >= SEGMENT_BYTES / 2) {
      this.packLoose();
      this.insertSegment(first, indexed(appended));
      return;
    }
    this.looseBytes ??= this.db.value<number>(`SELECT total(length(chunk)) FROM journal WHERE ${LOOSE}`) as number;
    if (this.looseBytes + appended.records.length < SEGMENT_BYTES) {
      const segment = indexed(appended);
      const places = appended.buckets.map((_, place) => place);
      this.insert(first, first + places.length, first, segment, places, false);
      this.looseBytes += appended.records.length;
    } else this.pack(appended, first);
  }

  /** Packs the loose chunks now, so that no other process rewrites what is there. */
  packLoose(): void {
    const none = {
      records: Buffer.alloc(0),
      buckets: Uint32Array.of(),
      lastReceived: this.lastReceived(),
      latestStamp: 0,
    };
    if (this.newest()?.packed === 0) this.pack(none, this.head() + 1);
  }

  /** Appends a segment that may lack some of its messages, which are given in order. */
  appendSegment(segment: SegmentHead, messages: Located[]): void {
    const records = sparse(segment, messages);
    const isThere = (place: number): boolean => records.offsets[place] !== records.offsets[place + 1];
    const chunks = Array.from(sortIntoChunks(records), (places) => places.filter(isThere));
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
      Uint32Array.from(messages, ({ sequence }) => sequence - head.first),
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
    const earlier = loose.flatMap(({ chunk }) => chunk.buckets);
    const buckets = new Uint32Array(earlier.length + appended.buckets.length);
    buckets.set(earlier);
    buckets.set(appended.buckets, earlier.length);
    const start = loose[0]?.head.id ?? first;
    const segment = indexed({
      records: Buffer.concat([...loose.map(({ chunk }) => chunk.records), appended.records]),
      buckets,
      lastReceived: appended.lastReceived,
      latestStamp: loose.reduce((latest, { head }) => Math.max(latest, head.latestStamp), appended.latestStamp),
    });
    this.db.run("DELETE FROM journal WHERE id >= ?", start);
    this.insertSegment(start, segment);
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
    const records = recordOf("replay", now);
    const sequence = this.head() + 1;
    this.meta.add("replay_marks", 1);
    this.append({ records, buckets: Uint32Array.of(0), lastReceived: this.lastReceived(), latestStamp: 0 }, sequence);
    return sequence;
  }

  private insertSegment(first: number, segment: Segment, chunks = [...sortIntoChunks(segment)]): void {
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

  /** Writes the records at some places of a segment as one chunk. */
  private insert(
    id: number,
    next: number,
    first: number,
    segment: Segment,
    places: Uint32Array,
    packed: boolean,
  ): void {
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
  }

  put(head: Omit<Head, "chunkSum">, chunk: Buffer): void {
    const columns = headRow({ ...head, chunkSum: crc32(chunk) | 0 });
    this.db.run("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", ...columns, chunk);
  }
}

function indexed({ records, buckets, lastReceived, latestStamp }: Appended): Segment {
  return { records, buckets, lastReceived, latestStamp, offsets: offsetsIn(records, buckets.length) };
}
