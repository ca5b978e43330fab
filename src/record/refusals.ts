import { getOrAdd } from "../common/collections.js";
import { lengthOf, textOf } from "../common/slice.js";
import { clip, thousands } from "../common/text.js";
import type { Seconds } from "../common/time.js";
import type { Message } from "../formats/message.js";
import { type Reject, showReading } from "../formats/reading.js";
import type { UnmappedReading } from "../mapping/interpreter.js";
import type { UnmappedSource } from "../mapping/types.js";
import type { RejectTotal, StoredReject } from "../store/rejects.js";
import type { Store } from "../store/store.js";
import type { UnmappedInBucket } from "../store/unmapped.js";

const MAX_REJECTS_PER_MESSAGE = 10_000;
const TOO_MANY: Reject = {
  code: "too_large",
  message: `the message has over ${thousands(MAX_REJECTS_PER_MESSAGE)} rejects; the rest are not listed`,
};
const MAX_NAME_LENGTH = 1024;
/** The names of a message's unmapped sources may take this many times its size. A long one takes a page of the store. */
const NAMES_PER_BYTE = 4;
const [LONG_NAME, PAGE_BYTES] = [256, 4096];
const SAMPLE_LENGTH = 200;
const KEPT_IN_MEMORY = 4096;

/** What a reject keeps of its message. */
export type RejectedMessage = Pick<StoredReject, "sequence" | "bucket" | "received">;

/** Records what did not become a value during one transaction: rejects and unmapped sources. */
export class Refusals {
  private readonly totals: RejectTotal[] = [];
  private readonly positions = new Map<number, number>();
  private rejects: StoredReject[] = [];
  private readonly unmappedSources = new Map<string, UnmappedInBucket>();
  private unlisted = 0;
  /** Of the message that is being read, whose bucket is known only at its end. */
  private readonly newSources = new Map<string, UnmappedInBucket>();
  private nameBytes = 0;

  constructor(
    private readonly store: Store,
    private readonly skipsLists = false,
  ) {}

  reject(message: RejectedMessage, feed: string, reject: Reject, malo = "", stamp?: Seconds): void {
    const { sequence } = message;
    const position = this.positions.get(sequence) ?? 0;
    if (position > MAX_REJECTS_PER_MESSAGE) return;
    this.positions.set(sequence, position + 1);
    const listed = position < MAX_REJECTS_PER_MESSAGE ? reject : TOO_MANY;
    this.rejects.push({ ...message, malo, position, stamp: stamp ?? null, feed, ...listed });
  }

  unmapped(message: Message, source: UnmappedSource, details: UnmappedReading | undefined): void {
    const { feed } = source;
    const [topic, device, key] = [source.topic, source.device, source.key].map((name) =>
      clip(name, MAX_NAME_LENGTH),
    ) as [string, string, string];
    const name = `${feed}\0${topic}\0${device.length}\0${device}${key}`;
    let entry = this.newSources.get(name);
    if (!entry) {
      if (this.nameBytes > NAMES_PER_BYTE * lengthOf(message.payload) + PAGE_BYTES) {
        this.unlisted++;
        return;
      }
      this.nameBytes += name.length > LONG_NAME ? PAGE_BYTES : name.length;
      const sample = details && topic === "" ? showReading(details.reading) : textOf(message.payload);
      const seen = { firstSeen: message.receivedAt, lastSeen: message.receivedAt, sample: clip(sample, SAMPLE_LENGTH) };
      entry = { bucket: 0, feed, topic, device, key, count: 0, isMapped: 0, hasGoodStamp: 0, ...seen };
      this.newSources.set(name, entry);
    }
    entry.count++;
    if (details?.isMapped) entry.isMapped = 1;
    if (details?.hasGoodStamp) entry.hasGoodStamp = 1;
  }

  endOfMessage(sequence: number, bucket: number): void {
    for (let i = this.rejects.length - 1; i >= 0 && this.rejects[i]?.sequence === sequence; i--)
      (this.rejects[i] as StoredReject).bucket = bucket;
    if (this.newSources.size > 0) {
      for (const [name, entry] of this.newSources) {
        const known = getOrAdd(this.unmappedSources, `${bucket} ${name}`, () => ({ ...entry, bucket, count: 0 }));
        known.count += entry.count;
        known.lastSeen = entry.lastSeen;
        known.hasGoodStamp |= entry.hasGoodStamp;
      }
      this.newSources.clear();
      this.nameBytes = 0;
    }
    if (this.rejects.length + this.unmappedSources.size >= KEPT_IN_MEMORY) this.save();
  }

  finish(): RejectTotal[] {
    this.save();
    this.store.meta.add("unlisted_readings", this.unlisted);
    return this.totals;
  }

  private save(): void {
    if (!this.skipsLists) {
      if (this.rejects.length > 0) this.totals.push(...this.store.rejects.add(this.rejects));
      if (this.unmappedSources.size > 0) this.store.unmapped.add(this.unmappedSources.values());
    }
    this.rejects = [];
    this.unmappedSources.clear();
  }
}
