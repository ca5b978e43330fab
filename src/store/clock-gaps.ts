import type { Millis } from "../common/time.js";
import type { Database } from "./database.js";
import type { ClockReview, Meta } from "./meta.js";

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
    if (unseen !== 0) this.add(head, unseen);
    this.meta.set("clock_seen_at", now);
  }

  add(afterSequence: number, unseen: Millis): void {
    const sql = "INSERT INTO clock_gaps VALUES (?, ?) ON CONFLICT DO UPDATE SET millis = millis + excluded.millis";
    this.db.run(sql, afterSequence, unseen);
  }

  /** What is known now. Replays go by a stored review, so that the same journal keeps giving the same rows. */
  review(now: Millis, head: number): ClockReview {
    const gaps = this.db.tuples<[number, number]>("SELECT sequence, millis FROM clock_gaps ORDER BY sequence");
    return { now, gaps: [...gaps, [head, this.unseenUntil(now)]] };
  }

  private unseenUntil(now: Millis): number {
    const passed = now - (this.meta.get("clock_seen_at") ?? now);
    return Math.abs(passed) > NOTICEABLE_MS ? passed : 0;
  }
}

/** Gives the latest that a message can truly have arrived. Ask for messages in their order. */
export function latestArrivals(review: ClockReview | undefined): (sequence: number, receivedAt: Millis) => Millis {
  const { now = 0, gaps = [] } = review ?? {};
  let slack = gaps.reduce((sum, [, millis]) => sum + millis, 0);
  let next = 0;
  return (sequence, receivedAt) => {
    for (let gap = gaps[next]; gap && gap[0] < sequence; gap = gaps[++next]) slack -= gap[1];
    return Math.max(receivedAt, Math.min(now, receivedAt + slack));
  };
}
