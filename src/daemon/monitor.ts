import type { Log } from "../common/log.js";
import { within } from "../common/within.js";
import type { Observer, Readings } from "../http/observer.js";
import type { SessionHost } from "../inputs/broker/subscriptions.js";
import type { Intake } from "../intake/intake.js";
import type { StoreMetrics } from "../reports/health.js";
import type { DaemonState, Problem } from "../store/meta.js";
import type { Loaded } from "../writer/writer-thread.js";
import type { CatchUpRunner } from "./catch-up-runner.js";
import type { BatchCommitter } from "./committer.js";
import type { Services } from "./services.js";
import type { StatePublisher } from "./state-publisher.js";
import type { WriterClient } from "./writer-client.js";

/** Where the daemon stands between its start and its stop. */
export interface Lifecycle {
  phase: "starting" | "running" | "stopping";
  loaded: Loaded;
  reloadProblem: Problem | undefined;
  /** The last that has been answered. */
  reloadRequest: number;
}

interface Parts {
  writer: WriterClient;
  intake: Intake;
  committer: BatchCommitter;
  services: Services;
  catchUp: CatchUpRunner;
  publisher: StatePublisher;
  host: SessionHost;
}

/** Knows how the daemon's parts are doing, and passes that on. */
export class Monitor implements Observer {
  /** Resolves when every input is first subscribed or listening. */
  readonly ready: Promise<void>;
  private announceReady: (() => void) | undefined;
  private readonly startedAt = Date.now();
  private storeMetrics: { result: StoreMetrics | undefined; staleAt: number } = { result: undefined, staleAt: 0 };

  constructor(
    private readonly life: Readonly<Lifecycle>,
    private readonly parts: Parts,
    private readonly log: Log,
  ) {
    this.ready = new Promise((resolve) => {
      this.announceReady = resolve;
    });
  }

  state(): DaemonState {
    const { phase, loaded, reloadProblem, reloadRequest } = this.life;
    const { committer, services, catchUp, publisher } = this.parts;
    const { problem, risks = [] } = services.subscriber?.condition ?? {};
    const transition = phase === "running" ? undefined : { code: phase, message: `the daemon is ${phase}` };
    const obstacles = [transition, committer.problem, problem];
    return {
      pid: process.pid,
      startedAt: this.startedAt,
      seenAt: Date.now(),
      ready: obstacles.every((one) => one === undefined),
      problems: [...obstacles, reloadProblem, catchUp.problem, ...risks].filter((one) => one !== undefined),
      broker: services.subscriber?.state ?? null,
      messagesPerSecond: publisher.messagesPerSecond,
      config: loaded.fingerprint,
      reloadRequest,
      catchingUp: catchUp.isCatchingUp,
    };
  }

  config(): Loaded {
    return this.life.loaded;
  }

  async readings(): Promise<Readings> {
    await within(2000, this.refreshStoreMetrics());
    const { intake, committer, services, catchUp, host } = this.parts;
    return {
      state: this.state(),
      counters: committer.counters,
      storeMetrics: this.storeMetrics.result,
      staleMalos: catchUp.staleMalos,
      isDamaged: committer.isDamaged,
      waitingMessages: intake.waitingMessages,
      listenerConnections: services.listenerConnections,
      lastMessageAt: committer.lastMessageAt,
      sessionLostAt: host.lastLoss?.to ?? null,
    };
  }

  tick(): void {
    const { committer, publisher } = this.parts;
    const { broker, listen, webhook } = committer.counters.received;
    publisher.count(broker + listen + webhook);
    void committer.lookAfterStore();
    void (publisher.isDue ? this.publish() : this.publishChange());
  }

  async publishChange(): Promise<void> {
    if (this.life.phase === "running" && this.parts.publisher.isNews(this.state())) await this.publish();
  }

  async publish(): Promise<void> {
    const { services, publisher } = this.parts;
    const state = this.state();
    await publisher.publish(state, services.subscriber?.currentSession(state.seenAt));
    if (!state.ready || !this.announceReady || this.life.phase !== "running") return;
    const { url, mqttVersion } = state.broker ?? {};
    this.log.info("ready", { ...services.addresses, broker: url, mqtt_version: mqttVersion ?? undefined });
    this.announceReady();
    this.announceReady = undefined;
  }

  /** Counting holds up commits, so frequent scrapes may take no more than a fiftieth of the writer's time. */
  private async refreshStoreMetrics(): Promise<void> {
    const startedAt = performance.now();
    if (startedAt < this.storeMetrics.staleAt) return;
    this.storeMetrics.staleAt = Number.POSITIVE_INFINITY;
    const result = await this.parts.writer.call("storeMetrics", Date.now()).catch(() => this.storeMetrics.result);
    this.storeMetrics = { result, staleAt: startedAt + Math.min(60_000, 50 * (performance.now() - startedAt)) };
  }
}
