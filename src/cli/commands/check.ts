import { statSync } from "node:fs";
import { Calendar } from "../../common/calendar.js";
import { count } from "../../common/text.js";
import { loadDaemonConfig } from "../../config/connections.js";
import { findHoles } from "../../config/holes.js";
import { loadMirrorConfig } from "../../config/mirror.js";
import type { Config } from "../../config/types.js";
import { countMappings } from "../../mapping/types.js";
import { findStale } from "../../replay/stale.js";
import { staleMessage } from "../../reports/caveats.js";
import { contextOf } from "../../reports/context.js";
import { openStoreFile } from "../../store/file.js";
import { FORMAT_VERSION } from "../../store/schema.js";
import { Store } from "../../store/store.js";
import { type CommonOptions, print } from "../print.js";

export async function run(options: CommonOptions & { connect?: boolean }): Promise<void> {
  const [config, { broker }] = loadDaemonConfig(options.config);
  if (config.isMirrored) loadMirrorConfig(config.file);
  const mappings = countMappings(config.feeds);
  await print(
    `${config.file} is valid: ${count(config.feeds.length, "feed")}, ${count(mappings, "mapping")}`,
    ...findHoles(config.feeds, Calendar.of(config.timezone)).map((hole) => `warning: ${hole}`),
    ...storeWarnings(config),
  );
  if (!options.connect) return;
  if (!broker) return print("there is no broker to connect to");
  const { probeBroker } = await import("../../inputs/broker/probe.js");
  const { mqttVersion, filters, warnings } = await probeBroker(broker);
  await print(
    `connected to ${broker.url} with MQTT ${mqttVersion}`,
    ...filters.map((filter) => `subscribed to ${filter} at QoS 1`),
    ...warnings.map((warning) => `warning: ${warning}`),
  );
}

function storeWarnings(config: Config): string[] {
  if (!statSync(config.store, { throwIfNoEntry: false })?.size) return [];
  const file = openStoreFile(config.store, "read");
  const warnings = file.meta.get("backup")
    ? ["the store is a backup, which run refuses until messwertd restore adopts it"]
    : [];
  if (file.version < FORMAT_VERSION) {
    file.db.close();
    return [...warnings, `the store has format ${file.version}; the daemon converts it when it next starts`];
  }
  const context = contextOf(Store.on(file, "read"), config, Date.now());
  const stale = findStale(context.store, config.feeds);
  if (stale.length > 0) warnings.push(staleMessage(context, stale));
  context.store.close();
  return warnings;
}
