import { Worker } from "node:worker_threads";
import { Failure } from "../common/errors.js";
import type { Call, Progress, Reply, WriterThread } from "../writer/writer-thread.js";

/** The main thread's handle on the `WriterThread`. */
export class WriterClient {
  /** Rejects if the thread dies, after which nothing can be stored. */
  readonly crashed: Promise<never>;
  onProgress: (progress: Progress) => void = () => {};
  private readonly worker: Worker;
  private readonly pending: { resolve(result: never): void; reject(error: Error): void }[] = [];

  constructor() {
    this.worker = new Worker(new URL("../writer/main.js", import.meta.url), {
      resourceLimits: { maxYoungGenerationSizeMb: 24 },
    });
    this.crashed = new Promise((_, reject) => this.worker.once("error", reject));
    this.worker.on("message", (reply: Reply | { progress: Progress }) => {
      if ("progress" in reply) return this.onProgress(reply.progress);
      const caller = this.pending.shift();
      if ("result" in reply) caller?.resolve(reply.result as never);
      else {
        const { message, code, exitCode } = reply.error;
        caller?.reject(
          exitCode === undefined ? Object.assign(new Error(message), { code }) : new Failure(message, exitCode),
        );
      }
    });
  }

  call<Method extends keyof WriterThread>(
    method: Method,
    ...parameters: Parameters<WriterThread[Method]>
  ): Promise<ReturnType<WriterThread[Method]>> {
    return new Promise((resolve, reject) => {
      this.pending.push({ resolve, reject });
      this.worker.postMessage([method, ...parameters] satisfies Call);
    });
  }
}
