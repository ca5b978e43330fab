import { EXIT_CONFIG, EXIT_FAILURE, Failure } from "../../common/errors.js";
import { count, thousands, withLocalTimes } from "../../common/text.js";
import { loadStorePath } from "../../config/load.js";
import type { Context } from "../../reports/context.js";
import { Dismissals } from "../../reports/dismissals.js";
import { type StatusReport, status } from "../../reports/status.js";
import { openStoreFile } from "../../store/file.js";
import { isDaemonRunning } from "../../store/lock.js";
import { Store } from "../../store/store.js";
import { type CommonOptions, print, printJson, remark } from "../print.js";
import { contextFor, localTime } from "../reading.js";

const SERIES_SHOWN = 20;

export async function run(options: CommonOptions & { fail?: boolean; dismiss?: string[] }): Promise<void> {
  const context = await openOrExplain(options);
  const { store } = context;
  const dismissals = new Dismissals(store.meta);
  const report = status(context, isDaemonRunning(store.path) ? store.meta.get("daemon") : undefined, dismissals);
  if (options.dismiss) {
    dismiss(store.path, dismissals, options.dismiss);
    store.close();
    return run({ ...options, dismiss: undefined });
  }
  if (options.fail && report.problems.length > 0) process.exitCode = EXIT_FAILURE;
  if (options.json) await printJson([report]);
  else await print(...describe(context, report));
}

function dismiss(path: string, dismissals: Dismissals, codes: string[]): void {
  const store = Store.open(path, "write");
  try {
    store.write(() => dismissals.dismiss(store.meta, codes, Date.now()));
  } finally {
    store.close();
  }
  remark(`Dismissed: ${codes.join(", ")}. Anything new of the kind is told again.`);
}

/** After a refused reload, the daemon runs on although the config on disk is broken. */
async function openOrExplain(options: CommonOptions): Promise<Context> {
  try {
    return await contextFor(options);
  } catch (error) {
    if (!(error instanceof Failure) || error.exitCode !== EXIT_CONFIG) throw error;
    const store = loadStorePath(options.config);
    if (!isDaemonRunning(store)) throw error;
    const pid = openStoreFile(store, "read").meta.get("daemon")?.pid;
    throw new Failure(
      `${error.message}\nThe daemon (pid ${pid}) still runs, on the config that it last loaded.`,
      EXIT_CONFIG,
    );
  }
}

function nameOf({ malo, meter, obis }: { malo: string; meter: string | null; obis: string }): string {
  return [malo, meter, obis].filter(Boolean).join("  ");
}

function listed(title: string, lines: string[]): string[] {
  if (lines.length === 0) return [];
  const shown = lines.slice(0, SERIES_SHOWN);
  if (shown.length < lines.length) shown.push(`and ${thousands(lines.length - shown.length)} more; --json lists all`);
  return ["", title, ...shown.map((line) => `  ${line}`)];
}

function describe(context: Context, report: StatusReport): string[] {
  const { totals, store, problems } = report;
  const megabytes = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;
  const connection = report.connected ? `connected with MQTT ${report.mqtt_version}` : "not connected";
  const daemon = report.running
    ? `running since ${localTime(context, report.started_at)} (pid ${report.pid}), ${report.ready ? "ready" : "not ready"}`
    : "not running";
  return [
    `Daemon        ${daemon}`,
    ...(report.broker ? [`Broker        ${report.broker}, ${connection}, as ${report.client_id}`] : []),
    `Last message  ${localTime(context, report.last_message_at) ?? "none yet"}`,
    `Stored        ${count(totals.values, "value")} in ${count(totals.series, "series")}, from ${count(totals.messages, "message")}`,
    `Not stored    ${count(totals.rejects, "reject")}, ${count(totals.unmapped, "unmapped source")}`,
    `Store         ${store.path}, ${megabytes(store.bytes)} and ${megabytes(store.wal_bytes)} of WAL`,
    ...listed(
      "Silent series",
      report.silent.map(
        ({ last_value, ...series }) => `${nameOf(series)}  last value: ${localTime(context, last_value) ?? "never"}`,
      ),
    ),
    ...listed(
      "Recent gaps",
      report.gaps.map(({ malo, obis, missing }) => `${malo}  ${obis}  ${thousands(missing)} missing`),
    ),
    ...listed(
      "Held values",
      report.held.map((series) => `${nameOf(series)}  ${thousands(series.count)}  ${series.cause}`),
    ),
    ...listed(
      "Register resets",
      report.resets.map(
        ({ timestamp, value, ...series }) => `${nameOf(series)}  ${localTime(context, timestamp)}  to ${value} kWh`,
      ),
    ),
    ...(problems.length === 0
      ? ["", "All is well."]
      : listed(
          "Needs attention",
          problems.flatMap(({ message }) =>
            `- ${withLocalTimes(message, (instant) => localTime(context, instant) as string)}`.split("\n"),
          ),
        )),
    ...listed(
      "Once you have dealt with it",
      report.dismissible.map((code) => `messwertd status --dismiss ${code}`),
    ),
  ];
}
