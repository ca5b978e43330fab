import { textOf } from "../common/slice.js";
import { noteOutdatedLists } from "../replay/adopt.js";
import { Locator } from "../replay/locator.js";
import type { ReplayHost } from "../replay/replay.js";
import { inTurns } from "../replay/turns.js";
import { messageAt } from "../store/journal.js";
import type { Head } from "../store/journal-heads.js";
import type { Located } from "../store/located.js";
import { MessageReader, withPayload } from "../store/records.js";
import type { Store } from "../store/store.js";
import { Cutter } from "./cutter.js";
import type { Scope } from "./scope.js";

/** Takes what an erasure covers out of the journal, a segment at a time. The oldest goes first, so no older version comes back. */
export class JournalCut {
  /** Messages that go whole, and those that keep other readings. */
  readonly counts = { removed: 0, cut: 0 };
  readonly cutter: Cutter;
  /** The buckets that still have messages, up to `position`. */
  readonly liveBuckets = new Set<number>();
  position = 0;
  private readonly touchedBuckets = new Set<number>();
  private readonly locatedBuckets: Set<number>;
  private readonly names: Buffer[];
  private noted = 0;

  constructor(
    private readonly store: Store,
    private readonly scope: Scope,
    private readonly host: ReplayHost,
  ) {
    this.cutter = new Cutter(store, scope, host.now());
    const locator = store.read(() => new Locator(store));
    this.locatedBuckets = new Set(locator.bucketsOf(scope.mappings, locator.enteredBuckets(scope.malos)));
    this.names = [...scope.names].map((name) => Buffer.from(name));
  }

  /** Up to `head`, which must end a segment. Without `applies`, it only counts. */
  async run(head: number, applies: boolean): Promise<void> {
    const { store } = this;
    while (this.position < head) {
      const heads = store.read(() => store.journal.segmentOf(this.position + 1));
      const rewrites = heads.flatMap((one) => {
        const left = this.cutChunk(one);
        return left && applies ? store.journal.prepareRewrite(one, left) : [];
      });
      if (rewrites.length > 0) await inTurns(store, this.writing(rewrites));
      this.position = heads[0].first + heads[0].count - 1;
      this.host.onProgress("reading", this.position, head);
    }
  }

  /** Whatever replay comes next takes the rows and lists away, even if this process does not live to. */
  private *writing(rewrites: (() => void)[]): Generator<void> {
    const size = this.cutter.malos.size + this.touchedBuckets.size;
    if (size > this.noted) noteOutdatedLists(this.store, [...this.cutter.malos], [...this.touchedBuckets]);
    this.noted = size;
    for (const rewrite of rewrites) yield rewrite();
  }

  /** Undefined if it stays as it is. */
  private cutChunk(head: Head): Located[] | undefined {
    const all = this.store.journal.locate(head);
    // The index knows nothing of a name in a message that no feed could read.
    const mayName = this.scope.isEveryone || this.names.some((name) => all[0]?.records.includes(name));
    const left: Located[] = [];
    const reader = new MessageReader();
    let isChanged = false;
    for (const located of all) {
      const { bucket, records, offset } = located;
      const suspect = mayName || this.locatedBuckets.has(bucket) ? messageAt(located, reader) : undefined;
      const whole = suspect ? textOf(suspect.payload) : "";
      const payload = suspect ? this.cutter.cut(suspect, whole) : whole;
      if (payload !== undefined) this.liveBuckets.add(bucket);
      if (payload === whole) {
        left.push(located);
        continue;
      }
      isChanged = true;
      this.touchedBuckets.add(bucket);
      this.counts[payload === undefined ? "removed" : "cut"]++;
      if (payload !== undefined) left.push({ ...located, records: withPayload(records, offset, payload), offset: 0 });
    }
    return isChanged ? left : undefined;
  }
}
