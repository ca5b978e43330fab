import { buffer } from "node:stream/consumers";
import { deserialize } from "node:v8";
import { describeError, UsageError } from "../common/errors.js";
import { jsonLines, writeAll } from "../common/output.js";
import type { Config } from "../config/types.js";
import { StaleError } from "../reports/caveats.js";
import { openContext } from "../reports/context.js";
import { selectedMalos } from "../reports/selection.js";
import { type Answer, answer } from "./api.js";
import type { Query, QueryHead } from "./queries.js";

// The entry point of a process that answers the one query on its stdin: first a line with the head, then the body.

const { config, isEdited, state, route, query }: Query = deserialize(await buffer(process.stdin));

let head: QueryHead;
let body: Answer["body"] = [];
try {
  const [current, given] = [await currentConfig(deserialize(config)), new URLSearchParams(query)];
  const malos = selectedMalos(current, { malo: given.getAll("malo"), meter: given.getAll("meter") });
  const context = await openContext(current, malos, () => {});
  ({ body, ...head } = await answer(context, state, route, query));
} catch (error) {
  const status = error instanceof UsageError ? 400 : error instanceof StaleError ? 409 : 500;
  head = { status, error: describeError(error) };
}
await writeAll(process.stdout, jsonLines([head]));
await writeAll(process.stdout, body);

/** Rows are stale by the config file, even if the daemon has not loaded it yet. A broken one gives no other rows. */
async function currentConfig(running: Config): Promise<Config> {
  if (!isEdited) return running;
  try {
    return { ...(await import("../config/load.js")).loadConfig(running.file), store: running.store };
  } catch {
    return running;
  }
}
