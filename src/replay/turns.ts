import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { isBusy } from "../common/errors.js";
import { isDaemonRunning } from "../store/lock.js";
import type { Store } from "../store/store.js";

/** How long the write lock is held at a time, and how long the daemon then gets to take it. */
const TURN_MS = 40;
export const PAUSE_MS = 20;

/** What to do around each turn: `first` within its transaction, the others outside. */
type Hooks = Partial<Record<"before" | "first" | "after", () => void>>;

/** Runs steps in write transactions that are short enough for a daemon to go on beside them. */
export async function inTurns(store: Store, steps: Iterator<unknown>, hooks: Hooks = {}): Promise<void> {
  for (let isDone = false; !isDone; hooks.after?.()) {
    await (!store.isScratch && isDaemonRunning(store.path) ? sleep(PAUSE_MS) : nextTurn());
    hooks.before?.();
    let hasBegun = false;
    try {
      isDone = store.write(() => {
        hooks.first?.();
        hasBegun = true;
        const deadline = performance.now() + TURN_MS;
        while (!steps.next().done) if (performance.now() >= deadline) return false;
        return true;
      });
    } catch (error) {
      // A daemon that works through a backlog rarely lets go of the lock.
      if (hasBegun || !isBusy(error) || !isDaemonRunning(store.path)) throw error;
    }
  }
}

/** One short piece of work, once it is our turn. */
export function inOneTurn(store: Store, work: () => void): Promise<void> {
  return inTurns(store, { next: () => ({ done: true, value: work() }) });
}
