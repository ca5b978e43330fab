import { once } from "node:events";
import { deserialize } from "node:v8";
import { messageOf, UsageError } from "../common/errors.js";
import { writeAll } from "../common/output.js";
import { StaleError } from "../export/export.js";
import { contextOf } from "../reports/selection.js";
import { Store } from "../store/store.js";
import { type Answer, answer } from "./api.js";
import type { Query, QueryHead } from "./queries.js";

// The entry point of a process that answers one query: the head goes over IPC, the body to stdout.

const [{ config, state, route, query }] = (await once(process, "message")) as [Query];
const sendHead = (head: QueryHead): Promise<unknown> => new Promise((resolve) => process.send?.(head, resolve));

let result: Answer | undefined;
try {
  const loaded = deserialize(config);
  result = answer(contextOf(Store.open(loaded.store, "read"), loaded, Date.now()), state, route, query);
} catch (error) {
  await sendHead({
    status: error instanceof UsageError ? 400 : error instanceof StaleError ? 409 : 500,
    error: messageOf(error),
  });
}
if (result) {
  await sendHead({ type: result.type, filename: result.filename });
  await writeAll(process.stdout, result.body).catch(() => process.exit(1));
}
process.disconnect();
