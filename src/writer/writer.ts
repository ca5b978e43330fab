import type { Millis } from "../common/time.js";
import type { Batch } from "../intake/batch.js";
import type { Feed } from "../mapping/types.js";
import { Recorder } from "../record/recorder.js";
import type { Tally } from "../record/tally.js";
import { findDrift } from "../replay/drift.js";
import { fingerprint } from "../replay/fingerprint.js";
import type { MetaValues } from "../store/meta.js";
import { RecordReader } from "../store/records.js";
import type { Store } from "../store/store.js";

const CLOCK_OBSERVED_EVERY_MS = 20_000;

/** Everything that the daemon writes to the store. Each method is one transaction, and on disk when it returns. */
export class Writer {
  private recorder: Recorder;
  /** Feeds that the store has not been told of. No row may be written before it knows which series they make stale. */
  private unannounced: Feed[] | undefined;
  private clockSeenAt = Number.NaN;

  constructor(
    private readonly store: Store,
    feeds: Feed[],
  ) {
    this.recorder = new Recorder(store, feeds);
    this.unannounced = feeds;
  }

  use(feeds: Feed[]): void {
    this.recorder = new Recorder(this.store, feeds);
    this.unannounced = feeds;
  }

  commit({ bytes, length, count, firstReceived, lastReceived }: Batch): Tally {
    const records = Buffer.from(bytes, 0, length);
    return this.transaction(() => {
      this.observeClock(firstReceived);
      let sequence = this.store.journal.append(records, count, lastReceived);
      this.observeClock(lastReceived);
      return this.recorder.record((take) => {
        for (const reader = new RecordReader(records); !reader.done; ) {
          const message = reader.next();
          take(message, sequence++, message.receivedAt);
        }
      });
    });
  }

  /** `now` is given only if no message from before it is still to be committed. */
  note(values: Partial<MetaValues>, now: Millis | undefined): void {
    this.transaction(() => {
      if (now !== undefined) this.observeClock(now);
      for (const key of Object.keys(values) as (keyof MetaValues)[])
        this.store.meta.set(key, values[key] as MetaValues[typeof key]);
    });
  }

  private observeClock(now: Millis): void {
    if (Math.abs(now - this.clockSeenAt) < CLOCK_OBSERVED_EVERY_MS) return;
    this.store.clockGaps.observe(now, this.store.journal.head());
    this.clockSeenAt = now;
  }

  private transaction<T>(work: () => T): T {
    const { store, unannounced, clockSeenAt } = this;
    try {
      const result = store.write(() => {
        if (unannounced) {
          store.meta.set("feeds", fingerprint(unannounced));
          store.series.markStale(findDrift(store, unannounced).stale);
        }
        return work();
      });
      this.unannounced = undefined;
      return result;
    } catch (error) {
      this.clockSeenAt = clockSeenAt;
      throw error;
    }
  }
}
