import { describeError } from "../../common/errors.js";
import { loadStorePath } from "../../config/load.js";
import { backUp, noteBackup } from "../../store/backup.js";
import { type CommonOptions, print, remark } from "../print.js";

export async function run(options: CommonOptions, file: string): Promise<void> {
  const store = loadStorePath(options.config);
  const now = Date.now();
  await backUp(store, file, now);
  await print(`Wrote and verified ${file}`);
  try {
    noteBackup(store, now);
  } catch (error) {
    // Whoever may only read the store can still back it up.
    remark(`The store could not be told, so its metric does not count this backup: ${describeError(error)}`);
  }
}
