import { setTimeout as sleep } from "node:timers/promises";
import type { Slice } from "../common/slice.js";
import type { Millis } from "../common/time.js";
import type { Envelope } from "../formats/message.js";
import { recordSize } from "../store/records.js";
import { type Batch, BatchBuilder } from "./batch.js";

/** Bounds the memory of one transaction, and how long the first message in it waits for its ack. */
const BATCH_BYTES = 4 * 1024 * 1024;
/** Half of the largest MQTT 5 window, so that a broker fills one batch while the other is being committed. */
export const BATCH_MESSAGES = 2 ** 15;
/** Holds a full MQTT 5 window of single values twice over, so a slow commit does not stop us from reading. */
const MAX_WAITING_BYTES = 16 * 1024 * 1024;
const LONGEST_PAUSE_MS = 1000;

export interface Committer {
  /** Resolves once the batch is on disk. */
  commit(batch: Batch): Promise<void>;
  failed(error: unknown, failingForMs: number): void;
}

interface Waiting {
  builder: BatchBuilder;
  afterwards: (() => void)[];
}

/**
 * Group commit: all that has arrived while one transaction runs goes into the next, and nothing waits for a timer or
 * a batch size. A failed batch is retried until it succeeds, so no later message can overtake it.
 */
export class Intake {
  /** Oldest first. The first may be with the committer. */
  private readonly queue: Waiting[] = [];
  /** The batch that still takes messages. */
  private open: Waiting | undefined;
  private readonly spareBuffers: ArrayBufferLike[] = [];
  private waitingBytes = 0;
  private working = false;
  private waitingForRoom: (() => void)[] = [];
  private failingSince: number | undefined;

  constructor(private readonly committer: Committer) {}

  get hasRoom(): boolean {
    return this.waitingBytes < MAX_WAITING_BYTES;
  }

  get isIdle(): boolean {
    return this.queue.length === 0;
  }

  get waitingMessages(): number {
    return this.queue.reduce((sum, { builder }) => sum + builder.batch.count, 0);
  }

  /** For how long every commit has failed; 0 if the last one succeeded. */
  get failingForMs(): number {
    return this.failingSince === undefined ? 0 : performance.now() - this.failingSince;
  }

  /** Copies the message. It is never refused: an input that sees no room stops reading instead. */
  add(envelope: Envelope, receivedAt: Millis, topic: Slice, payload: Slice): void {
    if (this.open?.builder.batch.count === BATCH_MESSAGES) this.open = undefined;
    const before = this.open?.builder.batch.length ?? 0;
    if (this.open?.builder.add(envelope, receivedAt, topic, payload)) {
      this.waitingBytes += this.open.builder.batch.length - before;
      return;
    }
    const size = recordSize(envelope, topic, payload);
    const bytes =
      size > BATCH_BYTES ? new ArrayBuffer(size) : (this.spareBuffers.pop() ?? new SharedArrayBuffer(BATCH_BYTES));
    this.open = { builder: new BatchBuilder(bytes), afterwards: [] };
    this.queue.push(this.open);
    this.add(envelope, receivedAt, topic, payload);
    if (!this.working) setImmediate(() => void this.work());
    this.working = true;
  }

  /** Calls back once all that has been added so far is on disk. Callbacks run in the order they were given. */
  afterCommit(callback: () => void): void {
    const last = this.queue.at(-1);
    if (last) last.afterwards.push(callback);
    else callback();
  }

  committed(): Promise<void> {
    return new Promise((resolve) => this.afterCommit(resolve));
  }

  whenRoom(callback: () => void): void {
    if (this.hasRoom) callback();
    else this.waitingForRoom.push(callback);
  }

  private async work(): Promise<void> {
    for (let next = this.queue[0]; next; next = this.queue[0]) {
      if (this.open === next) this.open = undefined;
      const { batch } = next.builder;
      await this.commit(batch);
      this.waitingBytes -= batch.length;
      if (batch.bytes instanceof SharedArrayBuffer) this.spareBuffers.push(batch.bytes);
      // Still in the queue, so that a callback given by one of these runs after the rest.
      for (const callback of next.afterwards) callback();
      this.queue.shift();
      if (this.hasRoom && this.waitingForRoom.length > 0) {
        const waiting = this.waitingForRoom;
        this.waitingForRoom = [];
        for (const callback of waiting) this.whenRoom(callback);
      }
    }
    this.working = false;
  }

  private async commit(batch: Batch): Promise<void> {
    for (;;) {
      try {
        await this.committer.commit(batch);
        this.failingSince = undefined;
        return;
      } catch (error) {
        this.failingSince ??= performance.now();
        this.committer.failed(error, this.failingForMs);
        await sleep(Math.min(LONGEST_PAUSE_MS, this.failingForMs / 10));
      }
    }
  }
}
