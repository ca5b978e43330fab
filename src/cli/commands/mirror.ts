import { setTimeout as sleep } from "node:timers/promises";
import { Failure, messageOf, UsageError } from "../../common/errors.js";
import { Log } from "../../common/log.js";
import { count } from "../../common/text.js";
import { loadMirrorConfig } from "../../config/mirror.js";
import { Mirror } from "../../mirror/mirror.js";
import { type CommonOptions, print } from "../print.js";

const POLL_MS = 1000;
const LONGEST_PAUSE_MS = 16_000;

export async function run(options: CommonOptions & { follow?: boolean; startOver?: boolean }): Promise<void> {
  if (options.follow && options.startOver)
    throw new UsageError("--start-over is to be run once, so it does not go with --follow");
  const [config, settings] = loadMirrorConfig(options.config);
  const mirror = new Mirror(config.store, settings);
  if (options.follow) return follow(mirror, settings.name);
  const { written, conflict } = await mirror.pass(options.startOver).finally(() => mirror.close());
  await print(`${count(written, "row")} written to ${settings.name}`);
  if (conflict) throw new Failure(conflict);
}

/** Ends only by a signal, which may come at any time. */
async function follow(mirror: Mirror, database: string): Promise<never> {
  const log = new Log("info");
  for (let pause = POLL_MS, isWell = false; ; await sleep(pause)) {
    try {
      const { written, conflict } = await mirror.pass();
      if (conflict) log.throttled("error", "another store claims series of this one", { cause: conflict });
      else if (!isWell) log.info("the mirror is up to date", { database, written });
      [pause, isWell] = [POLL_MS, !conflict];
    } catch (error) {
      log.throttled("error", "the mirror fails, and keeps trying", { cause: messageOf(error) });
      [pause, isWell] = [Math.min(LONGEST_PAUSE_MS, 2 * pause), false];
    }
  }
}
