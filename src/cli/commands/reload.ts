import { Failure } from "../../common/errors.js";
import { loadStorePath } from "../../config/load.js";
import { isDaemonRunning } from "../../store/lock.js";
import { requestReload } from "../../store/reload-request.js";
import { Store } from "../../store/store.js";
import type { CommonOptions } from "../print.js";

export async function run(options: CommonOptions): Promise<void> {
  const path = loadStorePath(options.config);
  if (!isDaemonRunning(path))
    throw new Failure(`no daemon is running on ${path}; if store has changed in the config, restart instead`);
  const store = Store.open(path, "write");
  try {
    const outcome = await requestReload(store);
    if (!outcome) throw new Failure("the daemon stopped before it confirmed the reload; look at its log");
    if (outcome.refusal) throw new Failure(outcome.refusal);
  } finally {
    store.close();
  }
}
