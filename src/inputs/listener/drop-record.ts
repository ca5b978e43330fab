import type { Log } from "../../common/log.js";
import { formatMillis, type Millis } from "../../common/time.js";
import { joinLosses, type Loss, type MetaValues } from "../../store/meta.js";

/**
 * Tells `status` what the listener may have dropped unacknowledged, as ThingsBoard's senders do not send that again.
 * A daemon that dies, or cannot write, leaves no word of it. So the store is told when a listener opens and when it has
 * closed cleanly, and the next start draws the conclusion.
 */
export class DropRecord {
  private loss: Loss | undefined;
  private openListeners = 0;
  private isSaving = false;

  constructor(
    { lastDrop, unsureSince }: { lastDrop: Loss | undefined; unsureSince: Millis | undefined },
    private readonly remember: (values: Partial<MetaValues>) => Promise<void>,
    private readonly log: Log,
  ) {
    this.loss = lastDrop;
    if (!unsureSince) return;
    this.dropped(unsureSince, "the daemon did not stop cleanly");
    void remember({ listening_since: null });
  }

  opened(): void {
    if (this.openListeners++ === 0) void this.remember({ listening_since: Date.now() });
  }

  /** All that the listener took is on disk. */
  closed(): void {
    if (--this.openListeners === 0) void this.remember({ listening_since: null });
  }

  /** What was sent from this time until now may be missing. */
  dropped(from: Millis, cause: string): void {
    const to = Date.now();
    this.loss = joinLosses(this.loss, { from: Math.min(from, to), to });
    const span = { from: formatMillis(from), to: formatMillis(to) };
    this.log.throttled("warn", "the listen input may have dropped messages", { ...span, cause }, cause);
    void this.save();
  }

  /** One write at a time, however many connections end at once. */
  private async save(): Promise<void> {
    if (this.isSaving) return;
    this.isSaving = true;
    for (let saved: Loss | undefined; saved !== this.loss; ) {
      saved = this.loss;
      await this.remember({ listener_dropped: saved });
    }
    this.isSaving = false;
  }
}
