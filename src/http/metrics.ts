import { require } from "../common/package.js";
import { REJECT_CODES } from "../formats/reading.js";
import type { Readings } from "./observer.js";

const { Counter, Gauge, Registry }: typeof import("prom-client") = require("prom-client");

type Sample = [labels: Record<string, string>, value: number];

/** The readings in Prometheus' text format. No label names a meter: there may be 100,000, and they are personal data. */
export async function renderMetrics(readings: Readings, problems: string[]): Promise<{ type: string; text: string }> {
  const { state, counters, storeMetrics } = readings;
  const registry = new Registry();
  const gauge = (name: string, help: string, value: number | boolean | undefined): void => {
    if (value !== undefined) new Gauge({ name: `messwertd_${name}`, help, registers: [registry] }).set(Number(value));
  };
  const counter = (name: string, help: string, samples: Sample[]): void => {
    const metric = new Counter({
      name: `messwertd_${name}`,
      help,
      labelNames: Object.keys(samples[0]?.[0] ?? {}),
      registers: [registry],
    });
    for (const [labels, value] of samples) metric.inc(labels, value);
  };
  const byInput = (counts: Record<string, number>): Sample[] =>
    Object.entries(counts).map(([input, value]) => [{ input }, value]);
  const has = (code: string): boolean => state.problems.some((problem) => problem.code === code);
  const feeds = [...counters.feeds];

  gauge("ready", "1 if every input is working and the store can be written.", state.ready);
  gauge("broker_connected", "1 while connected to the broker.", state.broker?.connected);
  gauge("store_writable", "0 while commits fail.", !has("store_failing"));
  gauge("store_damaged", "1 if intake has met damage in the store.", readings.isDamaged);
  gauge(
    "last_backup_timestamp_seconds",
    "When the last good backup was made; 0 if none was.",
    storeMetrics && storeMetrics.lastBackup / 1000,
  );
  gauge("config_loaded", "0 if the last reload was refused.", !has("reload_failed"));
  gauge("start_timestamp_seconds", "When the daemon started.", state.startedAt / 1000);
  gauge(
    "last_message_timestamp_seconds",
    "When the last stored message arrived; 0 if none has.",
    (readings.lastMessageAt ?? 0) / 1000,
  );
  gauge(
    "session_lost_timestamp_seconds",
    "When the broker was last found to have lost our session; 0 if never.",
    (readings.sessionLostAt ?? 0) / 1000,
  );
  gauge("waiting_messages", "Messages read but not committed yet.", readings.waitingMessages);
  gauge("listener_connections", "Open connections to the listen input.", readings.listenerConnections);
  gauge("series_mapped", "Series that the config maps.", storeMetrics?.mapped);
  gauge("series_silent", "Series whose newest value is older than expect_within_hours.", storeMetrics?.silent);
  gauge("malos_stale", "MaLos whose rows are not what the loaded config gives.", readings.staleMalos);
  gauge("values_held", "Values that may be wrong, and so are no rows.", storeMetrics?.held);
  gauge("unmapped_sources", "Sources that have sent something without a mapping.", storeMetrics?.unmapped);
  gauge("store_bytes", "Size of the store's file.", storeMetrics?.storeBytes);
  gauge("wal_bytes", "Size of the store's write-ahead log.", storeMetrics?.walBytes);
  gauge("mirror_lag_seconds", "How long the oldest change that is not mirrored has waited.", storeMetrics?.mirrorLag);
  gauge("resident_memory_bytes", "Resident memory of the daemon.", process.memoryUsage.rss());
  const problem = new Gauge({
    name: "messwertd_problem",
    help: "1 for each problem that status names, as looked up every five minutes.",
    labelNames: ["code"],
    registers: [registry],
  });
  for (const code of problems) problem.set({ code }, 1);

  counter("messages_total", "Messages received.", byInput(counters.received));
  counter(
    "refused_logins_total",
    "Logins that we, or for the broker input the broker, refused.",
    byInput(counters.refusedLogins),
  );
  counter(
    "values_total",
    "Values stored, by what they did.",
    feeds.flatMap(([feed, tally]) =>
      (["added", "changed", "unchanged"] as const).map((outcome): Sample => [{ feed, outcome }, tally[outcome]]),
    ),
  );
  counter(
    "unmapped_total",
    "Readings without a mapping.",
    feeds.map(([feed, { unmapped }]) => [{ feed }, unmapped]),
  );
  // Every code starts at 0, or increase() would miss its first reject.
  counter(
    "rejects_total",
    "Rejects, by cause.",
    feeds.flatMap(([feed]) =>
      REJECT_CODES.map((code): Sample => [{ feed, code }, counters.rejects.get(feed)?.get(code) ?? 0]),
    ),
  );
  counter("broker_connects_total", "Connections made to the broker.", [[{}, counters.brokerConnects]]);
  counter("commits_total", "Transactions that stored messages.", [[{}, counters.commits]]);
  counter("commit_seconds_total", "Time spent in those transactions.", [[{}, counters.commitSeconds]]);
  counter("write_failures_total", "Commits that failed and were tried again.", [[{}, counters.writeFailures]]);
  return { type: registry.contentType, text: await registry.metrics() };
}
