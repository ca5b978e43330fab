import type { Slice } from "../common/slice.js";
import type { Millis } from "../common/time.js";
import type { Envelope } from "../formats/message.js";
import { recordSize, writeRecord } from "../store/records.js";

/** Messages as journal records, in a form that crosses to another thread. */
export interface Batch {
  bytes: ArrayBufferLike;
  length: number;
  count: number;
  firstReceived: Millis;
  lastReceived: Millis;
}

export class BatchBuilder {
  readonly batch: Batch;
  private readonly records: Buffer;

  constructor(bytes: ArrayBufferLike) {
    this.batch = { bytes, length: 0, count: 0, firstReceived: 0, lastReceived: 0 };
    this.records = Buffer.from(bytes);
  }

  /** False if the message does not fit. */
  add(envelope: Envelope, receivedAt: Millis, topic: Slice, payload: Slice): boolean {
    const { batch, records } = this;
    if (batch.length + recordSize(envelope, topic, payload) > records.length) return false;
    batch.length = writeRecord(records, batch.length, envelope, receivedAt, topic, payload);
    if (batch.count++ === 0) batch.firstReceived = receivedAt;
    batch.lastReceived = receivedAt;
    return true;
  }
}
