import type { Millis } from "../common/time.js";
import { type Envelope, INPUTS, type Message } from "../feeds/message.js";

/*
 * The journal's record format. Inputs write messages in it straight away, so that the same bytes cross to the writer
 * thread, enter the journal and are read by replay. Numbers are little-endian.
 *
 *   flags (1): input 0-1, QoS 2-3, retained 4, truncated 5, named 6
 *   arrival (6): milliseconds
 *   topic: length (2), bytes
 *   feed and sender, if named: each length (2), UTF-8
 *   payload: length (4), bytes
 */
const SOURCES = [...INPUTS, "replay"] as const;
const RETAINED = 16;
const TRUNCATED = 32;
const NAMED = 64;
const FIXED_BYTES = 13;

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
  const marks = (envelope.retained ? RETAINED : 0) | (envelope.truncated ? TRUNCATED : 0) | (named ? NAMED : 0);
  target[offset] = SOURCES.indexOf(envelope.input) | (envelope.qos << 2) | marks;
  let at = target.writeUIntLE(Math.max(0, receivedAt), offset + 1, 6);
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
  offset = 0;

  constructor(private readonly records: Buffer) {}

  get done(): boolean {
    return this.offset >= this.records.length;
  }

  /** Bytes that are not UTF-8 are read as U+FFFD, so that a badly encoded name does not cost its neighbours. */
  next(): Message {
    const { records } = this;
    const flags = records[this.offset] as number;
    const receivedAt = records.readUIntLE(this.offset + 1, 6);
    this.offset += 7;
    const topic = this.text(2);
    const feed = flags & NAMED ? this.text(2) : "";
    const sender = flags & NAMED ? this.text(2) : "";
    return {
      input: SOURCES[flags & 3] as Envelope["input"],
      qos: (flags >> 2) & 3,
      retained: (flags & RETAINED) !== 0,
      truncated: (flags & TRUNCATED) !== 0,
      feed,
      sender,
      receivedAt,
      topic,
      payload: this.text(4),
    };
  }

  skip(): void {
    const { records } = this;
    let at = this.offset + 7;
    for (let fields = (records[this.offset] as number) & NAMED ? 3 : 1; fields > 0; fields--)
      at += 2 + records.readUInt16LE(at);
    this.offset = at + 4 + records.readUInt32LE(at);
  }

  private text(lengthBytes: 2 | 4): string {
    const start = this.offset + lengthBytes;
    this.offset =
      start + (lengthBytes === 2 ? this.records.readUInt16LE(this.offset) : this.records.readUInt32LE(this.offset));
    return this.records.toString("utf8", start, this.offset);
  }
}
