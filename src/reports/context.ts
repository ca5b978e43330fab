import { setTimeout as sleep } from "node:timers/promises";
import { Calendar } from "../common/calendar.js";
import type { Millis } from "../common/time.js";
import type { Config } from "../config/types.js";
import { findEdits } from "../replay/edits.js";
import { openStoreFile } from "../store/file.js";
import { requireLookups } from "../store/integrity.js";
import { isDaemonRunning } from "../store/lock.js";
import { FORMAT_VERSION } from "../store/schema.js";
import { Store } from "../store/store.js";

/** What every report reads from. The store holds one snapshot. */
export interface Context {
  store: Store;
  config: Config;
  calendar: Calendar;
  now: Millis;
}

const WAITS_FOR_DAEMON_MS = 5000;
const POLL_MS = 25;

export function contextOf(store: Store, config: Config, now: Millis): Context {
  store.holdSnapshot();
  requireLookups(store.db);
  return { store, config, calendar: Calendar.of(config.timezone), now };
}

/** Opens the store read-only. If the daemon is just bringing in an edit of these MaLos, or of any, it waits a moment. */
export async function openContext(
  config: Config,
  malos: string[] | undefined,
  note: (text: string) => void,
): Promise<Context> {
  const file = openStoreFile(config.store, "read");
  if (file.version < FORMAT_VERSION) {
    note(`${file.path} has format ${file.version}, so a converted copy is read; the daemon converts a store for good.`);
    const { upgradedCopy } = await import("../upgrade/upgrade.js");
    return contextOf(await upgradedCopy(file, config), config, Date.now());
  }
  const store = Store.on(file, "read");
  const isAwaited = (): boolean => isCatchingUp(store) && (!malos || findEdits(store, config.feeds, malos).length > 0);
  for (const deadline = Date.now() + WAITS_FOR_DAEMON_MS; isAwaited() && Date.now() < deadline; ) await sleep(POLL_MS);
  return contextOf(store, config, Date.now());
}

export function isCatchingUp(store: Store): boolean {
  return store.meta.get("daemon")?.catchingUp === true && isDaemonRunning(store.path);
}
