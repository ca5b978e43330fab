import { parentPort } from "node:worker_threads";
import { codeOf, Failure, messageOf } from "../common/errors.js";
import { keepHeapSmall } from "../common/heap.js";
import type { Call, Reply } from "./writer-thread.js";
import { WriterThread } from "./writer-thread.js";

// The entry point of the writer thread. Calls are answered one by one, in order.

// Here rather than on the main thread, because starting a thread resets one of the settings for the whole process.
keepHeapSmall();
const thread = new WriterThread((progress) => parentPort?.postMessage({ progress }));

parentPort?.on("message", ([method, ...parameters]: Call) => {
  let reply: Reply;
  try {
    reply = { result: Reflect.apply(thread[method], thread, parameters) };
  } catch (error) {
    reply = {
      error: {
        message: messageOf(error),
        code: codeOf(error),
        exitCode: error instanceof Failure ? error.exitCode : undefined,
      },
    };
  }
  parentPort?.postMessage(reply);
  if (method === "close") parentPort?.close();
});
