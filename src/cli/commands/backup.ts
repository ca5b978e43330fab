import { loadStorePath } from "../../config/load.js";
import { findConfig } from "../../config/locate.js";
import { backUp } from "../../store/backup.js";
import { type CommonOptions, print } from "../print.js";

export async function run(options: CommonOptions, file: string): Promise<void> {
  const store = loadStorePath(findConfig(options.config));
  await backUp(store, file, Date.now());
  await print(`Wrote and verified ${file}`);
}
