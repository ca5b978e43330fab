import type { Log } from "../common/log.js";
import type { Millis } from "../common/time.js";
import type { PullSettings } from "../config/types.js";
import type { Tally } from "../record/tally.js";
import type { Loaded } from "../writer/writer-thread.js";
import { Child } from "./child.js";

export interface PullWork {
  config: Uint8Array;
  pull: PullSettings[];
}

export type PullReport = { tally: Tally } | { problem: string; feed: string } | { nextAt: Millis };

const AFTER_CRASH_MS = 60_000;

/** Has a process of its own poll the REST API when that is due, so that no answer's size or delay can hold up intake. */
export class PullRunner {
  private child: Child<PullReport> | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly log: Log,
    private readonly onCommit: (tally: Tally) => void,
  ) {}

  start(loaded: Loaded): void {
    this.stop();
    if (loaded.connections.pull.length === 0) return;
    let wait = AFTER_CRASH_MS;
    const warn = (cause: string, feed = ""): void => this.log.throttled("warn", "cannot pull", { feed, cause }, feed);
    this.child = new Child<PullReport>({
      program: "pull-process.js",
      // It may name a CA.
      env: process.env,
      work: { config: loaded.serialized, pull: loaded.connections.pull } satisfies PullWork,
      onReport: (report) => {
        if ("tally" in report) this.onCommit(report.tally);
        else if ("problem" in report) warn(report.problem, report.feed);
        else wait = Math.max(0, report.nextAt - Date.now());
      },
      onEnd: (failure) => {
        if (failure !== undefined) warn(failure);
        this.timer = setTimeout(() => this.start(loaded), wait).unref();
      },
    });
  }

  stop(): void {
    clearTimeout(this.timer);
    this.child?.stop();
  }
}
