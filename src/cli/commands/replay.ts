import { keepHeapSmall } from "../../common/heap.js";
import { count, thousands } from "../../common/text.js";
import { loadConfig } from "../../config/load.js";
import { findConfig } from "../../config/locate.js";
import { type ReplayOptions, replay } from "../../replay/replay.js";
import { Store } from "../../store/store.js";
import { type CommonOptions, printRows, remark } from "../print.js";

export async function run(options: CommonOptions & { apply?: boolean }): Promise<void> {
  keepHeapSmall();
  const config = loadConfig(findConfig(options.config));
  const apply = options.apply === true;
  const store = Store.open(config.store, apply ? "write" : "read");
  const { differences, rejects } = await replay(store, config.feeds, {
    apply,
    now: Date.now,
    onProgress: progressReporter(),
  });
  store.close();
  await printRows(differences, options.json, {
    MALO: (difference) => difference.malo,
    ADDED: (difference) => difference.added,
    CHANGED: (difference) => difference.changed,
    WITHDRAWN: (difference) => difference.withdrawn,
  });
  const total = (outcome: "added" | "changed" | "withdrawn"): string =>
    `${thousands(differences.reduce((sum, row) => sum + row[outcome], 0))} ${outcome}`;
  const summary = `${count(differences.length, "MaLo")}: ${total("added")}, ${total("changed")}, ${total("withdrawn")}`;
  if (differences.length === 0) remark("No row differs from what the journal gives.");
  else remark(apply ? `Applied to ${summary}.` : `A dry run; --apply would change ${summary}.`);
  if (!apply && differences.some(({ withdrawn }) => withdrawn > 0)) {
    remark(
      "Rows are withdrawn when nothing reads their messages any more. To keep them, keep the old topic, device or token name mapped, and list a renamed feed's old name under former_names.",
    );
  }
  if (rejects.before !== rejects.after)
    remark(`Rejects ${apply ? "went" : "would go"} from ${thousands(rejects.before)} to ${thousands(rejects.after)}.`);
}

/** A line at the end of each phase, and every two seconds during it. */
function progressReporter(): ReplayOptions["onProgress"] {
  let reportedAt = performance.now();
  return (phase, done, total) => {
    if (done < total && performance.now() - reportedAt < 2000) return;
    reportedAt = performance.now();
    remark(
      `${phase} ${Math.min(100, Math.floor((100 * done) / total))}% of ${count(total, phase === "reading" ? "journal record" : "MaLo")}`,
    );
  };
}
