import { Failure } from "../common/errors.js";
import { formatMillis } from "../common/time.js";
import type { Config } from "../config/types.js";
import { catchUp } from "../replay/catch-up.js";
import { followConfig } from "../replay/on-request.js";
import type { ReplayHost } from "../replay/replay.js";
import { openStoreFile } from "../store/file.js";
import { lockStore } from "../store/lock.js";
import { FORMAT_VERSION } from "../store/schema.js";
import { Store } from "../store/store.js";
import { upgradeInPlace } from "../upgrade/upgrade.js";
import { progressReporter } from "./progress.js";

/** Converts a store of an earlier format, which needs the daemon stopped. */
export function openConverted(config: Config): Store {
  const file = openStoreFile(config.store, "write");
  if (file.version === FORMAT_VERSION) return Store.on(file, "write");
  const [lock, report] = [lockStore(config.store), progressReporter()];
  try {
    return upgradeInPlace(file, config, (unit, done, total) => report("converting", done, total, unit));
  } finally {
    lock.release();
  }
}

/** For a command that adds values: the store as a daemon leaves it after starting with this config. */
export async function openForValues(config: Config): Promise<Store> {
  const store = openConverted(config);
  const backup = store.meta.get("backup");
  if (backup)
    throw new Failure(
      `${store.path} is a backup from ${formatMillis(backup.madeAt)}; messwertd restore makes it the store`,
    );
  await followConfig(store, config.feeds);
  await catchUp(store, config.feeds, replayHost());
  return store;
}

/** Shows the progress of a replay that takes a while. */
export function replayHost(): ReplayHost {
  const report = progressReporter();
  return {
    now: Date.now,
    onProgress: (phase, done, total) =>
      done < total &&
      report(phase === "reading" ? "judging" : "storing", done, total, phase === "reading" ? "journal record" : "MaLo"),
  };
}
