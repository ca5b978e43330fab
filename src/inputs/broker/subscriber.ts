import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { type Slice, textOf } from "../../common/slice.js";
import { clip } from "../../common/text.js";
import type { Millis } from "../../common/time.js";
import type { BrokerSettings } from "../../config/types.js";
import { TopicPattern } from "../../formats/topic-pattern.js";
import type { BrokerSession } from "../../store/meta.js";
import type { InputContext } from "../context.js";
import { Condition } from "./condition.js";
import { asVisitor, connect } from "./connect.js";
import { explain, explainEnd, hungUp, refusesLogin, SESSION_TAKEN_OVER } from "./explain.js";
import type { FormerTopics } from "./former-topics.js";
import type { Link, ProtocolVersion } from "./link.js";
import { IntakeReceiver, type Subscription, senderLookup } from "./receiver.js";
import { cappedSession } from "./risks.js";
import { type SessionHost, Subscriptions } from "./subscriptions.js";

export interface SubscriberHost extends SessionHost {
  /** The id to use if the config names none. */
  defaultClientId: string;
  findFormerTopics(configured: BrokerSettings["topics"]): Promise<BrokerSettings["topics"]>;
  stateChanged(): void;
}

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 15_000;
/** A connection that ends sooner counts as a failed attempt, so that two clients with one id do not evict each other at full speed. */
const STABLE_MS = 10_000;
/** A broker that goes down ends all its connections within this time. */
const WITNESS_MS = 500;
const QOS_0_NOTED_EVERY_MS = 60_000;

/** Keeps a persistent session on the broker, with the topics in use and no others, for as long as the daemon runs. */
export class Subscriber implements Subscription {
  readonly condition: Condition;
  senderOf: (topic: Slice) => string;
  private link: Link | undefined;
  private readonly stopping = new AbortController();
  /** Ends the wait for the next round of subscribing. */
  private resubscribe = (): void => {};
  private qos0NotedAt: Millis | undefined;

