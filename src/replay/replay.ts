import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../common/errors.js";
import { compareText } from "../common/text.js";
import type { Millis } from "../common/time.js";
import type { Feed } from "../mapping/types.js";
import { Recorder } from "../record/recorder.js";
import { isDaemonRunning } from "../store/lock.js";
import { RecordReader } from "../store/records.js";
import { Store } from "../store/store.js";
import { findDrift } from "./drift.js";
import { fingerprint } from "./fingerprint.js";
import { type Difference, reconcileMalo } from "./replay-diff.js";

export interface ReplayOptions {
  apply: boolean;
  now(): Millis;
  onProgress(phase: "reading" | "comparing", done: number, total: number): void;
}

export interface ReplayResult {
  /** Only the MaLos that differ. */
  differences: Difference[];
  rejects: { before: number; after: number };
}

const BYTES_PER_STEP = 4 * 1024 * 1024;
const REJECTS_PER_STEP = 20_000;
/** How long the write lock is held at a time, and how long the daemon then gets to take it. */
const TURN_MS = 100;
const PAUSE_MS = 25;

/**
 * Rebuilds all rows from the journal in a scratch store, then brings the real one in line, MaLo by MaLo. Each turn
 * first catches up with the journal while it holds the write lock, so an old message never beats a newer one. A MaLo
 * changes within one transaction, so a killed replay leaves each either as it was or mended.
 */
export async function replay(store: Store, feeds: Feed[], options: ReplayOptions): Promise<ReplayResult> {
  const rebuilt = Store.scratch();
  try {
    return await new Replay(store, rebuilt, feeds, options).run();
  } finally {
    rebuilt.close();
  }
}

class Replay {
  private readonly recorder: Recorder;
  private readonly fingerprint: string;
  private readonly latestArrival: (sequence: number, receivedAt: Millis) => Millis;
  /** The last message that `rebuilt` has seen. */
  private position = 0;

  constructor(
    private readonly store: Store,
    private readonly rebuilt: Store,
    private readonly feeds: Feed[],
    private readonly options: ReplayOptions,
  ) {
    this.recorder = new Recorder(rebuilt, feeds);
    this.fingerprint = fingerprint(feeds);
    this.latestArrival = store.clockGaps.latestArrivals(options.now());
  }

  async run(): Promise<ReplayResult> {
    const { store, rebuilt, options } = this;
    this.checkDaemon();
    this.catchUp((head) => options.onProgress("reading", this.position, head));
    const rejects = await this.turn(() => ({ before: store.rejects.count(), after: rebuilt.rejects.count() }));
    // The stale ones go last. Else rows that move to another MaLo could be gone from the old one, with no warning left.
    const stale = new Set(findDrift(store, this.feeds).stale);
    const all = new Set([...store.series.list(), ...rebuilt.series.list()].map(({ malo }) => malo));
    const malos = [...[...all].filter((malo) => !stale.has(malo)), ...stale];
    const differences: Difference[] = [];
    for (let done = 0; done < malos.length; options.onProgress("comparing", done, malos.length)) {
      await this.turn(() => {
        let mark: number | undefined;
        const markOnce = (): number => {
          mark ??= store.journal.markReplay(options.now());
          return mark;
        };
        const deadline = performance.now() + TURN_MS;
        do {
          const difference = reconcileMalo(
            store,
            rebuilt,
            malos[done++] as string,
            options.apply ? markOnce : undefined,
          );
          if (difference.added + difference.changed + difference.withdrawn > 0) differences.push(difference);
        } while (done < malos.length && performance.now() < deadline);
      });
    }
    if (options.apply) await this.copyLeftovers();
    return { differences: differences.sort((a, b) => compareText(a.malo, b.malo)), rejects };
  }

  private async copyLeftovers(): Promise<void> {
    const { store, rebuilt } = this;
    for (let copied = 0; copied !== Number.POSITIVE_INFINITY; ) {
      await this.turn(() => {
        const upTo = Math.min(
          ...[store, rebuilt].map(
            ({ rejects }) => rejects.sequenceAhead(copied, REJECTS_PER_STEP) ?? Number.POSITIVE_INFINITY,
          ),
        );
        store.rejects.copyRange(rebuilt.rejects, copied, upTo);
        copied = upTo;
      });
    }
    await this.turn(() => {
      store.rejects.copyTotals(rebuilt.rejects);
      store.unmapped.copy(rebuilt.unmapped);
      store.series.markStale(findDrift(store, this.feeds).stale);
    });
  }

  /** Runs `work` while both stores have seen the same messages. */
  private async turn<T>(work: () => T): Promise<T> {
    const { store, options } = this;
    if (options.apply && isDaemonRunning(store.path)) await sleep(PAUSE_MS);
    this.catchUp();
    return store[options.apply ? "write" : "read"](() => {
      this.checkDaemon();
      this.catchUp();
      return work();
    });
  }

  private checkDaemon(): void {
    if (this.options.apply && isDaemonRunning(this.store.path) && this.store.meta.get("feeds") !== this.fingerprint) {
      throw new Failure(
        "the running daemon has another config, and would go on writing rows by it; reload it (systemctl reload messwertd, or SIGHUP) and run replay again",
      );
    }
  }

  /** Reads up to the head as it is now; a daemon that is faster than we are must not keep us here. */
  private catchUp(onStep?: (head: number) => void): void {
    for (const head = this.store.journal.head(); this.position < head; onStep?.(head)) {
      this.rebuilt.write(() =>
        this.recorder.record((take) => {
          for (let bytes = 0; bytes < BYTES_PER_STEP && this.position < head; ) {
            const { first, records } = this.store.journal.chunk(this.position + 1);
            const reader = new RecordReader(records);
            for (let skipped = first; skipped <= this.position; skipped++) reader.skip();
            while (!reader.done) {
              const message = reader.next();
              this.position++;
              take(message, this.position, this.latestArrival(this.position, message.receivedAt));
            }
            bytes += records.length;
          }
        }),
      );
    }
  }
}
