import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../common/errors.js";
import { clip } from "../../common/text.js";
import { formatMillis, type Millis } from "../../common/time.js";
import type { BrokerSettings } from "../../config/types.js";
import { TopicPattern } from "../../formats/topic-pattern.js";
import { type BrokerSession, type Loss, type MetaValues, NEWS_FOR_MS, type Problem } from "../../store/meta.js";
import type { InputContext } from "../context.js";
import { explain, refusesLogin } from "./explain.js";
import { Link, NEVER_EXPIRES } from "./link.js";
import { IntakeReceiver, type Subscription, senderLookup } from "./receiver.js";

export interface SubscriberHost {
  /** The id to use if the config names none. */
  defaultClientId: string;
  /** Kept by the host, as it outlives a subscriber that a reload replaces. */
  session: BrokerSession | undefined;
  lastLoss: Loss | undefined;
  remember(values: Partial<MetaValues>): Promise<void>;
  stateChanged(): void;
}

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 15_000;
/** A connection that ends sooner counts as a failed attempt, so that two clients with one id do not evict each other at full speed. */
const STABLE_MS = 10_000;
const SESSION_TAKEN_OVER = 0x8e;

/** Keeps a persistent session on the broker, with the feeds' topics and no others, for as long as the daemon runs. */
export class Subscriber implements Subscription {
  /** Why values cannot be relied on to arrive; undefined while all is well. */
  problem: Problem | undefined = { code: "broker_disconnected", message: "not connected to the broker yet" };
  senderOf: (topic: Uint8Array) => string;
  private link: Link | undefined;
  private readonly stopping = new AbortController();
  /** Ends the wait for the next round of subscribing. */
  private resubscribe = (): void => {};
  private warnedOfQos0 = false;

  constructor(
    private settings: BrokerSettings,
    private readonly context: InputContext,
    private readonly host: SubscriberHost,
  ) {
    this.senderOf = senderLookup(settings.topics);
  }

  get state(): { url: string; clientId: string; connected: boolean; mqttVersion: string | null } {
    const clientId = this.settings.clientId ?? this.host.defaultClientId;
    return {
      url: this.settings.url,
      clientId,
      connected: this.link !== undefined,
      mqttVersion: this.link?.mqttVersion ?? null,
    };
  }

  /** Whether these settings can be taken over on the same connection. */
  canServe(settings: BrokerSettings): boolean {
    return isDeepStrictEqual({ ...settings, topics: [] }, { ...this.settings, topics: [] });
  }

  update(settings: BrokerSettings): void {
    this.settings = settings;
    this.senderOf = senderLookup(settings.topics);
    this.resubscribe();
  }

  /** What the store should know of the session now. */
  currentSession(now: Millis): BrokerSession | undefined {
    if (this.host.session && this.link && !this.problem && this.context.intake.isIdle && this.link.quietForMs > 100) {
      // A dead link looks idle too, until the keepalive gives it away.
      const provenAlive = now - 1500 * this.settings.keepaliveSeconds;
      this.host.session = { ...this.host.session, caughtUpAt: Math.max(this.host.session.caughtUpAt, provenAlive) };
    }
    return this.host.session;
  }

  sawQos0(topic: Uint8Array): void {
    if (this.warnedOfQos0) return;
    this.warnedOfQos0 = true;
    const remedy = "the broker does not queue such messages while messwertd is away; have the sender publish at QoS 1";
    this.context.log.warn("a sender uses QoS 0", { topic: clip(Buffer.from(topic).toString(), 200), remedy });
  }

  async run(): Promise<void> {
    const { signal } = this.stopping;
    for (let failures = 0, evictions = 0; !signal.aborted; failures++) {
      await new Promise<void>((resolve) => this.context.intake.whenRoom(resolve));
      const link = await this.connect();
      if (link) {
        const connectedAt = performance.now();
        const cause = await this.serve(link);
        if (signal.aborted) return;
        const wasStable = performance.now() - connectedAt >= STABLE_MS;
        if (wasStable) failures = 0;
        evictions = wasStable ? 0 : evictions + 1;
        this.reportEnd(cause, link.disconnectReason === SESSION_TAKEN_OVER || evictions >= 3);
      }
      await sleep(pauseAfter(failures), undefined, { signal }).catch(() => {});
    }
  }

  /** Commits and acknowledges what has been read, then disconnects. */
  async close(): Promise<void> {
    this.stopping.abort();
    const { link } = this;
    link?.stopListening();
    await this.context.intake.committed();
    await link?.disconnect();
  }

  private async connect(): Promise<Link | undefined> {
    const { context } = this;
    const { signal } = this.stopping;
    try {
      const receiverFor = (socket: Duplex): IntakeReceiver => new IntakeReceiver(socket, context, this);
      return await Link.open(this.settings, {
        clientId: this.state.clientId,
        persistent: true,
        limits: context,
        receiverFor,
        signal,
      });
    } catch (error) {
      if (signal.aborted) return undefined;
      if (refusesLogin(error)) context.counters.refusedLogins.broker++;
      this.report("broker_disconnected", "cannot connect to the broker", explain(error));
      return undefined;
    }
  }

