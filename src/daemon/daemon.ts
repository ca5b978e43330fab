import { setTimeout as sleep } from "node:timers/promises";
import { getOrAdd } from "../common/collections.js";
import { messageOf } from "../common/errors.js";
import type { Log } from "../common/log.js";
import { clip } from "../common/text.js";
import type { Observer, Readings } from "../http/observer.js";
import type { SubscriberHost } from "../inputs/broker/subscriber.js";
import type { InputContext } from "../inputs/context.js";
import { Intake } from "../intake/intake.js";
import { emptyTally } from "../record/tally.js";
import type { StoreMetrics } from "../reports/health.js";
import type { DaemonState, Problem } from "../store/meta.js";
import type { Loaded, Opened } from "../writer/writer-thread.js";
import { CatchUpRunner } from "./catch-up-runner.js";
import { BatchCommitter } from "./committer.js";
import { conversionReporter } from "./conversion.js";
import { PullRunner } from "./pull-runner.js";
import { Services } from "./services.js";
import { StateSaver } from "./state-saver.js";
import { Systemd } from "./systemd.js";
import type { WriterClient } from "./writer-client.js";

const TICK_MS = 2000;
/** Commands reach the daemon through the store, as a process id may be that of another container. */
const POLL_MS = 200;
const HEARTBEAT_MS = 30_000;
/** What has not been committed by then is not acknowledged, and comes again. */
const STOP_WITHIN_MS = 3500;

/** Starts, reloads and stops the parts, and knows how they are doing. */
export class Daemon implements Observer {
  /** Resolves when every input is first subscribed or listening. */
  readonly ready: Promise<void>;
  private announceReady: (() => void) | undefined;
  private readonly startedAt = Date.now();
  private readonly committer: BatchCommitter;
  private readonly context: InputContext;
  private readonly services: Services;
  private readonly stateSaver: StateSaver;
  private readonly catchUp: CatchUpRunner;
  private readonly pull: PullRunner;
  private readonly host: SubscriberHost;
  private phase: "starting" | "running" | "stopping" = "starting";
  private reloadProblem: Problem | undefined;
  private reloadRequest: number;
  /** The version of the mappings in force. */
  private topicsCheckedAt = -1;
  private reloading: Promise<void> = Promise.resolve();
  private ticker: NodeJS.Timeout | undefined;
  private rate = { perSecond: 0, received: 0, at: performance.now() };
  private published = { summary: "", at: 0, perSecond: 0 };
  private storeMetrics: { result: StoreMetrics | undefined; staleAt: number } = { result: undefined, staleAt: 0 };

  static async start(writer: WriterClient, file: string, log: Log): Promise<Daemon> {
    const loaded = await writer.call("load", file);
    const systemd = new Systemd(log);
    writer.onProgress = conversionReporter(log, systemd);
    const daemon = new Daemon(writer, file, log, systemd, loaded, await writer.call("open"));
    await daemon.begin();
    return daemon;
  }

  private constructor(
    private readonly writer: WriterClient,
    private readonly file: string,
    private readonly log: Log,
    private readonly systemd: Systemd,
    private loaded: Loaded,
    private readonly opened: Opened,
  ) {
    this.ready = new Promise((resolve) => {
      this.announceReady = resolve;
    });
    const stateChanged = (): void => void this.publishState();
    this.committer = new BatchCommitter(writer, log, stateChanged);
    this.committer.lastMessageAt = opened.lastMessageAt;
    this.context = {
      intake: new Intake(this.committer),
      log,
      maxPayloadBytes: loaded.maxPayloadBytes,
      counters: this.committer.counters,
    };
    this.stateSaver = new StateSaver(writer, this.context.intake);
    this.catchUp = new CatchUpRunner(writer, log, () => void this.publishState(true));
    this.pull = new PullRunner(log, (tally) => this.committer.pulled(tally));
    this.reloadRequest = opened.reloadRequest;
    this.host = {
      // 23 characters, the most that every broker must accept.
      defaultClientId: `messwertd-${opened.storeId.replaceAll("-", "").slice(-13)}`,
      session: opened.session,
      lastLoss: opened.lastLoss,
      formerTopics: [],
      remember: (values) => this.stateSaver.remember(values),
      stateChanged,
    };
    this.services = new Services(this.context, this, this.host, opened.path);
  }

