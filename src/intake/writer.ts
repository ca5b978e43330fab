import type { Millis } from "../common/time.js";
import { staleMalos } from "../mapping/recipes.js";
import type { Feed } from "../mapping/types.js";
import type { MetaValues } from "../store/meta.js";
import { usedRecipes } from "../store/recipes.js";
import { RecordReader } from "../store/records.js";
import type { Store } from "../store/store.js";
import type { Batch } from "./batch.js";
import { fingerprint } from "./fingerprint.js";
import { Recorder } from "./recorder.js";
import type { Tally } from "./tally.js";

/** Everything that the daemon writes to the store. Each method is one transaction, and on disk when it returns. */
export class Writer {
  private recorder: Recorder;
  /** Feeds that the store has not been told of. No row may be written before it knows which series they make stale. */
  private unannounced: Feed[] | undefined;
  private clockObserved = false;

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

  commit({ bytes, length, count, lastReceived }: Batch): Tally {
    const records = Buffer.from(bytes, 0, length);
    return this.transaction(lastReceived, () => {
      let sequence = this.store.journal.append(records, count, lastReceived);
      return this.recorder.record((take) => {
        for (const reader = new RecordReader(records); !reader.done; ) {
          const message = reader.next();
          take(message, sequence++, message.receivedAt);
        }
      });
    });
  }

  note(values: Partial<MetaValues>, now: Millis): void {
    this.clockObserved = false;
    this.transaction(now, () => {
      for (const key of Object.keys(values) as (keyof MetaValues)[])
        this.store.meta.set(key, values[key] as MetaValues[typeof key]);
    });
  }

  private transaction<T>(now: Millis, work: () => T): T {
    const { store, unannounced } = this;
    const result = store.write(() => {
      if (!this.clockObserved) store.clockGaps.observe(now, store.journal.head());
      if (unannounced) {
        store.meta.set("feeds", fingerprint(unannounced));
        store.series.markStale(staleMalos(unannounced, usedRecipes(store.recipes.list())));
      }
      return work();
    });
    this.unannounced = undefined;
    this.clockObserved = true;
    return result;
  }
}
