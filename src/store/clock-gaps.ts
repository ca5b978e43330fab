import type { Millis } from "../common/time.js";
import type { Database } from "./database.js";
import type { Meta } from "./meta.js";

/** Well above the daemon's heartbeat. */
const NOTICEABLE_MS = 120_000;

/**
 * A value from the future is refused, and `replay` must tell whether the sender's clock was wrong or ours. Ours can
 * have been behind by no more than the time that has since passed unseen, so that time is recorded. A jump back
 * counts against it, so that a boot in 1970 and its correction cancel out for the messages before them.
 */
export class ClockGaps {
  constructor(
    private readonly db: Database,
    private readonly meta: Meta,
  ) {}

  observe(now: Millis, head: number): void {
    const unseen = this.unseenUntil(now);
    if (unseen !== 0) {
      this.db.run(
        "INSERT INTO clock_gaps VALUES (?, ?) ON CONFLICT DO UPDATE SET millis = millis + excluded.millis",
        head,
        unseen,
      );
    }
    this.meta.set("clock_seen_at", now);
  }

  /** Gives the latest that a message can truly have arrived. Ask for messages in their order. */
  latestArrivals(now: Millis): (sequence: number, receivedAt: Millis) => Millis {
    const gaps = this.db.all<{ sequence: number; millis: number }>("SELECT * FROM clock_gaps ORDER BY sequence DESC");
    let slack = gaps.reduce((sum, gap) => sum + gap.millis, this.unseenUntil(now));
    return (sequence, receivedAt) => {
      for (let gap = gaps.at(-1); gap && gap.sequence < sequence; gap = gaps.at(-1)) {
        slack -= gap.millis;
        gaps.pop();
      }
      return Math.max(receivedAt, Math.min(now, receivedAt + slack));
    };
  }

  private unseenUntil(now: Millis): number {
    const passed = now - (this.meta.get("clock_seen_at") ?? now);
    return Math.abs(passed) > NOTICEABLE_MS ? passed : 0;
  }
}