  get addresses(): Services["addresses"] {
    return this.services.addresses;
  }

  /** Takes over the config file as it is now, or keeps the old config whole. It may answer a command's `request`. */
  reload(request = 0): Promise<void> {
    this.reloading = this.reloading.then(async () => {
      if (this.phase !== "running") return;
      void this.systemd.notify("RELOADING=1", `MONOTONIC_USEC=${process.hrtime.bigint() / 1000n}`);
      try {
        await this.adopt(await this.writer.call("load", this.file));
        this.reloadProblem = undefined;
        this.reloadRequest = Math.max(this.reloadRequest, request);
        await this.publishState(true);
        this.log.info("reloaded", { mappings: this.loaded.mappingCount, ...this.addresses });
      } catch (error) {
        this.log.error("reload failed, keeping the old config", { cause: clip(messageOf(error), 10_000) });
        this.reloadProblem = {
          code: "reload_failed",
          message: `the last reload failed, so the old config still runs: ${clip(messageOf(error), 1000)}`,
        };
        this.reloadRequest = Math.max(this.reloadRequest, request);
        await this.publishState(true);
      }
      if (this.phase === "running") void this.systemd.notify("READY=1");
    });
    return this.reloading;
  }

  /** Commits and acknowledges what has been read. It returns in time even if the store cannot be written. */
  async stop(): Promise<void> {
    this.phase = "stopping";
    clearInterval(this.ticker);
    this.catchUp.stop();
    this.pull.stop();
    const notified = this.systemd.notify("STOPPING=1");
    const closed = this.reloading.then(() => this.services.close());
    await within(STOP_WITHIN_MS, closed);
    const unacknowledged = this.context.intake.waitingMessages;
    const saved = this.publishState(true).then(() => this.writer.call("close"));
    await within(1000, Promise.all([saved, notified]));
    this.log.info("stopped", unacknowledged > 0 ? { unacknowledged } : {});
  }

  state(): DaemonState {
    const { subscriber } = this.services;
    const phase = this.phase === "running" ? undefined : { code: this.phase, message: `the daemon is ${this.phase}` };
    const obstacles = [phase, this.committer.problem, subscriber?.problem].filter((problem) => problem !== undefined);
    return {
      pid: process.pid,
      startedAt: this.startedAt,
      seenAt: Date.now(),
      ready: obstacles.length === 0,
      problems: [
        ...obstacles,
        ...[this.reloadProblem, this.catchUp.problem].filter((problem) => problem !== undefined),
        ...(subscriber?.risks ?? []),
      ],
      broker: subscriber?.state ?? null,
      messagesPerSecond: this.rate.perSecond,
      config: this.loaded.fingerprint,
      reloadRequest: this.reloadRequest,
      catchingUp: this.catchUp.isCatchingUp,
    };
  }

  config(): Loaded {
    return this.loaded;
  }

  async readings(): Promise<Readings> {
    await within(2000, this.refreshStoreMetrics());
    const { counters, lastMessageAt } = this.committer;
    const { waitingMessages } = this.context.intake;
    const { listenerConnections } = this.services;
    return {
      state: this.state(),
      counters,
      storeMetrics: this.storeMetrics.result,
      staleMalos: this.catchUp.staleMalos,
      isDamaged: this.committer.isDamaged,
      waitingMessages,
      listenerConnections,
      lastMessageAt,
      sessionLostAt: this.host.lastLoss?.to ?? null,
    };
  }

  private async begin(): Promise<void> {
    this.log.info("starting", { config: this.file, store: this.opened.path, mappings: this.loaded.mappingCount });
    await this.adopt(this.loaded);
    this.phase = "running";
    // Whatever the broker does: its outage must not count as a failed start.
    void this.systemd.notify("READY=1");
    // An answer shows that both threads turn. A full disk does not stop it, because a restart would not mend that.
    this.systemd.watch(() => this.writer.call("tidy").catch(() => {}));
    this.ticker = setInterval(() => this.tick(), TICK_MS);
    void this.poll();
    await this.publishState(true);
  }

