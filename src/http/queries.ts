import { type ChildProcess, spawn } from "node:child_process";
import type { ServerResponse } from "node:http";
import type { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import { serialize } from "node:v8";
import { haveChanged } from "../common/files.js";
import type { Log } from "../common/log.js";
import { bareEnvironment, lowerPriority } from "../common/processes.js";
import { sendJson } from "../net/http-server.js";
import type { DaemonState } from "../store/meta.js";
import type { Observer } from "./observer.js";
import type { Route } from "./routes.js";

export interface Query {
  config: Uint8Array;
  /** The config file has changed since the daemon loaded it. */
  isEdited: boolean;
  state: DaemonState;
  route: Route;
  query: string;
}

export type QueryHead = { type: string; filename?: string; notes?: string[] } | { status: number; error: string };

const PROGRAM = fileURLToPath(new URL("./query-process.js", import.meta.url));
const MAX_RUNNING = 4;
/** Leaves room for the page while exports run. */
const MAX_EXPORTS = 2;
const MAX_WAITING = 32;
const MAX_NOTES = 10;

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
    // On the socket, because the responses to pipelined requests do not notice that it has gone.
    const { socket } = response.req;
    const cancel = (): void => {
      this.waiting.delete(job);
      this.running.get(job)?.kill("SIGKILL");
      this.running.get(job)?.stdout?.destroy();
      response.destroy();
    };
    socket.setMaxListeners(0).once("close", cancel);
    response.once("finish", () => socket.off("close", cancel));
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
    let child: ChildProcess;
    try {
      child = startQuery(this.observer, route, query);
    } catch (error) {
      this.fail(response, route, error);
      return;
    }
    this.running.set(job, child);
    child.on("error", (error) => this.fail(response, route, error));
    child.once("close", (code, signal) => {
      this.running.delete(job);
      // Ended only on a clean exit, so that a cut-off answer cannot pass for a whole one.
      if (code !== 0) this.fail(response, route, signal ?? `exit code ${code}`);
      else if (!response.writableEnded) response.end();
      this.startWaiting();
    });
    if (child.pid !== undefined) relay(child.stdout as Readable, response);
  }

  private fail(response: ServerResponse, route: Route, cause: unknown): void {
    if (response.destroyed || response.writableEnded) return;
    this.log.throttled("error", "a query failed", { route, cause: String(cause) });
    if (response.headersSent) response.destroy();
    else sendJson(response, 500, { error: "the query failed; the command of the same name shows why" });
  }
}

/** The process writes a line with the head, and then the body. It has no `pid` if it could not be started. */
export function startQuery(observer: Observer, route: Route, query: string): ChildProcess {
  const { serialized: config, files } = observer.config();
  const isEdited = haveChanged(files);
  // An edited config is read anew, and may name any variable.
  const child = spawn(process.execPath, [PROGRAM], {
    env: isEdited ? process.env : bareEnvironment(),
    stdio: ["pipe", "pipe", "ignore"],
  });
  if (child.pid === undefined) return child;
  lowerPriority(child.pid);
  const input: Query = { config, isEdited, state: observer.state(), route, query };
  child.stdin?.on("error", () => {}).end(serialize(input));
  return child;
}

function relay(output: Readable, response: ServerResponse, earlier: Buffer[] = []): void {
  output.once("data", (chunk: Buffer) => {
    const end = chunk.indexOf("\n");
    if (end < 0) return relay(output, response, [...earlier, chunk]);
    const head: QueryHead = JSON.parse(Buffer.concat([...earlier, chunk.subarray(0, end)]).toString());
    if ("error" in head) return sendJson(response, head.status, { error: head.error });
    if (head.filename) response.setHeader("Content-Disposition", `attachment; filename="${head.filename}"`);
    if (head.notes?.length) response.setHeader("Messwertd-Note", head.notes.slice(0, MAX_NOTES));
    response.writeHead(200, { "Content-Type": head.type }).write(chunk.subarray(end + 1));
    output.pipe(response, { end: false });
  });
}
