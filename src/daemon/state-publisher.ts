import type { Intake } from "../intake/intake.js";
import type { BrokerSession, DaemonState, MetaValues } from "../store/meta.js";
import type { Systemd } from "./systemd.js";
import type { WriterClient } from "./writer-client.js";

const HEARTBEAT_MS = 30_000;

/** Tells the store, for `status`, and systemd how the daemon is doing. */
export class StatePublisher {
  messagesPerSecond = 0;
  private counted = { received: 0, at: performance.now() };
  private published = { summary: "", at: 0, wasBusy: false };
  private unsaved: Partial<MetaValues> = {};

  constructor(
    private readonly writer: WriterClient,
    private readonly intake: Intake,
    private readonly systemd: Systemd,
  ) {}

  /** Whether to publish although no problem has come or gone. */
  get isDue(): boolean {
    const { at, wasBusy } = this.published;
    const isBusy = this.messagesPerSecond > 0;
    return performance.now() - at >= HEARTBEAT_MS || isBusy !== wasBusy || Object.keys(this.unsaved).length > 0;
  }

  /** Works out the rate since the last call from the number of all messages. */
  count(received: number): void {
    const at = performance.now();
    this.messagesPerSecond = Math.round((10_000 * (received - this.counted.received)) / (at - this.counted.at)) / 10;
    this.counted = { received, at };
  }

  isNews(state: DaemonState): boolean {
    return summaryOf(state) !== this.published.summary;
  }

  publish(state: DaemonState, session: BrokerSession | undefined): Promise<void> {
    this.published = { summary: summaryOf(state), at: performance.now(), wasBusy: state.messagesPerSecond > 0 };
    this.systemd.setStatus(this.published.summary);
    return this.remember({ daemon: state, ...(session && { broker_session: session }) });
  }

  /** What cannot be written now is kept, and goes with the next note. */
  async remember(values: Partial<MetaValues>): Promise<void> {
    const note = { ...this.unsaved, ...values };
    this.unsaved = note;
    try {
      // A note overtakes waiting messages, so it may tell the time only when there are none.
      await this.writer.call("note", note, this.intake.isIdle ? Date.now() : undefined);
      if (this.unsaved === note) this.unsaved = {};
    } catch {
      // The commits report a store that cannot be written.
    }
  }
}

function summaryOf({ problems, broker }: DaemonState): string {
  if (problems.length > 0) return problems.map(({ message }) => message).join("; ");
  return broker ? `ready, connected to ${broker.url}` : "ready";
}
