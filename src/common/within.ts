import { setTimeout as sleep } from "node:timers/promises";

/** Waits for some work, but no longer than this. The work goes on. */
export async function within(millis: number, work: Promise<unknown>): Promise<void> {
  await Promise.race([work, sleep(millis, undefined, { ref: false })]);
}
