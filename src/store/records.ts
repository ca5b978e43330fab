import { codeTable } from "../common/collections.js";
import type { Millis } from "../common/time.js";
import type { Envelope, Message, Retain } from "../formats/message.js";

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
const INPUT = codeTable<Envelope["input"]>({ broker: 1, listen: 2, webhook: 3, replay: 4 });
const RETAIN = codeTable<Retain>({ no: 0, unknown: 1, published: 2, replayed: 3 });
const TRUNCATED = 16;
const DUPLICATE = 32;
const NAMED = 64;
export const ARRIVAL_BYTES = 6;
export const PAYLOAD_LENGTH_BYTES = 4;
const HEAD_BYTES = 14;
const FIXED_BYTES = HEAD_BYTES + 6;

/** At least the size of the record. */
export function recordSize({ feed, sender }: Envelope, topic: Uint8Array, payload: Uint8Array): number {
  return FIXED_BYTES + topic.length + payload.length + 4 + 3 * (feed.length + sender.length);
}

/** Returns the offset after the record. */
export function writeRecord(
  target: Buffer,
  offset: number,
  envelope: Envelope,
  receivedAt: Millis,
  topic: Uint8Array,
  payload: Uint8Array,
): number {
  const named = envelope.feed !== "" || envelope.sender !== "";
  const marks = (envelope.duplicate ? DUPLICATE : 0) | (envelope.truncated ? TRUNCATED : 0) | (named ? NAMED : 0);
  let at = target.writeUIntLE(Math.max(0, receivedAt), offset, ARRIVAL_BYTES);
  target[at++] = INPUT.codes[envelope.input];
  target[at++] = envelope.qos | (RETAIN.codes[envelope.retain] << 2) | marks;
  at = target.writeUIntLE(envelope.connection, at, 6);
  at = target.writeUInt16LE(topic.length, at);
  target.set(topic, at);
  at += topic.length;
  if (named) at = writeName(target, writeName(target, at, envelope.feed), envelope.sender);
  at = target.writeUInt32LE(payload.length, at);
  target.set(payload, at);
  return at + payload.length;
}

function writeName(target: Buffer, offset: number, name: string): number {
  const length = target.write(name, offset + 2);
  return target.writeUInt16LE(length, offset) + length;
}

export class RecordReader {
  constructor(
    private readonly records: Buffer,
    public offset = 0,
  ) {}

  get done(): boolean {
    return this.offset >= this.records.length;
  }

  /** Bytes that are not UTF-8 are read as U+FFFD, so that a badly encoded name does not cost its neighbours. */
  next(): Message {
    const { records } = this;
    const receivedAt = records.readUIntLE(this.offset, ARRIVAL_BYTES);
    const input = INPUT.names[records[this.offset + 6] as number] as Envelope["input"];
    const flags = records[this.offset + 7] as number;
    const connection = records.readUIntLE(this.offset + 8, 6);
    this.offset += HEAD_BYTES;
    const topic = this.text(2);
    const feed = flags & NAMED ? this.text(2) : "";
    const sender = flags & NAMED ? this.text(2) : "";
    return {
      input,
      qos: flags & 3,
      retain: RETAIN.names[(flags >> 2) & 3] as Retain,
      duplicate: (flags & DUPLICATE) !== 0,
      connection,
      truncated: (flags & TRUNCATED) !== 0,
      feed,
      sender,
      receivedAt,
      topic,
      payload: this.text(4),
    };
  }

  /** When the next message arrived. */
  get receivedAt(): Millis {
    return this.records.readUIntLE(this.offset + 8, 6);
  }

  skip(): void {
    const at = this.endOfAddress(this.offset);
    this.offset = at + PAYLOAD_LENGTH_BYTES + this.records.readUInt32LE(at);
  }

  /** Where the payload's length stands, in the record that starts at an offset. */
  endOfAddress(offset: number): number {
    const { records } = this;
    let at = offset + HEAD_BYTES;
    for (let fields = (records[offset + 7] as number) & NAMED ? 3 : 1; fields > 0; fields--)
      at += 2 + ((records[at] as number) | ((records[at + 1] as number) << 8));
    return at;
  }

  private text(lengthBytes: 2 | 4): string {
    const start = this.offset + lengthBytes;
    this.offset =
      start + (lengthBytes === 2 ? this.records.readUInt16LE(this.offset) : this.records.readUInt32LE(this.offset));
    return this.records.toString("utf8", start, this.offset);
  }
}