  /** Returns when the connection has ended, with the cause. */
  private async serve(link: Link): Promise<unknown> {
    const { log, counters } = this.context;
    const { sessionPresent, properties } = link.connack;
    this.link = link;
    counters.brokerConnects++;
    log.throttled("info", "connected to the broker", {
      url: this.settings.url,
      mqtt_version: link.mqttVersion,
      session_resumed: sessionPresent,
    });
    if ((properties?.sessionExpiryInterval ?? NEVER_EXPIRES) < NEVER_EXPIRES) {
      log.throttled("warn", "the broker limits how long it queues for us", {
        seconds: properties?.sessionExpiryInterval,
      });
    }
    this.setProblem({
      code: "broker_subscribing",
      message: "connected to the broker, and waiting for it to confirm the subscriptions",
    });
    if (!sessionPresent) this.startSession(Date.now());
    let isOpen = true;
    void link.closed.then(() => {
      isOpen = false;
      this.resubscribe();
    });
    const granted = new Set<string>();
    for (let round = 0; isOpen && !this.stopping.signal.aborted; round++) {
      const woken = new Promise<void>((resolve) => {
        this.resubscribe = resolve;
      });
      const complete = await this.subscribe(link, granted).catch(() => false);
      const retry = complete ? undefined : setTimeout(this.resubscribe, pauseAfter(round + 3)).unref();
      await woken;
      clearTimeout(retry);
    }
    const cause = await link.closed;
    this.link = undefined;
    return cause;
  }

  private startSession(now: Millis): void {
    const lost = this.host.session?.filters.length ? { from: this.host.session.caughtUpAt, to: now } : undefined;
    this.host.session = { filters: [], caughtUpAt: now };
    if (!lost) return;
    const remedy = "ask the sender to resend what it published in this span, and turn on persistence in the broker";
    this.context.log.warn("the broker has lost our session", {
      from: formatMillis(lost.from),
      to: formatMillis(lost.to),
      remedy,
    });
    // A second loss must not hide one that nobody may have seen yet.
    const { lastLoss } = this.host;
    this.host.lastLoss = lastLoss && now - lastLoss.to < NEWS_FOR_MS ? { from: lastLoss.from, to: now } : lost;
    void this.host.remember({ session_lost: this.host.lastLoss, broker_session: this.host.session });
  }

  /** New filters come before old ones go, so that a topic which both cover is never without one. */
  private async subscribe(link: Link, granted: Set<string>): Promise<boolean> {
    const wanted = this.settings.topics.map(({ pattern }) => new TopicPattern(pattern).filter);
    const obsolete = this.host.session?.filters.filter((filter) => !wanted.includes(filter)) ?? [];
    await this.saveFilters([...wanted, ...obsolete]);
    const refusals: string[] = [];
    for (const filter of wanted.filter((candidate) => !granted.has(candidate))) {
      const refusal = await link.subscribe(filter);
      if (refusal) refusals.push(refusal);
      else granted.add(filter);
    }
    if (refusals.length > 0) {
      this.report("subscription_refused", "cannot subscribe", refusals.join("; "));
      return false;
    }
    for (const filter of obsolete) {
      await link.unsubscribe(filter);
      granted.delete(filter);
      this.context.log.info("unsubscribed", { filter });
    }
    await this.saveFilters(wanted);
    this.setProblem(undefined);
    return true;
  }

  private async saveFilters(filters: string[]): Promise<void> {
    if (isDeepStrictEqual(filters, this.host.session?.filters)) return;
    this.host.session = { filters, caughtUpAt: this.host.session?.caughtUpAt ?? Date.now() };
    await this.host.remember({ broker_session: this.host.session });
  }

  private reportEnd(cause: unknown, looksEvicted: boolean): void {
    if (looksEvicted) {
      const remedy = `most likely another client uses the same client id (${this.state.clientId}) and takes our session and its messages; stop it, or give it another id`;
      this.report("client_id_conflict", "the broker keeps ending our connection", remedy);
    } else {
      this.report(
        "broker_disconnected",
        "disconnected from the broker",
        cause ? messageOf(cause) : "the connection was closed",
      );
    }
  }

  private report(code: string, event: string, cause: string): void {
    this.context.log.throttled("warn", event, { url: this.settings.url, cause }, cause.slice(0, 40));
    this.setProblem({ code, message: `${event}: ${cause}` });
  }

  private setProblem(problem: Problem | undefined): void {
    this.problem = problem;
    this.host.stateChanged();
  }
}

/** Doubles with each failure. The jitter keeps many daemons from returning to a restarted broker in step. */
function pauseAfter(failures: number): number {
  return Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** failures) * (0.5 + Math.random() / 2);
}
