import { existsSync } from "node:fs";
import { count } from "../../common/text.js";
import { loadDaemonConfig } from "../../config/connections.js";
import { findConfig } from "../../config/locate.js";
import type { Config } from "../../config/types.js";
import { countMappings } from "../../mapping/types.js";
import { findDrift } from "../../replay/drift.js";
import { behindMessage, staleMessage } from "../../reports/caveats.js";
import { Store } from "../../store/store.js";
import { type CommonOptions, print } from "../print.js";

export async function run(options: CommonOptions & { connect?: boolean }): Promise<void> {
  const [config, { broker }] = loadDaemonConfig(findConfig(options.config));
  const mappings = countMappings(config.feeds);
  await print(
    `${config.file} is valid: ${count(config.feeds.length, "feed")}, ${count(mappings, "mapping")}`,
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
  if (!existsSync(config.store)) return [];
  const store = Store.open(config.store, "read");
  const { stale, behind } = findDrift(store, config.feeds);
  const isBackup = store.meta.get("backup") !== undefined;
  store.close();
  return [
    ...(stale.length > 0 ? [staleMessage(stale)] : []),
    ...(behind.length > 0 ? [behindMessage(behind)] : []),
    ...(isBackup ? ["the store is a backup, which run refuses until messwertd restore adopts it"] : []),
  ];
}
