import { codeTable } from "../common/collections.js";
import { copySlice, lengthOf, type Slice, sliceOf, textOf } from "../common/slice.js";
import type { Millis } from "../common/time.js";
import { type Envelope, type Message, PLAIN_ENVELOPE, type Retain } from "../formats/message.js";

/*
 * The journal's record format. Inputs write messages in it straight away, so that the same bytes cross to the writer
 * thread, enter the journal and are read by replay. Numbers are little-endian.
 *
 *   arrival (6): milliseconds
 *   input (1)
 *   flags (1): QoS 0-1, retain 2-3, truncated 4, duplicate 5, named 6
 *   connection (6)
 *   topic: length (2), bytes
 *   feed and sender, if named: each length (2), UTF-8
 *   payload: length (4), bytes
 */
const INPUT = codeTable<Envelope["input"]>({
  broker: 1,
  listen: 2,
  webhook: 3,
  replay: 4,
  pull: 5,
  import: 6,
  set: 7,
  withdraw: 8,
  gone: 9,
  salvaged: 10,
});
const RETAIN = codeTable<Retain>({ no: 0, unknown: 1, published: 2, replayed: 3 });
const TRUNCATED = 16;
const DUPLICATE = 32;
const NAMED = 64;
export const ARRIVAL_BYTES = 6;
export const PAYLOAD_LENGTH_BYTES = 4;
const HEAD_BYTES = 14;
const NO_BYTES = Buffer.alloc(0);
const FIXED_BYTES = HEAD_BYTES + 6;

/** At least the size of the record. */
export function recordSize({ feed, sender }: Envelope, topic: Slice, payload: Slice): number {
  return FIXED_BYTES + lengthOf(topic) + lengthOf(payload) + 4 + 3 * (feed.length + sender.length);
}

export function mostRecordsIn(records: Buffer): number {
  return Math.floor(records.length / FIXED_BYTES);
}

/** Returns the offset after the record. */
export function writeRecord(
  target: Buffer,
  offset: number,
  envelope: Envelope,
  receivedAt: Millis,
  topic: Slice,
  payload: Slice,
): number {
  const named = envelope.feed !== "" || envelope.sender !== "";
  const marks = (envelope.duplicate ? DUPLICATE : 0) | (envelope.truncated ? TRUNCATED : 0) | (named ? NAMED : 0);
  let at = write48(target, offset, Math.max(0, receivedAt));
  target[at++] = INPUT.codes[envelope.input];
  target[at++] = envelope.qos | (RETAIN.codes[envelope.retain] << 2) | marks;
  at = write48(target, at, envelope.connection);
  at = copySlice(topic, target, target.writeUInt16LE(lengthOf(topic), at));
  if (named) at = writeName(target, writeName(target, at, envelope.feed), envelope.sender);
  return copySlice(payload, target, target.writeUInt32LE(lengthOf(payload), at));
}

/** The record of a message that we make up ourselves. */
export function recordOf(input: Envelope["input"], receivedAt: Millis, text = ""): Buffer {
  const [envelope, topic, payload] = [{ ...PLAIN_ENVELOPE, input }, sliceOf(""), sliceOf(text)];
  const record = Buffer.allocUnsafe(recordSize(envelope, topic, payload));
  return record.subarray(0, writeRecord(record, 0, envelope, receivedAt, topic, payload));
}

/** A copy of the record at an offset, with another payload. */
export function withPayload(records: Buffer, offset: number, text: string): Buffer {
  const address = records.subarray(offset, endOfAddress(records, offset));
  const record = Buffer.concat([address, Buffer.alloc(PAYLOAD_LENGTH_BYTES), Buffer.from(text)]);
  record.writeUInt32LE(record.length - address.length - PAYLOAD_LENGTH_BYTES, address.length);
  return record;
}

/** In halves that fit a small integer, as Node's own methods allocate a number for each call. */
function read48(bytes: Buffer, at: number): number {
  return read24(bytes, at) + read24(bytes, at + 3) * 2 ** 24;
}

function read24(bytes: Buffer, at: number): number {
  return (bytes[at] as number) | ((bytes[at + 1] as number) << 8) | ((bytes[at + 2] as number) << 16);
}

