import { buffer } from "node:stream/consumers";
import { deserialize } from "node:v8";
import { messageOf, UsageError } from "../common/errors.js";
import { jsonLines, writeAll } from "../common/output.js";
import { StaleError } from "../export/export.js";
import { contextOf } from "../reports/selection.js";
import { Store } from "../store/store.js";
import { type Answer, answer } from "./api.js";
import type { Query, QueryHead } from "./queries.js";

// The entry point of a process that answers the one query on its stdin: first a line with the head, then the body.

const { config, state, route, query }: Query = deserialize(await buffer(process.stdin));

let head: QueryHead;
let body: Answer["body"] = [];
try {
  const loaded = deserialize(config);
  ({ body, ...head } = answer(contextOf(Store.open(loaded.store, "read"), loaded, Date.now()), state, route, query));
} catch (error) {
  const status = error instanceof UsageError ? 400 : error instanceof StaleError ? 409 : 500;
  head = { status, error: messageOf(error) };
}
await writeAll(process.stdout, jsonLines([head]));
await writeAll(process.stdout, body);
