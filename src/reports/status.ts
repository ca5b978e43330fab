import { formatMillis } from "../common/time.js";
import { findStale } from "../replay/stale.js";
import type { DaemonState, Problem } from "../store/meta.js";
import type { Context } from "./context.js";
import { daemonProblems, isFresh } from "./daemon-problems.js";
import { dataProblems } from "./data-problems.js";
import { Dismissals } from "./dismissals.js";
import {
  type HeldSeries,
  heldSeries,
  lastTimes,
  type Reset,
  resets,
  type SilentSeries,
  silentSeries,
} from "./health.js";
import { recentGaps, type SeriesWithGaps } from "./recent-gaps.js";

export interface StatusReport {
  running: boolean;
  ready: boolean;
  /** Null if no broker is configured. */
  connected: boolean | null;
  mqtt_version: string | null;
  broker: string | null;
  client_id: string | null;
  pid: number | null;
  started_at: string | null;
  messages_per_second: number;
  last_message_at: string | null;
  timezone: string;
  store: { path: string; bytes: number; wal_bytes: number };
  totals: { messages: number; values: number; series: number; held: number; rejects: number; unmapped: number };
  silent: SilentSeries[];
  gaps: SeriesWithGaps[];
  stale: string[];
  held: HeldSeries[];
  resets: Reset[];
  problems: Problem[];
  /** The codes of the problems that `status --dismiss` takes. */
  dismissible: string[];
}

/** `daemon` is undefined if none is running. */
export function status(
  context: Context,
  daemon: DaemonState | undefined,
  dismissals = new Dismissals(context.store.meta),
): StatusReport {
  const { store, config, now } = context;
  const lastReceived = store.journal.lastReceived();
  const sizes = store.sizes();
  const stale = findStale(store, config.feeds);
  const isStale = new Set(stale);
  const stored = store.series.list();
  const fresh = stored.filter(({ malo }) => !isStale.has(malo));
  const [last, held] = [lastTimes(store, stored), heldSeries(context, fresh)];
  const silent = silentSeries(config.feeds, last, now).filter(({ malo }) => !isStale.has(malo));
  const report: StatusReport = {
    running: daemon !== undefined,
    ready: daemon?.ready === true && isFresh(daemon, now),
    connected: daemon ? (daemon.broker?.connected ?? null) : false,
    mqtt_version: daemon?.broker?.mqttVersion ?? null,
    broker: daemon?.broker?.url ?? null,
    client_id: daemon?.broker?.clientId ?? null,
    pid: daemon?.pid ?? null,
    started_at: daemon ? formatMillis(daemon.startedAt) : null,
    messages_per_second: daemon?.messagesPerSecond ?? 0,
    last_message_at: lastReceived === null ? null : formatMillis(lastReceived),
    timezone: config.timezone,
    store: { path: store.path, bytes: sizes.file, wal_bytes: sizes.wal },
    totals: {
      messages: store.journal.messageCount(),
      values: store.meta.get("rows") ?? 0,
      series: last.size,
      held: held.reduce((sum, series) => sum + series.count, 0),
      rejects: store.rejects.count(),
      unmapped: store.unmapped.count(),
    },
    silent,
    gaps: recentGaps(context, isStale, silent, last, dismissals),
    stale,
    held,
    resets: resets(context, fresh),
    problems: [],
    dismissible: [],
  };
  report.problems = [
    ...daemonProblems(context, daemon, lastReceived, dismissals),
    ...dataProblems(context, report, dismissals),
  ];
  report.dismissible = [...dismissals.open];
  return report;
}
