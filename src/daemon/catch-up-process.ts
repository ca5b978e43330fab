import { deserialize } from "node:v8";
import { keepHeapSmall } from "../common/heap.js";
import type { Config } from "../config/types.js";
import { catchUp } from "../replay/catch-up.js";
import { findStale } from "../replay/stale.js";
import { Store } from "../store/store.js";
import type { CatchUpWork } from "../writer/writer-thread.js";
import type { CatchUpReport } from "./catch-up-runner.js";
import { workForDaemon } from "./child.js";

// The entry point of a process that brings in the widening edits of the config that it is sent.

keepHeapSmall();

workForDaemon<CatchUpWork, CatchUpReport>(async ({ config, adoptedAt }, report) => {
  const { store: path, feeds }: Config = deserialize(config);
  const store = Store.open(path, "write");
  const differences = await catchUp(store, feeds, { now: Date.now, onProgress: () => {} }, adoptedAt);
  await report({ broughtIn: differences.length });
  await report({ stale: store.read(() => findStale(store, feeds)) });
  store.close();
});
