/** Below this, a sender's steady pace looks the same as a window. */
const SMALLEST_TOLD = 5;
const LARGE_ENOUGH = 1000;
const HITS_NEEDED = 50;
/** A broker with a backlog refills its window sooner than this. */
const BACKLOG_OVER_MS = 250;

/**
 * Finds out how many unacknowledged messages the broker allows, which no packet says. In a backlog, their number
 * reaches the same peak again and again.
 */
export class WindowGauge {
  private inFlight = 0;
  private peak = 0;
  private hits = 0;
  private lastAt = 0;

  /** Returns the window at the moment that it proves to be small. */
  received(messages: number, now: number): number | undefined {
    if (this.inFlight === 0 && now - this.lastAt > BACKLOG_OVER_MS) this.hits = 0;
    this.inFlight += messages;
    if (this.inFlight > this.peak) [this.peak, this.hits] = [this.inFlight, 0];
    const isProven = this.inFlight === this.peak && ++this.hits === HITS_NEEDED;
    return isProven && this.peak >= SMALLEST_TOLD && this.peak < LARGE_ENOUGH ? this.peak : undefined;
  }

  acknowledged(messages: number, now: number): void {
    this.inFlight -= messages;
    this.lastAt = now;
  }
}
