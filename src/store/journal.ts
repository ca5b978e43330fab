import { createRequire } from "node:module";
import type { Millis } from "../common/time.js";
import { type Envelope, type Message, PLAIN_ENVELOPE } from "../formats/message.js";
import type { Database } from "./database.js";
import type { Meta } from "./meta.js";
import { RecordReader, recordSize, writeRecord } from "./records.js";

/** Larger chunks compress no better, and make looking up one message slower. */
const CHUNK_BYTES = 128 * 1024;
/** Measured on meter messages: smaller than any level of deflate, at the speed of its fastest. */
const BROTLI_QUALITY = 2;
const CACHED_CHUNKS = 16;
const LOOSE = "first > coalesce((SELECT first FROM journal WHERE packed ORDER BY first DESC LIMIT 1), 0)";

export interface Chunk {
  first: number;
  count: number;
  records: Buffer;
}

/** Loaded on first use, as most reading commands never unpack a chunk. */
function zlib(): typeof import("node:zlib") {
  return createRequire(import.meta.url)("node:zlib");
}

/** Every message ever taken, numbered from 1 in the order of arrival. */
export class Journal {
  private tail: { head: number; looseBytes: number } | undefined;
  private cached: (Chunk & { offsets: number[] })[] = [];

  constructor(
    private readonly db: Database,
    private readonly meta: Meta,
  ) {}

  forget(): void {
    this.tail = undefined;
  }

  /** The newest sequence number. */
  head(): number {
    return this.db.value<number>("SELECT first + count - 1 FROM journal ORDER BY first DESC LIMIT 1") ?? 0;
  }

  messageCount(): number {
    return this.head() - (this.meta.get("replay_marks") ?? 0);
  }

  lastReceived(): Millis | null {
    return this.db.value<Millis | null>("SELECT last_received FROM journal ORDER BY first DESC LIMIT 1") ?? null;
  }

  /**
   * Returns the sequence number of the first record. A few records do not compress, so they are stored loose and
   * packed with their successors: a trickle ends up as small as a burst.
   */
  append(records: Buffer, count: number, lastReceived: Millis | null): number {
    this.tail ??= {
      head: this.head(),
      looseBytes: this.db.value<number>(`SELECT total(length(records)) FROM journal WHERE ${LOOSE}`) as number,
    };
    const first = this.tail.head + 1;
    this.tail.head += count;
    this.tail.looseBytes += records.length;
    if (this.tail.looseBytes < CHUNK_BYTES) {
      this.insert(first, count, lastReceived, 0, records);
    } else {
      const loose = this.db.tuples<[number, Buffer]>(
        `SELECT first, records FROM journal WHERE ${LOOSE} ORDER BY first`,
      );
      const start = loose[0]?.[0] ?? first;
      this.db.run("DELETE FROM journal WHERE first >= ?", start);
      this.pack(
        start,
        loose.length > 0 ? Buffer.concat([...loose.map(([, bytes]) => bytes), records]) : records,
        lastReceived,
      );
      this.tail.looseBytes = 0;
    }
    return first;
  }

  /** Gives a replay's changes a place in the sequence, so that a cursor passes them like any other. */
  markReplay(now: Millis): number {
    const envelope: Envelope = { ...PLAIN_ENVELOPE, input: "replay" };
    const none = Buffer.alloc(0);
    const record = Buffer.alloc(recordSize(envelope, none, none));
    const length = writeRecord(record, 0, envelope, now, none, none);
    this.meta.set("replay_marks", (this.meta.get("replay_marks") ?? 0) + 1);
    return this.append(record.subarray(0, length), 1, this.lastReceived());
  }

  /** The chunk that holds a sequence number from 1 to `head()`. */
  chunk(sequence: number): Chunk {
    const sql = "SELECT first, count, packed, records FROM journal WHERE first <= ? ORDER BY first DESC LIMIT 1";
    const { first, count, packed, records } = this.db.get(sql, sequence) as Chunk & { packed: number };
    return {
      first,
      count,
      records: packed ? zlib().brotliDecompressSync(records, { chunkSize: 2 * CHUNK_BYTES }) : records,
    };
  }

  message(sequence: number): Message {
    let chunk = this.cached.find(({ first, count }) => sequence >= first && sequence < first + count);
    if (!chunk) {
      chunk = { ...this.chunk(sequence), offsets: [0] };
      this.cached = [
        chunk,
        ...this.cached.filter(({ records }, index) => index < CACHED_CHUNKS && records.length < 4 * CHUNK_BYTES),
      ];
    }
    const { first, offsets } = chunk;
    const reader = new RecordReader(chunk.records);
    for (reader.offset = offsets.at(-1) as number; offsets.length <= sequence - first; offsets.push(reader.offset))
      reader.skip();
    reader.offset = offsets[sequence - first] as number;
    return reader.next();
  }

  private pack(firstSequence: number, records: Buffer, lastReceived: Millis | null): void {
    const { brotliCompressSync, constants } = zlib();
    const reader = new RecordReader(records);
    for (let first = firstSequence; !reader.done; ) {
      const start = reader.offset;
      const end = records.length - start < 1.5 * CHUNK_BYTES ? records.length : start + CHUNK_BYTES;
      let count = 0;
      for (; reader.offset < end; count++) reader.skip();
      const params = { [constants.BROTLI_PARAM_QUALITY]: BROTLI_QUALITY, [constants.BROTLI_PARAM_LGWIN]: 18 };
      this.insert(
        first,
        count,
        lastReceived,
        1,
        brotliCompressSync(records.subarray(start, reader.offset), { params }),
      );
      first += count;
    }
  }

  private insert(first: number, count: number, lastReceived: Millis | null, packed: 0 | 1, records: Buffer): void {
    this.db.run("INSERT INTO journal VALUES (?, ?, ?, ?, ?)", first, count, lastReceived, packed, records);
  }
}
