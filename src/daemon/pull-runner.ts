import { type ChildProcess, fork } from "node:child_process";
import { fileURLToPath } from "node:url";
import { messageOf } from "../common/errors.js";
import type { Log } from "../common/log.js";
import type { Millis } from "../common/time.js";
import type { Tally } from "../record/tally.js";
import type { Loaded } from "../writer/writer-thread.js";

export type PullReport = { tally: Tally } | { problem: string; feed: string } | { nextAt: Millis };

const PROGRAM = fileURLToPath(new URL("./pull-process.js", import.meta.url));
const AFTER_CRASH_MS = 60_000;

/** Has a process of its own poll the REST API when that is due, so that no answer's size or delay can hold up intake. */
export class PullRunner {
  private child: ChildProcess | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly log: Log,
    private readonly onCommit: (tally: Tally) => void,
  ) {}

  start(loaded: Loaded): void {
    this.stop();
    if (loaded.connections.pull.length === 0) return;
    let wait = AFTER_CRASH_MS;
    const later = (): void => {
      this.stop();
      this.timer = setTimeout(() => this.start(loaded), wait).unref();
    };
    const fail = (cause: string, feed = ""): void => this.log.throttled("warn", "cannot pull", { feed, cause }, feed);
    try {
      // The environment may name a CA or a folder for temporary files.
      this.child = fork(PROGRAM, {
        execArgv: [],
        serialization: "advanced",
        stdio: ["ignore", "ignore", "ignore", "ipc"],
      });
    } catch (error) {
      fail(messageOf(error));
      later();
      return;
    }
    const { child } = this;
    child.on("error", (error) => fail(error.message));
    child.on("close", () => this.child === child && later());
    child.on("message", (report: PullReport) => {
      if ("tally" in report) this.onCommit(report.tally);
      else if ("problem" in report) fail(report.problem, report.feed);
      else wait = Math.max(0, report.nextAt - Date.now());
    });
    if (child.pid !== undefined) child.send([loaded.serialized, loaded.connections.pull]);
  }

  stop(): void {
    clearTimeout(this.timer);
    this.child?.kill("SIGKILL");
    this.child = undefined;
  }
}