export function write48(bytes: Buffer, at: number, value: number): number {
  const [low, high] = [value & 0xff_ffff, (value / 2 ** 24) | 0];
  for (let i = 0; i < 3; i++) {
    bytes[at + i] = low >> (8 * i);
    bytes[at + 3 + i] = high >> (8 * i);
  }
  return at + 6;
}

function writeName(target: Buffer, offset: number, name: string): number {
  const length = target.write(name, offset + 2);
  return target.writeUInt16LE(length, offset) + length;
}

export function arrivalAt(records: Buffer, offset: number): Millis {
  return read48(records, offset);
}

/** Where the payload's length stands, in the record that starts at an offset. */
export function endOfAddress(records: Buffer, offset: number): number {
  let at = offset + HEAD_BYTES;
  for (let fields = (records[offset + 7] as number) & NAMED ? 3 : 1; fields > 0; fields--)
    at += 2 + ((records[at] as number) | ((records[at + 1] as number) << 8));
  return at;
}

export function endOfRecord(records: Buffer, offset: number): number {
  const at = endOfAddress(records, offset);
  return at + PAYLOAD_LENGTH_BYTES + records.readUInt32LE(at);
}

export function viewOf({ buffer, byteOffset, length }: Buffer): DataView {
  return new DataView(buffer, byteOffset, length);
}

/** Whether the record at `other` starts like the one whose address ends at `end`, as when one meter sends its day. */
export function hasSameAddress(records: DataView, offset: number, end: number, other: number): boolean {
  if (other + end - offset > records.byteLength) return false;
  // From the end, where topics differ. The lengths are among these bytes.
  for (let at = end - offset - 4; at > ARRIVAL_BYTES; at -= 4)
    if (records.getInt32(offset + at) !== records.getInt32(other + at)) return false;
  return records.getInt32(offset + ARRIVAL_BYTES) === records.getInt32(other + ARRIVAL_BYTES);
}

/** Reads records into one object, which is valid until the next call. The payload stays where it is. */
export class MessageReader {
  private readonly message: Message = {
    input: "replay",
    qos: 0,
    retain: "no",
    duplicate: false,
    connection: 0,
    truncated: false,
    feed: "",
    sender: "",
    receivedAt: 0,
    topic: "",
    payload: { bytes: NO_BYTES, from: 0, to: 0 },
    pathHash: 0,
  };
  private view = viewOf(NO_BYTES);
  private lastOffset = 0;

  read(records: Buffer, offset: number): Message {
    const { message } = this;
    const { payload } = message;
    const end = endOfAddress(records, offset);
    const isSameBuffer = records === payload.bytes;
    if (!isSameBuffer) {
      payload.bytes = records;
      this.view = viewOf(records);
    }
    if (!isSameBuffer || !hasSameAddress(this.view, offset, end, this.lastOffset))
      this.readAddress(records, offset, end);
    this.lastOffset = offset;
    message.receivedAt = arrivalAt(records, offset);
    payload.from = end + PAYLOAD_LENGTH_BYTES;
    payload.to = payload.from + this.view.getUint32(end, true);
    return message;
  }

  private readAddress(records: Buffer, offset: number, end: number): void {
    const { message, view } = this;
    const flags = records[offset + 7] as number;
    message.input = INPUT.names[records[offset + 6] as number] as Envelope["input"];
    message.qos = flags & 3;
    message.retain = RETAIN.names[(flags >> 2) & 3] as Retain;
    message.duplicate = (flags & DUPLICATE) !== 0;
    message.truncated = (flags & TRUNCATED) !== 0;
    message.connection = read48(records, offset + 8);
    const topic = nameAt(records, offset + HEAD_BYTES);
    const feed = flags & NAMED ? nameAt(records, topic.to) : undefined;
    message.topic = textOf(topic);
    message.feed = feed ? textOf(feed) : "";
    message.sender = feed ? textOf(nameAt(records, feed.to)) : "";
    let hash = 0;
    for (let at = end - 4; at >= offset + HEAD_BYTES - 1; at -= 4)
      hash = Math.imul(hash ^ (hash >>> 15) ^ view.getInt32(at, true), 0x9e3779b1);
    message.pathHash = hash;
  }
}

function nameAt(bytes: Buffer, at: number): Slice {
  return { bytes, from: at + 2, to: at + 2 + bytes.readUInt16LE(at) };
}
