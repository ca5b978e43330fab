import { keepHeapSmall } from "../../common/heap.js";
import { count, thousands } from "../../common/text.js";
import { loadConfig } from "../../config/load.js";
import type { Config } from "../../config/types.js";
import { orphanedMessage, replayOnRequest } from "../../replay/on-request.js";
import { type MeterFilters, selectedMalos } from "../../reports/selection.js";
import { openStoreFile } from "../../store/file.js";
import { FORMAT_VERSION } from "../../store/schema.js";
import { Store } from "../../store/store.js";
import { upgradedCopy } from "../../upgrade/upgrade.js";
import { type CommonOptions, printRows, remark } from "../print.js";
import { progressReporter } from "../progress.js";
import { openConverted } from "../writing.js";

type Options = CommonOptions & MeterFilters & { apply?: boolean; all?: boolean; withdraw?: boolean };

export async function run(options: Options): Promise<void> {
  keepHeapSmall();
  const config = loadConfig(options.config);
  const { apply = false, all = false, withdraw = false } = options;
  const malos = selectedMalos(config, options);
  const store = apply ? openConverted(config) : await openToRead(config);
  const report = progressReporter();
  const { differences, orphaned, rejects } = await replayOnRequest(store, config.feeds, {
    apply,
    all,
    withdraw,
    malos,
    now: Date.now,
    note: remark,
    onProgress: (phase, done, total) =>
      total > 0 && report(phase, done, total, phase === "reading" ? "journal record" : "MaLo"),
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
  if (orphaned.length > 0) remark(`--apply would refuse: ${orphanedMessage(orphaned)}.`);
  if (rejects.before !== rejects.after)
    remark(`Rejects ${apply ? "went" : "would go"} from ${thousands(rejects.before)} to ${thousands(rejects.after)}.`);
}

async function openToRead(config: Config): Promise<Store> {
  const file = openStoreFile(config.store, "read");
  return file.version === FORMAT_VERSION ? Store.on(file, "read") : upgradedCopy(file, config);
}
