import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../../common/errors.js";
import { loadStorePath } from "../../config/load.js";
import { findConfig } from "../../config/locate.js";
import { isDaemonRunning } from "../../store/lock.js";
import { Store } from "../../store/store.js";
import type { CommonOptions } from "../print.js";

/** Less than the 90 s that systemd gives a reload. */
const PATIENCE_MS = 60_000;

export async function run(options: CommonOptions): Promise<void> {
  const path = loadStorePath(findConfig(options.config));
  if (!isDaemonRunning(path))
    throw new Failure(`no daemon is running on ${path}; if store has changed in the config, restart instead`);
  const store = Store.open(path, "write");
  try {
    const request = store.write(() => store.meta.add("reload_request", 1));
    for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline && isDaemonRunning(path); await sleep(50)) {
      const daemon = store.meta.get("daemon");
      if (!daemon || daemon.reloadRequest < request) continue;
      const refusal = daemon.problems.find(({ code }) => code === "reload_failed");
      if (refusal) throw new Failure(refusal.message);
      return;
    }
    throw new Failure("the daemon has not confirmed the reload; look at its log");
  } finally {
    store.close();
  }
}
