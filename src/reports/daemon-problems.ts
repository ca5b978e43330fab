import { quote } from "../common/text.js";
import { DAY, formatMillis, HOUR, type Millis } from "../common/time.js";
import { allMappings } from "../mapping/types.js";
import { type DaemonState, listenerUnsureSince, NEWS_FOR_MS, type Problem } from "../store/meta.js";
import type { Context } from "./context.js";
import type { Dismissals } from "./dismissals.js";

/** Three of the daemon's heartbeats. */
const STATE_EXPIRES_MS = 90_000;

export function isFresh(daemon: DaemonState, now: Millis): boolean {
  return now - daemon.seenAt < STATE_EXPIRES_MS;
}

/** What keeps messages from arriving, or may have cost some. */
export function* daemonProblems(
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
  else if (!isFresh(daemon, now)) {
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
  const hours = allMappings(config.feeds).reduce(
    (least, one) => Math.min(least, one.expectWithinHours),
    Number.POSITIVE_INFINITY,
  );
  if (daemon?.ready && (lastReceived === null || now - lastReceived > hours * HOUR * 1000)) {
    const since = lastReceived === null ? "yet" : `since ${formatMillis(lastReceived)}`;
    yield {
      code: "nothing_arrives",
      message: `no message has arrived ${since}; check that the sender is switched on, its topic, and that the broker's ACL lets us read it`,
    };
  }
}
