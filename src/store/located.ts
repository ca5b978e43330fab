import { crc32 } from "node:zlib";
import { Damage } from "../common/errors.js";
import { decodeChunk, type Records } from "./chunks.js";
import type { Head } from "./journal-heads.js";
import { endOfRecord } from "./records.js";

/** A record where it lies. */
export interface Located {
  sequence: number;
  bucket: number;
  records: Buffer;
  offset: number;
}

export type SegmentHead = Pick<Head, "first" | "count" | "lastReceived" | "latestStamp">;

export function checkedChunk({ first, count, chunkSum }: Head, bytes: unknown): Buffer {
  if (Buffer.isBuffer(bytes) && (crc32(bytes) | 0) === chunkSum) return bytes;
  throw new Damage(`the journal, among the messages ${first} to ${first + count - 1}`);
}

/** `bytes` must have been checked. */
export function unpackChunk(
  head: Head,
  bytes: Buffer,
  isWanted?: (bucket: number, place: number) => boolean,
): Located[] {
  const { buckets, places, records, offsets } = decodeChunk(bytes, head.packed === 1, isWanted);
  return Array.from(places, (place, i) => ({
    sequence: head.first + place,
    bucket: buckets[i] as number,
    records,
    offset: offsets[i] as number,
  }));
}

/** Some of a segment's messages, given in order, as its records. The others have no bytes. */
export function sparse({ first, count }: SegmentHead, messages: Located[]): Records {
  const [offsets, buckets] = [new Uint32Array(count + 1), new Uint32Array(count)];
  const parts = messages.map(({ sequence, bucket, records, offset }) => {
    const end = endOfRecord(records, offset);
    buckets[sequence - first] = bucket;
    offsets[sequence - first + 1] = end - offset;
    return records.subarray(offset, end);
  });
  for (let place = 1; place <= count; place++) (offsets[place] as number) += offsets[place - 1] as number;
  return { records: Buffer.concat(parts), offsets, buckets };
}
