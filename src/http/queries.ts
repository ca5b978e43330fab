import { type ChildProcess, fork } from "node:child_process";
import type { ServerResponse } from "node:http";
import { constants, setPriority } from "node:os";
import type { Readable } from "node:stream";
import type { Log } from "../common/log.js";
import { sendJson } from "../net/http-server.js";
import type { DaemonState } from "../store/meta.js";
import type { Observer } from "./observer.js";
import type { Route } from "./routes.js";

export interface Query {
  config: Uint8Array;
  state: DaemonState;
  route: Route;
  query: string;
}

export type QueryHead = { type: string; filename: string | undefined } | { status: number; error: string };

const MAX_RUNNING = 4;
/** Leaves room for the page while exports run. */
const MAX_EXPORTS = 2;
const MAX_WAITING = 32;

interface Job {
  route: Route;
  query: string;
  response: ServerResponse;
}

/**
 * Runs each query in a process of its own, at a lower priority than intake. Unlike a thread, a process can be ended
 * safely in the middle of an SQLite call, and its memory is not the daemon's.
 */
export class Queries {
  private readonly running = new Map<Job, ChildProcess>();
  private readonly waiting = new Set<Job>();

  constructor(
    private readonly observer: Observer,
    private readonly log: Log,
  ) {}

  submit(route: Route, query: string, response: ServerResponse): void {
    if (this.waiting.size >= MAX_WAITING) {
      sendJson(response, 503, { error: "too many queries are waiting; try again shortly" }, { "Retry-After": "5" });
      return;
    }
    const job = { route, query, response };
    this.waiting.add(job);
    response.once("close", () => {
      this.waiting.delete(job);
      this.running.get(job)?.kill("SIGKILL");
      this.running.get(job)?.stdout?.destroy();
    });
    this.startWaiting();
  }

  private startWaiting(): void {
    for (const job of this.waiting) {
      if (this.running.size >= MAX_RUNNING) return;
      const exports = [...this.running.keys()].filter(({ route }) => route === "export").length;
      if (job.route === "export" && exports >= MAX_EXPORTS) continue;
      this.waiting.delete(job);
      this.start(job);
    }
  }

  private start(job: Job): void {
    const { route, query, response } = job;
    // An empty environment keeps the daemon's secrets out of the process.
    const env = { PATH: process.env.PATH, TMPDIR: process.env.TMPDIR };
    let child: ChildProcess;
    try {
      child = fork(new URL("./query-process.js", import.meta.url), {
        env,
        execArgv: [],
        serialization: "advanced",
        stdio: ["ignore", "pipe", "ignore", "ipc"],
      });
    } catch (error) {
      this.fail(response, route, error);
      return;
    }
    this.running.set(job, child);
    child.on("error", (error) => this.log.throttled("error", "a query's process failed", { cause: error.message }));
    child.once("close", (code, signal) => {
      this.running.delete(job);
      if (code !== 0) this.fail(response, route, signal ?? `exit code ${code}`);
      else if (!response.writableEnded) response.end();
      this.startWaiting();
    });
    if (child.pid === undefined) return;
    lowerPriority(child.pid);
    // Node drains the output of a child that has exited unless someone is listening, and the head may come later.
    const body = (child.stdout as Readable).on("readable", holdBack);
    child.once("message", (head: QueryHead) => {
      body.off("readable", holdBack);
      if ("error" in head) sendJson(response, head.status, { error: head.error });
      else {
        const download = head.filename ? { "Content-Disposition": `attachment; filename="${head.filename}"` } : {};
        response.writeHead(200, { "Content-Type": head.type, ...download });
        // Ended only on a clean exit, so that a cut-off answer cannot pass for a whole one.
        body.pipe(response, { end: false });
      }
      body.resume();
    });
    child.send(
      { config: this.observer.config(), state: this.observer.state(), route, query } satisfies Query,
      () => {},
    );
  }

  private fail(response: ServerResponse, route: Route, cause: unknown): void {
    if (response.destroyed || response.writableEnded) return;
    this.log.throttled("error", "a query failed", { route, cause: String(cause) });
    if (response.headersSent) response.destroy();
    else sendJson(response, 500, { error: "the query failed; the command of the same name shows why" });
  }
}

function holdBack(): void {}

function lowerPriority(pid: number): void {
  try {
    setPriority(pid, constants.priority.PRIORITY_BELOW_NORMAL);
  } catch {
    // A sandbox may forbid it. The query then competes with intake, but still does not block it.
  }
}
