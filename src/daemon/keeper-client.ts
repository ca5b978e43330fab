import { Worker } from "node:worker_threads";
import { Failure } from "../common/errors.js";
import type { Keeper } from "./keeper.js";

export type Call = [method: keyof Keeper, ...parameters: unknown[]];
export type Reply = { result: unknown } | { error: { message: string; code: string; exitCode: number | undefined } };

/** The main thread's handle on the `Keeper`. */
export class KeeperClient {
  /** Rejects if the thread dies, after which nothing can be stored. */
  readonly crashed: Promise<never>;
  private readonly worker: Worker;
  private readonly pending: { resolve(result: never): void; reject(error: Error): void }[] = [];

  constructor() {
    this.worker = new Worker(new URL("./keeper-thread.js", import.meta.url), {
      resourceLimits: { maxYoungGenerationSizeMb: 24 },
    });
    this.crashed = new Promise((_, reject) => this.worker.once("error", reject));
    this.worker.on("message", (reply: Reply) => {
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

  call<Method extends keyof Keeper>(
    method: Method,
    ...parameters: Parameters<Keeper[Method]>
  ): Promise<ReturnType<Keeper[Method]>> {
    return new Promise((resolve, reject) => {
      this.pending.push({ resolve, reject });
      this.worker.postMessage([method, ...parameters] satisfies Call);
    });
  }
}
