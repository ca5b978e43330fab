import { MEND } from "../common/errors.js";
import { count, listSome, quote } from "../common/text.js";
import { DAY, formatMillis, HOUR, type Millis, QUARTER_HOUR } from "../common/time.js";
import { findStale } from "../replay/stale.js";
import { type DaemonState, listenerUnsureSince, NEWS_FOR_MS, type Problem } from "../store/meta.js";
import { mirrorLag } from "../store/mirror-mark.js";
import { staleMessage } from "./caveats.js";
import type { Context } from "./context.js";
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
import { GAPS_WATCHED_DAYS, recentGaps, type SeriesWithGaps } from "./recent-gaps.js";
import { meterSpotter } from "./unmapped.js";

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

/** Three of the daemon's heartbeats. */
const STATE_EXPIRES_MS = 90_000;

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
    ready: daemon?.ready === true && now - daemon.seenAt < STATE_EXPIRES_MS,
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

function* daemonProblems(
  { store, config, now }: Context,
  daemon: DaemonState | undefined,
  lastReceived: Millis | null,
  dismissals: Dismissals,
): Generator<Problem> {
  if (!daemon)
    yield {
      code: "not_running",
      message: "the daemon is not running; start it with systemctl start messwertd, or messwertd run",
    };
  else if (now - daemon.seenAt >= STATE_EXPIRES_MS) {
    yield {
      code: "state_unknown",
      message: `the daemon has written nothing since ${formatMillis(daemon.seenAt)}; the disk may be full or the store locked, so look at its log`,
    };
  } else yield* daemon.problems;
  for (const [code, event] of [
    ["session_lost", "the broker lost our session"],
    ["restored", "a backup was restored"],
    ["listener_dropped", "the listen input may have dropped messages unacknowledged"],
  ] as const) {
    const loss = store.meta.get(code);
    if (!loss || now - loss.to >= NEWS_FOR_MS) continue;
    const [first] = dismissals.left(code, "", [{ from: loss.from, to: loss.to + 1 }]);
    if (!first) continue;
    yield {
      code,
      message: `${event}; ask the sender to resend what it published from ${formatMillis(first.from)} to ${formatMillis(loss.to)}`,
    };
  }
  const rebuilt = store.meta.get("rebuilt");
  if (rebuilt && now - rebuilt.at < NEWS_FOR_MS && dismissals.isNews("rebuilt", "", rebuilt.at)) {
    yield {
      code: "rebuilt",
      message: `a rebuild could not save some messages; if messwertd gaps shows any, ask the sender to resend what it published from ${formatMillis(rebuilt.from)} to ${formatMillis(rebuilt.to)}`,
    };
  }
  const unsureSince = daemon ? undefined : listenerUnsureSince(store.meta, lastReceived);
  if (unsureSince) {
    yield {
      code: "listener_dropped",
      message: `the daemon did not stop cleanly, so the listen input may have dropped messages unacknowledged; ask the sender to resend what it published from ${formatMillis(unsureSince)} on`,
    };
  }
  const qos0 = store.meta.get("qos_0");
  // Two days, as a sender may publish once a day.
  if (qos0 && now - qos0.at < 2 * DAY * 1000 && dismissals.isNews("qos_0", "", qos0.at)) {
    yield {
      code: "qos_0",
      message: `messages come at QoS 0, which the broker does not keep while messwertd is away (${quote(qos0.topic)} at ${formatMillis(qos0.at)}); have the sender publish at QoS 1, and give a bridge's topic line the QoS, as in "topic # in 1"`,
    };
  }
  for (const { name, input, mappings } of config.feeds) {
    const state = input === "pull" ? store.meta.get("pull")?.[name] : undefined;
    const cause = state && (state.problem ?? mappings.map(({ device }) => state.meters[device]?.problem).find(Boolean));
    if (cause) yield { code: "pull_failed", message: `the feed ${name} could not be fetched: ${cause}` };
  }
  let patience = Number.POSITIVE_INFINITY;
  for (const { mappings } of config.feeds)
    for (const { expectWithinHours } of mappings) patience = Math.min(patience, expectWithinHours * HOUR * 1000);
  if (daemon?.ready && (lastReceived === null || now - lastReceived > patience)) {
    const since = lastReceived === null ? "yet" : `since ${formatMillis(lastReceived)}`;
    yield {
      code: "nothing_arrives",
      message: `no message has arrived ${since}; check that the sender is switched on, its topic, and that the broker's ACL lets us read it`,
    };
  }
}

