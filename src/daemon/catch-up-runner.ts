import { isBusy, messageOf } from "../common/errors.js";
import type { Log } from "../common/log.js";
import { bareEnvironment, lowerPriority } from "../common/processes.js";
import { listSome } from "../common/text.js";
import type { Problem } from "../store/meta.js";
import type { CatchUpWork } from "../writer/writer-thread.js";
import { Child } from "./child.js";
import type { WriterClient } from "./writer-client.js";

export type CatchUpReport = { broughtIn: number } | { stale: string[] };

const RETRY_MS = 10_000;
/** An edit that waits for a person can make its MaLo stale with any later message. */
const LOOK_AGAIN_MS = 600_000;

/** Has a process of its own bring in the config's widening edits, beside live intake, and count the stale MaLos. */
export class CatchUpRunner {
  isCatchingUp = false;
  staleMalos: number | undefined;
  problem: Problem | undefined;
  private child: Child<CatchUpReport> | undefined;
  private dueAt = Number.POSITIVE_INFINITY;
  private seenVersion = -1;
  private round = 0;

  constructor(
    private readonly writer: WriterClient,
    private readonly log: Log,
    private readonly stateChanged: () => void,
  ) {}

  /** Starts anew, for a config that the writer has just been given. */
  async restart(): Promise<void> {
    this.stop();
    const { round } = this;
    try {
      const work = await this.writer.call("workToCatchUp");
      if (round !== this.round) return;
      if (work) this.start(work);
      else [this.staleMalos, this.problem] = [0, undefined];
    } catch (error) {
      if (round !== this.round) return;
      if (isBusy(error)) this.end(0);
      else this.fail(messageOf(error));
    }
  }

  /** Looks again when it is time, or when `replay --apply` may have changed what is stale, or an import may be cut short. */
  async poll({ mappingsVersion, awaitsImport }: { mappingsVersion: number; awaitsImport: boolean }): Promise<void> {
    const wasChanged = mappingsVersion !== this.seenVersion && (awaitsImport || Number.isFinite(this.dueAt));
    if (this.child || !(wasChanged || performance.now() >= this.dueAt)) return;
    this.seenVersion = mappingsVersion;
    await this.restart();
    this.stateChanged();
  }

  stop(): void {
    this.round++;
    this.child?.stop();
    this.end(Number.POSITIVE_INFINITY);
  }

  private start(work: CatchUpWork): void {
    this.isCatchingUp = true;
    this.child = new Child<CatchUpReport>({
      program: "catch-up-process.js",
      env: bareEnvironment(),
      work,
      onReport: (report) => this.hear(report),
      onEnd: (failure) => (failure === undefined ? this.end(LOOK_AGAIN_MS) : this.fail(failure)),
    });
    if (this.child.pid !== undefined) lowerPriority(this.child.pid);
  }

  private hear(report: CatchUpReport): void {
    if ("broughtIn" in report) {
      if (report.broughtIn > 0) this.log.info("brought in a config edit", { malos: report.broughtIn });
      [this.isCatchingUp, this.problem] = [false, undefined];
      this.stateChanged();
    } else {
      const remedy = "run messwertd replay, or put the old config back";
      if (report.stale.length > 0) this.log.warn("MaLos are stale", { malos: listSome(report.stale, 20), remedy });
      this.staleMalos = report.stale.length;
    }
  }

  private fail(cause: string): void {
    this.log.throttled("error", "cannot bring in a config edit", { cause });
    this.problem = {
      code: "catch_up_failed",
      message: `a config edit could not be brought in, and is tried again: ${cause}`,
    };
    this.end(RETRY_MS);
    this.stateChanged();
  }

  private end(nextInMs: number): void {
    [this.child, this.isCatchingUp, this.dueAt] = [undefined, false, performance.now() + nextInMs];
  }
}
