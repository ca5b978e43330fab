import { createRequire } from "node:module";
import { RecordReader } from "./records.js";

/*
 * A chunk of the journal: the number of its records, each one's bucket, each one's sequence number less the segment's
 * first, and then the records. The numbers are 32 bits, little-endian, and each is the difference from the one before,
 * which mostly repeats and so compresses to nothing.
 */

/** Smaller chunks compress worse. Larger ones make one meter's replay unpack more of the others'. */
const CHUNK_BYTES = 32 * 1024;
/** Measured on meter messages: smaller than any level of deflate, at the speed of its fastest. */
const BROTLI_QUALITY = 2;

/** Records, each with its bucket and its place in its segment. */
export interface Chunk {
  buckets: number[];
  places: number[];
  records: Buffer;
}

/** Loaded on first use, as most reading commands never unpack a chunk. */
export function zlib(): typeof import("node:zlib") {
  loaded ??= createRequire(import.meta.url)("node:zlib");
  return loaded as typeof import("node:zlib");
}
let loaded: unknown;

export function encodeChunk({ buckets, places, records }: Chunk, packed: boolean): Buffer {
  const bytes = Buffer.allocUnsafe(4 + 8 * buckets.length + records.length);
  let at = bytes.writeInt32LE(buckets.length, 0);
  for (const numbers of [buckets, places])
    for (let i = 0; i < numbers.length; i++)
      at = bytes.writeInt32LE((numbers[i] as number) - (i === 0 ? 0 : (numbers[i - 1] as number)), at);
  records.copy(bytes, at);
  if (!packed) return bytes;
  const { brotliCompressSync, constants } = zlib();
  const params = { [constants.BROTLI_PARAM_QUALITY]: BROTLI_QUALITY, [constants.BROTLI_PARAM_LGWIN]: 16 };
  return brotliCompressSync(bytes, { params });
}

export function decodeChunk(stored: Buffer, packed: boolean): Chunk {
  const bytes = packed ? zlib().brotliDecompressSync(stored, { chunkSize: 1.5 * CHUNK_BYTES }) : stored;
  const count = bytes.readInt32LE(0);
  const numbersFrom = (offset: number): number[] => {
    const numbers: number[] = [];
    for (let i = 0, number = 0; i < count; i++) {
      number += bytes.readInt32LE(offset + 4 * i);
      numbers.push(number);
    }
    return numbers;
  };
  return { buckets: numbersFrom(4), places: numbersFrom(4 + 4 * count), records: bytes.subarray(4 + 8 * count) };
}

/** Where each record starts, and at last where the last one ends. */
export function offsetsIn(records: Buffer): number[] {
  const offsets = [0];
  for (const reader = new RecordReader(records); !reader.done; offsets.push(reader.offset)) reader.skip();
  return offsets;
}

/** Sorts a segment's records by bucket, and cuts them into chunks. A chunk is valid until the next is asked for. */
export function* sortIntoChunks(records: Buffer, buckets: number[]): Generator<Chunk> {
  const offsets = offsetsIn(records);
  const order = new Float64Array(buckets.length);
  for (let place = 0; place < buckets.length; place++)
    order[place] = (buckets[place] as number) * buckets.length + place;
  order.sort();
  let bytes = Buffer.allocUnsafe(2 * CHUNK_BYTES);
  for (let next = 0; next < order.length; ) {
    const chunk: Chunk = { buckets: [], places: [], records };
    let length = 0;
    for (; next < order.length && length < CHUNK_BYTES; next++) {
      const place = (order[next] as number) % buckets.length;
      const [from, to] = [offsets[place] as number, offsets[place + 1] as number];
      if (length + to - from > bytes.length) bytes = Buffer.concat([bytes.subarray(0, length)], length + to - from);
      length += records.copy(bytes, length, from, to);
      chunk.buckets.push(buckets[place] as number);
      chunk.places.push(place);
    }
    chunk.records = bytes.subarray(0, length);
    yield chunk;
  }
}
