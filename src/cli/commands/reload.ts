import { setTimeout as sleep } from "node:timers/promises";
import { Failure, UsageError } from "../../common/errors.js";
import { loadStorePath } from "../../config/load.js";
import { findConfig } from "../../config/locate.js";
import { isDaemonRunning } from "../../store/lock.js";
import type { DaemonState } from "../../store/meta.js";
import { Store } from "../../store/store.js";
import type { CommonOptions } from "../print.js";

/** Less than the 90 s that systemd gives a reload. */
const PATIENCE_MS = 60_000;

/** The caller names the process, because the id in the store may be from another container. */
export async function run(options: CommonOptions, pid: string): Promise<void> {
  const path = loadStorePath(findConfig(options.config));
  if (!isDaemonRunning(path))
    throw new Failure(`no daemon is running on ${path}; if store has changed in the config, restart instead`);
  const running = stateIn(path)?.pid;
  if (String(running) !== pid) throw new UsageError(`the daemon on ${path} has the process id ${running}, not ${pid}`);
  const askedAt = Date.now();
  process.kill(Number(pid), "SIGHUP");
  for (; Date.now() - askedAt < PATIENCE_MS && isDaemonRunning(path); await sleep(50)) {
    const state = stateIn(path);
    if (!state?.reloadedAt || state.reloadedAt < askedAt) continue;
    const refusal = state.problems.find(({ code }) => code === "reload_failed");
    if (refusal) throw new Failure(refusal.message);
    return;
  }
  throw new Failure("the daemon has not confirmed the reload; it may be unable to write the store, so look at its log");
}

function stateIn(path: string): DaemonState | undefined {
  const store = Store.open(path, "read");
  const state = store.meta.get("daemon");
  store.close();
  return state;
}
