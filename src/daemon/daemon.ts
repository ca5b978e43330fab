import { getOrAdd } from "../common/collections.js";
import { messageOf } from "../common/errors.js";
import type { Log } from "../common/log.js";
import { clip } from "../common/text.js";
import { within } from "../common/within.js";
import type { SubscriberHost } from "../inputs/broker/subscriber.js";
import type { InputContext } from "../inputs/context.js";
import { DropRecord } from "../inputs/listener/drop-record.js";
import { Intake } from "../intake/intake.js";
import { emptyTally } from "../record/tally.js";
import type { Problem } from "../store/meta.js";
import type { Loaded, Opened } from "../writer/writer-thread.js";
import { CatchUpRunner } from "./catch-up-runner.js";
import { BatchCommitter } from "./committer.js";
import { conversionReporter } from "./conversion.js";
import { type Lifecycle, Monitor } from "./monitor.js";
import { PullRunner } from "./pull-runner.js";
import { Services } from "./services.js";
import { StatePublisher } from "./state-publisher.js";
import { Systemd } from "./systemd.js";
import type { WriterClient } from "./writer-client.js";

const TICK_MS = 2000;
/** Commands reach the daemon through the store, as a process id may be that of another container. */
const POLL_MS = 200;
/** What has not been committed by then is not acknowledged, and comes again. */
const STOP_WITHIN_MS = 3500;

/** Starts, reloads and stops the parts. */
export class Daemon {
  private readonly life: Lifecycle;
  private readonly committer: BatchCommitter;
  private readonly context: InputContext;
  private readonly services: Services;
  private readonly catchUp: CatchUpRunner;
  private readonly pull: PullRunner;
  private readonly monitor: Monitor;
  private reloading: Promise<void> = Promise.resolve();
  private ticker: NodeJS.Timeout | undefined;

  static async start(writer: WriterClient, file: string, log: Log): Promise<Daemon> {
    const loaded = await writer.call("load", file);
    const systemd = new Systemd(log);
    writer.onProgress = conversionReporter(log, systemd);
    const opened = await writer.call("open");
    // The first transaction takes the config, while this thread loads the inputs. If it fails, the next one does.
    writer.call("note", {}, undefined).catch(() => {});
    log.info("starting", { config: file, store: opened.path, mappings: loaded.mappingCount });
    const daemon = new Daemon(writer, file, log, systemd, loaded, opened);
    await daemon.begin();
    return daemon;
  }

  private constructor(
    private readonly writer: WriterClient,
    private readonly file: string,
    private readonly log: Log,
    private readonly systemd: Systemd,
    loaded: Loaded,
    opened: Opened,
  ) {
    this.life = { phase: "starting", loaded, reloadProblem: undefined, reloadRequest: opened.reloadRequest };
    const stateChanged = (): void => void this.monitor.publishChange();
    const committer = new BatchCommitter(writer, log, stateChanged);
    committer.lastMessageAt = opened.lastMessageAt;
    const intake = new Intake(committer);
    const publisher = new StatePublisher(writer, intake, systemd);
    const host: SubscriberHost = {
      // 23 characters, the most that every broker must accept.
      defaultClientId: `messwertd-${opened.storeId.replaceAll("-", "").slice(-13)}`,
      session: opened.session,
      lastLoss: opened.lastLoss,
      findFormerTopics: (topics) => writer.call("formerTopics", topics),
      remember: (values) => publisher.remember(values),
      stateChanged,
    };
    const drops = new DropRecord(opened.listener, host.remember, log);
    this.committer = committer;
    this.context = { intake, log, maxPayloadBytes: loaded.maxPayloadBytes, counters: committer.counters };
    this.services = new Services(this.context, host, drops);
    this.catchUp = new CatchUpRunner(writer, log, () => void this.monitor.publish());
    this.pull = new PullRunner(log, (tally) => committer.pulled(tally));
    const { services, catchUp } = this;
    this.monitor = new Monitor(this.life, { writer, intake, committer, services, catchUp, publisher, host }, log);
  }

