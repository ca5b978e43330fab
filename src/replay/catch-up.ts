import { setTimeout as sleep } from "node:timers/promises";
import { type Feed, settingsOf } from "../mapping/types.js";
import { tryLockReplay } from "../store/lock.js";
import type { Store } from "../store/store.js";
import type { Difference } from "./compare.js";
import { type Edit, findEdits, groupEdits, noEdit } from "./edits.js";
import { Locator } from "./locator.js";
import { Replay, type ReplayHost, type ReplayPlan } from "./replay.js";
import { changesRules, findWidening } from "./widening.js";

const LOCK_POLL_MS = 100;

/**
 * Puts the widening edits of a config in force, for the past too. The daemon does this by itself. Only the messages up
 * to `adoptedAt` can make an edit altering: the later ones came after it was made.
 */
export function catchUp(
  store: Store,
  feeds: Feed[],
  host: ReplayHost,
  adoptedAt = store.journal.head(),
): Promise<Difference[]> {
  return exclusively(store, async () => {
    const [edits, locator] = store.read(() => [findEdits(store, feeds), new Locator(store)] as const);
    const groups = await findWidening(store, locator, groupEdits(edits), adoptedAt);
    const bringIn = async (wanted: Edit[][], by: Locator): Promise<Difference[]> => {
      const plan = planWithLeftWork(store, feeds, wanted);
      if (plan.groups.length + plan.moreBuckets.length === 0) return [];
      return new Replay(store, by, plan, host).run((edit, oldest) => oldest > adoptedAt || !changesRules(edit));
    };
    const differences = await bringIn(groups, locator);
    const later = store.meta.get("outdated_lists") && store.read(() => new Locator(store));
    if (later) await bringIn([], later);
    return differences;
  });
}

/** A plan for some groups of edits, and for what a killed replay or an edit of a feed has left to do. */
export function planWithLeftWork(store: Store, feeds: Feed[], groups: Edit[][]): ReplayPlan {
  const { malos = [], buckets = [] } = store.meta.get("outdated_lists") ?? {};
  const planned = new Set(groups.flat().map(({ malo }) => malo));
  const left = malos.filter((malo) => !planned.has(malo)).map((malo) => noEdit(store, malo));
  return {
    groups: [...groups, ...left.filter(({ before }) => before.verified).map((edit) => [edit])],
    feeds: feeds.map(settingsOf),
    moreBuckets: buckets,
    clock: store.meta.get("clock_review"),
  };
}

/** Runs `work` once no other replay is changing the store. */
export async function exclusively<T>(store: Store, work: () => Promise<T>, onWait = (): void => {}): Promise<T> {
  if (store.isScratch) return work();
  let lock = tryLockReplay(store.path);
  if (!lock) onWait();
  for (; !lock; lock = tryLockReplay(store.path)) await sleep(LOCK_POLL_MS);
  try {
    return await work();
  } finally {
    lock.release();
  }
}
