import { formatInstant, toSeconds } from "../../common/time.js";
import { loadStorePath } from "../../config/load.js";
import { restore } from "../../store/backup.js";
import { type CommonOptions, print } from "../print.js";

export async function run(options: CommonOptions, file: string): Promise<void> {
  const store = loadStorePath(options.config);
  const now = Date.now();
  const { completeUntil, setAside, isOlder } = await restore(store, file, now);
  await print(
    `Restored ${file} as ${store}`,
    ...(setAside ? [`The store that was there is now ${setAside}`] : []),
    ...(isOlder ? ["It has an earlier format, which the daemon converts when it starts."] : []),
    `Ask the sender to resend what it sent from ${formatInstant(toSeconds(completeUntil))} to ${formatInstant(toSeconds(now) + 1)}.`,
  );
}
