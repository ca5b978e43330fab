import { deserialize } from "node:v8";
import { messageOf } from "../common/errors.js";
import { keepHeapSmall } from "../common/heap.js";
import type { Config } from "../config/types.js";
import { catchUp } from "../replay/catch-up.js";
import { findStale } from "../replay/stale.js";
import { Store } from "../store/store.js";
import type { CatchUpWork } from "../writer/writer-thread.js";
import type { CatchUpReport } from "./catch-up-runner.js";

// The entry point of a process that brings in the widening edits of the config that it is sent.

const report = (message: CatchUpReport): Promise<unknown> => new Promise((resolve) => process.send?.(message, resolve));

keepHeapSmall();
// Without its daemon, nobody would end it when the config changes again.
process.once("disconnect", () => process.exit(1));
process.once("message", ({ config, adoptedAt }: CatchUpWork) => void run(deserialize(config), adoptedAt));

async function run({ store: path, feeds }: Config, adoptedAt: number): Promise<void> {
  try {
    const store = Store.open(path, "write");
    const differences = await catchUp(store, feeds, { now: Date.now, onProgress: () => {} }, adoptedAt);
    await report({ broughtIn: differences.length });
    await report({ stale: store.read(() => findStale(store, feeds)) });
    store.close();
  } catch (error) {
    await report({ error: messageOf(error) });
  }
  process.exit(0);
}
