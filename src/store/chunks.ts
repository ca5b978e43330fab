import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import { copySlice, lengthOf } from "../common/slice.js";
import {
  ARRIVAL_BYTES,
  arrivalAt,
  endOfAddress,
  endOfRecord,
  hasSameAddress,
  PAYLOAD_LENGTH_BYTES,
  viewOf,
  write48,
} from "./records.js";

/*
 * A chunk of the journal: four lengths of 32 bits, which give the number of its records, their size once unpacked,
 * and the sizes of the first two of three parts.
 *
 * 1. For each record, five signed varints: how its bucket, its place in the segment and its arrival differ from the
 *    record before, the length of its address, and how many zero bytes its payload has.
 * 2. The addresses: all between arrival and payload. One that repeats the one before has the length 0.
 * 3. The payloads, each followed by a zero byte. That compresses to nothing, where a length would take most of a byte.
 */
const HEAD_BYTES = 16;
const MOST_NUMBER_BYTES = 5 * 8;

/** Of records. Smaller chunks compress worse. Larger ones make one meter's replay unpack more of the others'. */
const CHUNK_BYTES = 96 * 1024;
/** A large segment gets larger chunks rather than more, as each leaves a part of a page empty. */
const MOST_CHUNKS = 16;
/** Measured on meter messages: smaller than any level of deflate, at the speed of its fastest. */
const BROTLI_QUALITY = 2;

/** Records, and where each starts. The last offset is where the last record ends. */
export interface Records {
  records: Buffer;
  offsets: Uint32Array;
  buckets: Uint32Array;
}

/** Some of a segment's records, each with its place in the segment. */
export interface Chunk {
  records: Buffer;
  offsets: number[];
  buckets: number[];
  places: number[];
}

export function offsetsIn(records: Buffer, count: number): Uint32Array {
  const offsets = new Uint32Array(count + 1);
  for (let place = 0; place < count; place++) offsets[place + 1] = endOfRecord(records, offsets[place] as number);
  return offsets;
}

/** Sorts a segment's records by bucket, and gives the places of those that go into each chunk. */
export function* sortIntoChunks({ offsets, buckets }: Records): Generator<Uint32Array> {
  const count = buckets.length;
  const order = new Float64Array(count);
  for (let place = 0; place < count; place++) order[place] = (buckets[place] as number) * count + place;
  order.sort();
  const places = new Uint32Array(count);
  const chunkBytes = Math.max(CHUNK_BYTES, (offsets[count] as number) / MOST_CHUNKS);
  for (let [first, next, bytes] = [0, 0, 0]; next < count; ) {
    const key = order[next] as number;
    const place = key - Math.floor(key / count) * count;
    places[next++] = place;
    bytes += (offsets[place + 1] as number) - (offsets[place] as number);
    if (bytes < chunkBytes && next < count) continue;
    yield places.subarray(first, next);
    [first, bytes] = [next, 0];
  }
}

/** Reused, as Node collects buffers only once they add up to 32 MB. */
const USUAL_WORKSPACE = Buffer.allocUnsafeSlow(8 * CHUNK_BYTES);