  constructor(
    private settings: BrokerSettings,
    private former: FormerTopics,
    private readonly context: InputContext,
    private readonly host: SubscriberHost,
  ) {
    this.condition = new Condition(settings.url, context.log, host.stateChanged);
    this.senderOf = senderLookup([...settings.topics, ...former.topics]);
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

  /** What the broker queued before the subscriptions showed the flag comes without it, so that must be through first. */
  get showsRetain(): boolean {
    const { session } = this.host;
    return session?.retainShownSince !== undefined && session.caughtUpAt >= session.retainShownSince;
  }

  /** Whether these settings can be taken over on the same connection. */
  canServe(settings: BrokerSettings): boolean {
    return isDeepStrictEqual({ ...settings, topics: [] }, { ...this.settings, topics: [] });
  }

  update(settings: BrokerSettings, former: FormerTopics): void {
    this.settings = settings;
    this.former = former;
    this.senderOf = senderLookup([...settings.topics, ...former.topics]);
    this.resubscribe();
  }

  /** Unsubscribes from a topic once no mapping in force has it. */
  async dropFormerTopics(mappingsVersion: number): Promise<void> {
    if (await this.former.refresh(mappingsVersion)) this.update(this.settings, this.former);
  }

  /** What the store should know of the session now. */
  currentSession(now: Millis): BrokerSession | undefined {
    const isDrained = !this.condition.problem && this.context.intake.isIdle;
    if (this.host.session && this.link && isDrained && this.link.quietForMs > 100) {
      // A dead link looks idle too, until the keepalive gives it away.
      const provenAlive = now - 1500 * this.link.keepaliveSeconds;
      this.host.session = { ...this.host.session, caughtUpAt: Math.max(this.host.session.caughtUpAt, provenAlive) };
    }
    return this.host.session;
  }

  sawQos0(bytes: Slice, at: Millis): void {
    if (this.qos0NotedAt !== undefined && Math.abs(at - this.qos0NotedAt) < QOS_0_NOTED_EVERY_MS) return;
    const topic = clip(textOf(bytes), 200);
    if (this.qos0NotedAt === undefined)
      this.context.log.warn("a sender uses QoS 0", { topic, remedy: "messwertd status says what to change" });
    this.qos0NotedAt = at;
    void this.host.remember({ qos_0: { topic, at } });
  }

  async run(): Promise<void> {
    const { signal } = this.stopping;
    for (let failures = 0, silentEnds = 0; !signal.aborted; failures++) {
      await new Promise<void>((resolve) => this.context.intake.whenRoom(resolve));
      // Not every broker says why it evicts a client. If a second connection outlives ours, it was no restart.
      const witness =
        silentEnds >= 2
          ? await connect(this.settings, asVisitor(this.settings, signal)).catch(() => undefined)
          : undefined;
      const link = await this.connect();
      if (link) {
        const connectedAt = performance.now();
        const dismissal = setTimeout(() => void witness?.disconnect(), STABLE_MS + WITNESS_MS).unref();
        const cause = await this.serve(link);
        clearTimeout(dismissal);
        const wasStable = performance.now() - connectedAt >= STABLE_MS;
        if (wasStable) failures = 0;
        const wasSilent = !wasStable && link.disconnectReason === undefined && (!cause || hungUp(cause));
        silentEnds = wasSilent ? silentEnds + 1 : 0;
        if (!signal.aborted) await this.reportEnd(link, cause, wasSilent ? witness : undefined);
      }
      await witness?.disconnect();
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
      const receiverFor = (socket: Duplex, version: ProtocolVersion): IntakeReceiver =>
        new IntakeReceiver(socket, version, context, this);
      return await connect(this.settings, {
        clientId: this.state.clientId,
        persistent: true,
        limits: context,
        receiverFor,
        signal,
      });
    } catch (error) {
      if (signal.aborted) return undefined;
      if (refusesLogin(error)) context.counters.refusedLogins.broker++;
      this.condition.failed("broker_disconnected", "cannot connect to the broker", explain(error));
      return undefined;
    }
  }

  /** Returns when the connection has ended, with the cause. */
  private async serve(link: Link): Promise<unknown> {
    const { log, counters } = this.context;
    const { sessionPresent } = link.connack;
    this.link = link;
    counters.brokerConnects++;
    log.throttled("info", "connected to the broker", {
      url: this.settings.url,
      mqtt_version: link.mqttVersion,
      session_resumed: sessionPresent,
    });
    this.condition.connected();
    if (link.sessionCapSeconds !== undefined) this.condition.addRisk(cappedSession(link.sessionCapSeconds));
    const subscriptions = new Subscriptions(link, this.host, log);
    let isOpen = true;
    void link.closed.then(() => {
      isOpen = false;
      this.resubscribe();
    });
    for (let round = 0; isOpen && !this.stopping.signal.aborted; round++) {
      const woken = new Promise<void>((resolve) => {
        this.resubscribe = resolve;
      });
      const complete = await this.subscribe(subscriptions).catch(() => false);
      const retry = complete ? undefined : setTimeout(this.resubscribe, pauseAfter(round + 3)).unref();
      await woken;
      clearTimeout(retry);
    }
    const cause = await link.closed;
    this.link = undefined;
    return cause;
  }

  private async subscribe(subscriptions: Subscriptions): Promise<boolean> {
    const filtersOf = (topics: BrokerSettings["topics"]): string[] =>
      topics.map(({ pattern }) => new TopicPattern(pattern).filter);
    const kept = filtersOf(this.former.topics).filter((filter) => this.host.session?.filters.includes(filter));
    const refusals = await subscriptions.subscribe([...new Set([...filtersOf(this.settings.topics), ...kept])]);
    if (refusals.length > 0) this.condition.failed("subscription_refused", "cannot subscribe", refusals.join("; "));
    else this.condition.subscribed();
    return refusals.length === 0;
  }

  private async reportEnd({ disconnectReason }: Link, cause: unknown, witness: Link | undefined): Promise<void> {
    const isTakenOver = disconnectReason === SESSION_TAKEN_OVER;
    if (!isTakenOver)
      this.condition.failed("broker_disconnected", "disconnected from the broker", explainEnd(cause, disconnectReason));
    if (isTakenOver || (witness && (await Promise.race([witness.closed.then(() => false), sleep(WITNESS_MS, true)])))) {
      const remedy = `${isTakenOver ? "" : "most likely "}another client uses the same client id (${this.state.clientId}) and takes our session and its messages; stop it, or give it another id`;
      this.condition.failed("client_id_conflict", "the broker keeps ending our connection", remedy);
    }
  }
}

/** Doubles with each failure. The jitter keeps many daemons from returning to a restarted broker in step. */
function pauseAfter(failures: number): number {
  return Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** failures) * (0.5 + Math.random() / 2);
}
