import { getOrAdd } from "../common/collections.js";
import { codeOf, FILES_LOST, isBusy, isDamage, MEND, messageOf } from "../common/errors.js";
import type { Log } from "../common/log.js";
import type { Millis } from "../common/time.js";
import type { Counters } from "../http/observer.js";
import type { Batch } from "../intake/batch.js";
import type { Committer } from "../intake/intake.js";
import { addTally, emptyTally, type Tally } from "../record/tally.js";
import type { KnownDamage, Problem } from "../store/meta.js";
import type { WriterClient } from "./writer-client.js";

/** A replay or a backup holds the lock for moments; that is no failure. */
const LOCK_TOLERATED_MS = 1000;

/** Sends the intake's batches to the writer thread, and accounts for what became of them. */
export class BatchCommitter implements Committer {
  problem: Problem | undefined;
  isDamaged = false;
  lastMessageAt: Millis | null = null;
  readonly counters: Counters = {
    received: { broker: 0, listen: 0, webhook: 0, pull: 0 },
    refusedLogins: { broker: 0, listen: 0, webhook: 0, pull: 0 },
    brokerConnects: 0,
    feeds: new Map(),
    rejects: new Map(),
    commits: 0,
    commitSeconds: 0,
    writeFailures: 0,
  };

  constructor(
    private readonly writer: WriterClient,
    private readonly log: Log,
    private readonly stateChanged: () => void,
  ) {}

  async commit(batch: Batch): Promise<void> {
    const startedAt = performance.now();
    const tally = await this.writer.call("commit", batch);
    this.counters.commits++;
    this.counters.commitSeconds += (performance.now() - startedAt) / 1000;
    this.lastMessageAt = batch.lastReceived;
    this.account(tally);
    if (!this.problem) return;
    this.problem = undefined;
    this.log.info("the store can be written again");
    this.stateChanged();
  }

  failed(error: unknown, failingForMs: number): void {
    const code = codeOf(error);
    const isLocked = isBusy(error);
    if (isLocked && failingForMs < LOCK_TOLERATED_MS) return;
    this.counters.writeFailures++;
    const remedy = remedyFor(error);
    const cause = `${messageOf(error)}${code && ` (${code})`}`;
    this.log.throttled("error", "the store cannot be written", { cause, remedy }, code);
    this.problem = {
      code: "store_failing",
      message: `the store cannot be written, so nothing is acknowledged: ${cause}; ${remedy}`,
    };
    this.stateChanged();
  }

  /** Accounts for a message that the pull process has committed. */
  pulled(tally: Tally): void {
    this.counters.received.pull++;
    this.lastMessageAt = Date.now();
    this.account(tally);
  }

  /** Has the writer tidy up and look at its files, which no commit does while nothing arrives. */
  async lookAfterStore(): Promise<void> {
    try {
      this.noteDamage(await this.writer.call("tidy"));
    } catch (error) {
      if (codeOf(error) === FILES_LOST && !this.problem) this.failed(error, 0);
    }
  }

  private noteDamage(damage: KnownDamage | undefined): void {
    if (!damage || this.isDamaged) return;
    this.isDamaged = true;
    this.log.error("the store is damaged, but messages are still journalled", { part: damage.cause, remedy: MEND });
  }

  private account({ feeds, rejects }: Tally): void {
    for (const [feed, tally] of feeds) {
      const total = getOrAdd(this.counters.feeds, feed, emptyTally);
      addTally(total, tally);
      if (tally.unmapped > 0 && total.unmapped === tally.unmapped)
        this.log.info("a source has no mapping", { feed, remedy: "messwertd unmapped lists them" });
    }
    for (const { feed, code, count, lastMessage } of rejects) {
      getOrAdd(this.counters.feeds, feed, emptyTally);
      const byCode = getOrAdd(this.counters.rejects, feed, () => new Map<string, number>());
      byCode.set(code, (byCode.get(code) ?? 0) + count);
      this.log.throttled("warn", "rejected", { feed, code, count, cause: lastMessage }, `${code} ${feed}`);
    }
  }
}

function remedyFor(error: unknown): string {
  if (isBusy(error)) return "another process holds the write lock; end it";
  if (codeOf(error) === FILES_LOST) return "never remove a file of a store that is in use";
  return isDamage(error) ? MEND : "if the disk is full, make room";
}