function* dataProblems(
  context: Context,
  { stale, silent, gaps, held, resets, totals }: StatusReport,
  dismissals: Dismissals,
): Generator<Problem> {
  const { store, now } = context;
  const damage = store.meta.get("damage");
  if (damage) yield { code: "damaged", message: `intake has met damage in ${damage.cause}; ${MEND}` };
  for (const { at, names = [], isFinished } of store.meta.get("erasures") ?? []) {
    if (isFinished) continue;
    const which = `the erasure ${names.length > 0 ? `of ${listSome(names, 20)} ` : ""}that began at ${formatMillis(at)}`;
    yield {
      code: "erasure_unfinished",
      message: `${which} has not finished; unless it is still at work, run it again`,
    };
  }
  if (stale.length > 0) yield { code: "stale", message: staleMessage(context, stale) };
  if (context.config.isMirrored && mirrorLag(store, now) > QUARTER_HOUR)
    yield {
      code: "mirror_behind",
      message: "values have waited over 15 minutes for the mirror; messwertd mirror, or its service's log, shows why",
    };
  if (silent.length > 0) {
    yield {
      code: "silent",
      message: `${count(silent.length, "series is", "series are")} silent; messwertd gaps lists what to ask the sender for`,
    };
  }
  if (gaps.length > 0) {
    yield {
      code: "gaps",
      message: `${count(gaps.length, "series has", "series have")} gaps in the last ${GAPS_WATCHED_DAYS} days; messwertd gaps lists what to ask the sender for`,
    };
  }
  if (held.length > 0) {
    const causes = [...new Set(held.map(({ cause }) => cause))].join(", ");
    yield {
      code: "held",
      message: `${count(totals.held, "value")} of ${count(held.length, "series", "series")} may be wrong, and ${totals.held === 1 ? "is" : "are"} held (${causes}); messwertd held shows the remedy`,
    };
  }
  const news = resets.filter(
    ({ recent, malo, obis, timestamp }) =>
      recent && dismissals.isNews("reset", `${malo} ${obis}`, Date.parse(timestamp)),
  );
  const reset = [...new Set(news.map(({ malo }) => malo))];
  if (reset.length > 0) {
    yield {
      code: "reset",
      message: `a register was reset or its meter replaced: ${listSome(reset, 20)}; do not subtract readings across that time`,
    };
  }
  const recent = store.rejects
    .totals()
    .filter(
      ({ feed, code, lastReceived, lastSequence }) =>
        now - lastReceived < DAY * 1000 && dismissals.isNews("rejects", `${code} ${feed}`, lastSequence),
    );
  if (recent.length > 0) {
    const codes = [...new Set(recent.map(({ code }) => code))].join(", ");
    yield {
      code: "rejects",
      message: `values were refused in the last 24 hours (${codes}); messwertd rejects shows why`,
    };
  }
  // Only new ones, and only what looks like a meter: a source may be left unmapped on purpose.
  const looksLikeMeter = meterSpotter(context.config.feeds);
  const newcomers = [...(stale.length > 0 ? [] : store.unmapped.newSince(now - NEWS_FOR_MS))]
    .filter(looksLikeMeter)
    .filter(({ feed, topic, device, key }) => dismissals.isNews("unmapped", [feed, topic, device, key].join("\0"), 0));
  if (newcomers.length > 0)
    yield {
      code: "unmapped",
      message: "a meter has begun to send values that no mapping covers; messwertd unmapped lists it",
    };
}