/** Encodes the records at some places. Unless it is packed, the result is valid only until the next call. */
export function encodeChunk({ records, offsets, buckets }: Records, places: Uint32Array, packed: boolean): Buffer {
  let size = 0;
  for (let i = 0; i < places.length; i++)
    size += (offsets[(places[i] as number) + 1] as number) - (offsets[places[i] as number] as number);
  const addressesFrom = HEAD_BYTES + MOST_NUMBER_BYTES * places.length;
  const needed = addressesFrom + 2 * size;
  const bytes = needed <= USUAL_WORKSPACE.length ? USUAL_WORKSPACE : Buffer.allocUnsafe(needed);
  let [numbers, addresses, payloads] = [HEAD_BYTES, addressesFrom, addressesFrom + size];
  let [bucket, place, arrival] = [0, 0, 0];
  const view = viewOf(records);
  for (let i = 0; i < places.length; i++) {
    const next = places[i] as number;
    const [start, end] = [offsets[next] as number, offsets[next + 1] as number];
    const address = start + ARRIVAL_BYTES;
    const length = endOfAddress(records, start) - address;
    const payload = address + length + PAYLOAD_LENGTH_BYTES;
    const isRepeat = i > 0 && hasSameAddress(view, start, address + length, offsets[place] as number);
    const nextArrival = arrivalAt(records, start);
    numbers = writeNumber(bytes, numbers, (buckets[next] as number) - bucket);
    numbers = writeNumber(bytes, numbers, next - place);
    numbers = writeNumber(bytes, numbers, nextArrival - arrival);
    numbers = writeNumber(bytes, numbers, isRepeat ? 0 : length);
    if (!isRepeat) addresses = copySlice({ bytes: records, from: address, to: address + length }, bytes, addresses);
    let zeros = 0;
    for (let at = payload; at < end; at++) {
      const byte = records[at] as number;
      if (byte === 0) zeros++;
      bytes[payloads++] = byte;
    }
    bytes[payloads++] = 0;
    numbers = writeNumber(bytes, numbers, zeros);
    bucket = buckets[next] as number;
    place = next;
    arrival = nextArrival;
  }
  const addressBytes = addresses - addressesFrom;
  for (const [index, number] of [places.length, size, numbers - HEAD_BYTES, addressBytes].entries())
    bytes.writeUInt32LE(number, 4 * index);
  bytes
    .copyWithin(numbers, addressesFrom, addresses)
    .copyWithin(numbers + addressBytes, addressesFrom + size, payloads);
  const encoded = bytes.subarray(0, numbers + addressBytes + payloads - addressesFrom - size);
  if (!packed) return encoded;
  const params = { [constants.BROTLI_PARAM_QUALITY]: BROTLI_QUALITY, [constants.BROTLI_PARAM_LGWIN]: 17 };
  return brotliCompressSync(encoded, { params });
}

/** Gives only the records of the buckets that are wanted. */
export function decodeChunk(
  stored: Buffer,
  packed: boolean,
  isWanted: (bucket: number, place: number) => boolean = () => true,
): Chunk {
  const bytes = packed ? brotliDecompressSync(stored, { chunkSize: CHUNK_BYTES }) : stored;
  const [count = 0, size = 0, numberBytes = 0, addressBytes = 0] = [0, 4, 8, 12].map((at) => bytes.readUInt32LE(at));
  const chunk = { records: Buffer.allocUnsafe(size), offsets: [0], buckets: [] as number[], places: [] as number[] };
  let [numbers, addresses, payloads] = [HEAD_BYTES, HEAD_BYTES + numberBytes, HEAD_BYTES + numberBytes + addressBytes];
  const number = (): number => {
    let value = 0;
    for (let weight = 1, byte = 128; byte > 127; weight *= 128) {
      byte = bytes[numbers++] as number;
      value += (byte & 127) * weight;
    }
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  };
  let [bucket, place, arrival, addressLength, at] = [0, 0, 0, 0, 0];
  for (let i = 0; i < count; i++) {
    bucket += number();
    place += number();
    arrival += number();
    const newLength = number();
    addresses += newLength;
    addressLength = newLength || addressLength;
    const payload = { bytes, from: payloads, to: payloads };
    for (let zeros = number(); zeros >= 0; zeros--) payloads = bytes.indexOf(0, payloads) + 1;
    payload.to = payloads - 1;
    if (!isWanted(bucket, place)) continue;
    at = write48(chunk.records, at, arrival);
    at = copySlice({ bytes, from: addresses - addressLength, to: addresses }, chunk.records, at);
    at = copySlice(payload, chunk.records, chunk.records.writeUInt32LE(lengthOf(payload), at));
    chunk.offsets.push(at);
    chunk.buckets.push(bucket);
    chunk.places.push(place);
  }
  // A few records must not keep the room of all alive.
  chunk.records = at < size / 2 ? Buffer.from(chunk.records.subarray(0, at)) : chunk.records.subarray(0, at);
  return chunk;
}

function writeNumber(bytes: Buffer, start: number, value: number): number {
  let at = start;
  let rest = value < 0 ? -2 * value - 1 : 2 * value;
  for (; rest > 127; rest = Math.floor(rest / 128)) bytes[at++] = (rest & 127) | 128;
  bytes[at] = rest;
  return at + 1;
}