  get ready(): Promise<void> {
    return this.monitor.ready;
  }

  get addresses(): Services["addresses"] {
    return this.services.addresses;
  }

  /** Takes over the config file as it is now, or keeps the old config whole. It may answer a command's `request`. */
  reload(request = 0): Promise<void> {
    this.reloading = this.reloading.then(async () => {
      if (this.life.phase !== "running") return;
      void this.systemd.notify("RELOADING=1", `MONOTONIC_USEC=${process.hrtime.bigint() / 1000n}`);
      this.life.reloadProblem = await this.adoptFile();
      this.life.reloadRequest = Math.max(this.life.reloadRequest, request);
      await this.monitor.publish();
      if (!this.life.reloadProblem)
        this.log.info("reloaded", { mappings: this.life.loaded.mappingCount, ...this.addresses });
      if (this.life.phase === "running") void this.systemd.notify("READY=1");
    });
    return this.reloading;
  }

  /** Commits and acknowledges what has been read. It returns in time even if the store cannot be written. */
  async stop(): Promise<void> {
    this.life.phase = "stopping";
    clearInterval(this.ticker);
    this.catchUp.stop();
    this.pull.stop();
    const notified = this.systemd.notify("STOPPING=1");
    const closed = this.reloading.then(() => this.services.close());
    await within(STOP_WITHIN_MS, closed);
    const unacknowledged = this.context.intake.waitingMessages;
    const saved = this.monitor.publish().then(() => this.writer.call("close"));
    await within(1000, Promise.all([saved, notified]));
    this.log.info("stopped", unacknowledged > 0 ? { unacknowledged } : {});
  }

  private async begin(): Promise<void> {
    await this.adopt(this.life.loaded);
    this.life.phase = "running";
    // Whatever the broker does: its outage must not count as a failed start.
    void this.systemd.notify("READY=1");
    // An answer shows that both threads turn. A full disk does not stop it, because a restart would not mend that.
    this.systemd.watch(() => this.writer.call("tidy").catch(() => {}));
    this.ticker = setInterval(() => this.monitor.tick(), TICK_MS);
    void this.poll();
    await this.monitor.publish();
  }

  private async adoptFile(): Promise<Problem | undefined> {
    try {
      await this.adopt(await this.writer.call("load", this.file));
      return undefined;
    } catch (error) {
      this.log.error("reload failed, keeping the old config", { cause: clip(messageOf(error), 10_000) });
      const message = `the last reload failed, so the old config still runs: ${clip(messageOf(error), 1000)}`;
      return { code: "reload_failed", message };
    }
  }

  private async adopt(loaded: Loaded): Promise<void> {
    const switchOver = await this.services.prepare(loaded.connections, this.monitor);
    this.catchUp.stop();
    this.pull.stop();
    // In one turn, so that every message taken under the new settings meets the new mappings.
    const adopted = loaded === this.life.loaded ? undefined : this.writer.call("adopt");
    this.life.loaded = loaded;
    this.context.maxPayloadBytes = loaded.maxPayloadBytes;
    switchOver();
    for (const feed of loaded.feedNames) getOrAdd(this.committer.counters.feeds, feed, emptyTally);
    await adopted;
    await this.catchUp.restart();
    if (this.life.phase !== "stopping") this.pull.start(loaded);
  }

  private async poll(): Promise<void> {
    const polled = await this.writer.call("poll").catch(() => undefined);
    if (polled && polled.reloadRequest > this.life.reloadRequest) await this.reload(polled.reloadRequest);
    else if (polled && this.life.phase === "running") {
      await this.catchUp.poll(polled);
      await this.services.subscriber?.dropFormerTopics(polled.mappingsVersion).catch(() => {});
    }
    if (this.life.phase === "running") setTimeout(() => void this.poll(), POLL_MS).unref();
  }
}
