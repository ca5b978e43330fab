import { memoized } from "../common/collections.js";
import { lengthOf } from "../common/slice.js";
import type { Millis } from "../common/time.js";
import type { MappingTable } from "../mapping/mapping-table.js";
import { Recorder } from "../record/recorder.js";
import { latestArrivals } from "../store/clock-gaps.js";
import { type JournalFilter, messageAt } from "../store/journal.js";
import type { Located } from "../store/located.js";
import type { ClockReview } from "../store/meta.js";
import { MessageReader } from "../store/records.js";
import { Store } from "../store/store.js";

/** An import's message can hold thousands of values. If many were kept, the garbage collector would copy them all. */
const IMPORTED_BYTES_AT_ONCE = 16 * 1024;

/** What the journal gives for some MaLos, in a scratch store. It is made by the code that records live messages. */
export class Rebuild {
  readonly scratch: Store;
  /** The last message that the scratch store has seen. */
  position = 0;
  private readonly recorder: Recorder;
  private readonly latestArrival: (sequence: number, receivedAt: Millis) => Millis;

  constructor(
    private readonly store: Store,
    mappings: MappingTable,
    malos: Set<string>,
    private readonly filter: JournalFilter,
    clock: ClockReview | undefined,
  ) {
    this.scratch = Store.scratch(store.path);
    const isWanted = (malo: string): boolean => malos.has(malo);
    this.recorder = new Recorder(this.scratch, mappings, { values: isWanted, rejects: isWanted });
    this.latestArrival = latestArrivals(clock);
  }

  /** Reads one more portion of the journal. */
  step(): void {
    const { found, upTo } = this.store.journal.read(this.position, this.filter);
    this.position = upTo;
    if (found.length === 0) return;
    const isInert = memoized((topic: string) => this.store.imports.isInert({ input: "import", topic }));
    this.scratch.write(() => {
      const reader = new MessageReader();
      for (let next = 0; next < found.length; )
        this.recorder.record((take) => {
          for (let imported = 0; next < found.length && imported < IMPORTED_BYTES_AT_ONCE; ) {
            const located = found[next++] as Located;
            const { sequence, bucket } = located;
            const message = messageAt(located, reader);
            if (message.input === "import" && isInert(message.topic)) continue;
            take(message, sequence, this.latestArrival(sequence, message.receivedAt), () => bucket);
            if (message.input === "import") imported += lengthOf(message.payload);
          }
        });
    });
  }

  /** Reads up to the head as it is now; a daemon that is faster than we are must not keep us here. */
  catchUp(): void {
    for (const head = this.store.journal.head(); this.position < head; ) this.step();
  }

  close(): void {
    this.scratch.close();
  }
}
