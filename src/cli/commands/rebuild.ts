import { keepHeapSmall } from "../../common/heap.js";
import { count, listSome, thousands } from "../../common/text.js";
import { formatMillis } from "../../common/time.js";
import { loadConfig } from "../../config/load.js";
import { rebuild } from "../../custody/rebuild.js";
import { type CommonOptions, print } from "../print.js";
import { replayHost } from "../writing.js";

export async function run(options: CommonOptions): Promise<void> {
  keepHeapSmall();
  const config = loadConfig(options.config);
  const { setAside, messages, lost, replayed, differences, hurtTables, hasNewId } = await rebuild(config, replayHost());
  const lines = [
    `Rebuilt ${config.store} with ${count(messages - (lost?.messages ?? 0), "message")}; ${count(replayed, "MaLo was", "MaLos were")} read anew from the journal.`,
    `The store that was there is now ${setAside}`,
  ];
  if (lost) {
    const span = `from ${formatMillis(lost.from)} to ${formatMillis(lost.to)}`;
    lines.push(
      `Not saved: ${count(lost.messages, "message")} that arrived ${span}. The values of ${thousands(lost.salvaged)} of them were still among the rows, and stay.`,
      "If messwertd gaps shows any, ask the sender to resend that span.",
    );
  }
  if (hurtTables.length > 0) lines.push(`Not saved: the damaged rows of ${hurtTables.join(", ")}.`);
  if (hasNewId) lines.push("The store's id was lost: delete the cursor files, and run mirror with --start-over.");
  const changed = differences.map(({ malo }) => malo);
  if (changed.length > 0) lines.push(`Rows have changed, which cursors pass on, for ${listSome(changed, 20)}.`);
  if (!lost && hurtTables.length === 0) lines.push("Nothing was lost.");
  await print(...lines);
}
