import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../common/errors.js";
import { isDaemonRunning } from "./lock.js";
import type { Store } from "./store.js";

/** Less than the 90 s that systemd gives a reload. */
const PATIENCE_MS = 60_000;

/** Has the daemon read its config anew, and waits for the outcome. Gives nothing if no daemon runs, or it stops. */
export async function requestReload(store: Store): Promise<{ config: string; refusal?: string } | undefined> {
  const request = store.write(() => store.meta.add("reload_request", 1));
  for (const deadline = Date.now() + PATIENCE_MS; isDaemonRunning(store.path); await sleep(20)) {
    const daemon = store.meta.get("daemon");
    if (daemon && daemon.reloadRequest >= request)
      return { config: daemon.config, refusal: daemon.problems.find(({ code }) => code === "reload_failed")?.message };
    if (Date.now() > deadline) throw new Failure("the daemon has not confirmed the reload; look at its log");
  }
  return undefined;
}
