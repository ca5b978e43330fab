import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { messageOf } from "../common/errors.js";
import type { Log } from "../common/log.js";
import type { StatusReport } from "../reports/status.js";
import type { Observer } from "./observer.js";
import { type QueryHead, startQuery } from "./queries.js";

const FRESH_FOR_MS = 300_000;

/** What `status` names, for the metrics. Looking for gaps takes too long for the writer thread, and for a scrape to wait. */
export class ProblemWatch {
  private known: string[] = [];
  private staleAt = 0;
  private child: ChildProcess | undefined;

  constructor(
    private readonly observer: Observer,
    private readonly log: Log,
  ) {}

  /** Those of the last look. If that is old, it starts another. */
  codes(): string[] {
    if (!this.child && performance.now() >= this.staleAt) void this.look();
    return this.known;
  }

  stop(): void {
    this.child?.kill("SIGKILL");
  }

  private async look(): Promise<void> {
    try {
      this.child = startQuery(this.observer, "status", "");
      await once(this.child, "spawn");
      const [first, body] = (await text(this.child.stdout as Readable)).split("\n");
      const head: QueryHead = JSON.parse(first as string);
      if ("error" in head) throw new Error(head.error);
      this.known = (JSON.parse(body as string) as StatusReport).problems.map(({ code }) => code);
    } catch (error) {
      if (!this.child?.killed)
        this.log.throttled("error", "a query failed", { route: "status", cause: messageOf(error) });
    }
    [this.child, this.staleAt] = [undefined, performance.now() + FRESH_FOR_MS];
  }
}
