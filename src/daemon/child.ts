import { type ChildProcess, fork } from "node:child_process";
import { fileURLToPath } from "node:url";
import { messageOf } from "../common/errors.js";

type Message<Report> = { report: Report } | { error: string };

interface Job<Report> {
  /** Of this folder. It must call `workForDaemon`. */
  program: string;
  env: NodeJS.ProcessEnv;
  work: object;
  onReport(report: Report): void;
  /** `failure` is undefined if the work is done. */
  onEnd(failure: string | undefined): void;
}

/** A process that does one job for the daemon. Nothing is heard of it once it has ended or been stopped. */
export class Child<Report> {
  private process: ChildProcess | undefined;
  private isOver = false;

  constructor(private readonly job: Job<Report>) {
    try {
      this.start();
    } catch (error) {
      setImmediate(() => this.end(messageOf(error)));
    }
  }

  get pid(): number | undefined {
    return this.process?.pid;
  }

  stop(): void {
    this.isOver = true;
    this.process?.kill("SIGKILL");
  }

  private start(): void {
    const { program, env, work, onReport } = this.job;
    this.process = fork(fileURLToPath(new URL(program, import.meta.url)), {
      env,
      execArgv: [],
      serialization: "advanced",
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    this.process.on("error", (error) => this.end(error.message));
    this.process.on("close", (code, signal) => {
      this.end(code === 0 ? undefined : `its process ended with ${signal ?? code}`);
    });
    this.process.on("message", (message: Message<Report>) => {
      if ("error" in message) this.end(message.error);
      else if (!this.isOver) onReport(message.report);
    });
    if (this.pid !== undefined) this.process.send(work);
  }

  private end(failure: string | undefined): void {
    if (this.isOver) return;
    this.stop();
    this.job.onEnd(failure);
  }
}

/** The other side of a `Child`. */
export function workForDaemon<Work, Report>(
  run: (work: Work, report: (report: Report) => Promise<unknown>) => Promise<void>,
): void {
  const send = (message: Message<Report>): Promise<unknown> =>
    new Promise((resolve) => process.send?.(message, resolve));
  // Without its daemon, nobody would end it when the config changes again.
  process.once("disconnect", () => process.exit(1));
  process.once("message", (work: Work) => {
    void run(work, (report) => send({ report }))
      .catch((error) => send({ error: messageOf(error) }))
      .then(() => process.exit(0));
  });
}
