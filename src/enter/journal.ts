import { sliceOf } from "../common/slice.js";
import type { Millis } from "../common/time.js";
import { type EnteredBy, type Envelope, PLAIN_ENVELOPE } from "../formats/message.js";
import { type Batch, BatchBuilder } from "../intake/batch.js";
import { recordSize } from "../store/records.js";
import type { Store } from "../store/store.js";

export interface Written {
  envelope: Envelope;
  topic: string;
  payload: string;
}

export function enteredMessage(input: EnteredBy, malo: string, topic: string, payload: string): Written {
  return { envelope: { ...PLAIN_ENVELOPE, input, sender: malo }, topic, payload };
}

/** Messages that no socket has brought, as journal records. */
export function batchOf(messages: Written[], now: Millis): Batch {
  const parts = messages.map(({ envelope, topic, payload }) => [envelope, sliceOf(topic), sliceOf(payload)] as const);
  const builder = new BatchBuilder(new ArrayBuffer(parts.reduce((sum, part) => sum + recordSize(...part), 0)));
  for (const [envelope, topic, payload] of parts) builder.add(envelope, now, topic, payload);
  return builder.batch;
}

export function recordsOf(messages: Written[], now: Millis): Buffer {
  const { bytes, length } = batchOf(messages, now);
  return Buffer.from(bytes, 0, length);
}

/** The time zone for an `EnteredHead`. Call it in a write transaction. */
export function enteredTimezone({ meta }: Store, configured: string): string {
  if (!meta.get("entered_timezone")) meta.set("entered_timezone", configured);
  return meta.get("entered_timezone") as string;
}