  private async adopt(loaded: Loaded): Promise<void> {
    const formerTopics = await this.writer.call("formerTopics", loaded.connections.broker?.topics ?? []);
    const switchOver = await this.services.prepare(loaded.connections);
    [this.host.formerTopics, this.topicsCheckedAt] = [formerTopics, -1];
    this.catchUp.stop();
    this.pull.stop();
    // In one turn, so that every message taken under the new settings meets the new mappings.
    const adopted = loaded === this.loaded ? undefined : this.writer.call("adopt");
    this.loaded = loaded;
    this.context.maxPayloadBytes = loaded.maxPayloadBytes;
    switchOver();
    for (const feed of loaded.feedNames) getOrAdd(this.committer.counters.feeds, feed, emptyTally);
    await adopted;
    await this.catchUp.restart();
    if (this.phase !== "stopping") this.pull.start(loaded);
  }

  private async poll(): Promise<void> {
    const polled = await this.writer.call("poll").catch(() => undefined);
    if (polled && polled.reloadRequest > this.reloadRequest) await this.reload(polled.reloadRequest);
    else if (polled && this.phase === "running") {
      await this.catchUp.poll(polled);
      await this.dropFormerTopics(polled.mappingsVersion).catch(() => {});
    }
    if (this.phase === "running") setTimeout(() => void this.poll(), POLL_MS).unref();
  }

  /** Unsubscribes from a topic once no mapping in force has it. */
  private async dropFormerTopics(mappingsVersion: number): Promise<void> {
    const { loaded, host } = this;
    const { broker } = loaded.connections;
    if (!broker || host.formerTopics.length === 0 || mappingsVersion === this.topicsCheckedAt) return;
    const left = await this.writer.call("formerTopics", broker.topics);
    if (loaded !== this.loaded) return;
    this.topicsCheckedAt = mappingsVersion;
    if (left.length === host.formerTopics.length) return;
    host.formerTopics = left;
    this.services.subscriber?.update(broker);
  }

  private tick(): void {
    const { broker, listen, webhook } = this.committer.counters.received;
    const [received, at] = [broker + listen + webhook, performance.now()];
    this.rate = {
      perSecond: Math.round((10_000 * (received - this.rate.received)) / (at - this.rate.at)) / 10,
      received,
      at,
    };
    void this.committer.lookAfterStore();
    const startedOrStopped = (this.rate.perSecond === 0) !== (this.published.perSecond === 0);
    void this.publishState(at - this.published.at >= HEARTBEAT_MS || startedOrStopped || this.stateSaver.isBehind);
  }

  /** Tells the store, for `status`, and systemd. Unless forced, it does so only if something has changed. */
  private async publishState(force = false): Promise<void> {
    const state = this.state();
    const summary =
      state.problems.map(({ message }) => message).join("; ") ||
      `ready${state.broker ? `, connected to ${state.broker.url}` : ""}`;
    if (!force && (summary === this.published.summary || this.phase !== "running")) return;
    this.published = { summary, at: performance.now(), perSecond: state.messagesPerSecond };
    this.systemd.setStatus(summary);
    const session = this.services.subscriber?.currentSession(state.seenAt);
    await this.stateSaver.remember({ daemon: state, ...(session && { broker_session: session }) });
    if (!state.ready || !this.announceReady || this.phase !== "running") return;
    this.log.info("ready", {
      ...this.addresses,
      broker: state.broker?.url,
      mqtt_version: state.broker?.mqttVersion ?? undefined,
    });
    this.announceReady();
    this.announceReady = undefined;
  }

  /** Counting holds up commits, so frequent scrapes may take no more than a fiftieth of the writer's time. */
  private async refreshStoreMetrics(): Promise<void> {
    const startedAt = performance.now();
    if (startedAt < this.storeMetrics.staleAt) return;
    this.storeMetrics.staleAt = Number.POSITIVE_INFINITY;
    const result = await this.writer.call("storeMetrics", Date.now()).catch(() => this.storeMetrics.result);
    this.storeMetrics = { result, staleAt: startedAt + Math.min(60_000, 50 * (performance.now() - startedAt)) };
  }
}

async function within(millis: number, work: Promise<unknown>): Promise<void> {
  await Promise.race([work, sleep(millis, undefined, { ref: false })]);
}
