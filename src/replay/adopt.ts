import { isDeepStrictEqual } from "node:util";
import { meterStretches } from "../mapping/meters.js";
import { type ConfiguredMapping, type Feed, type FeedMapping, settingsOf } from "../mapping/types.js";
import { describeMapping } from "../store/mappings.js";
import { followTimezone } from "../store/offsets.js";
import type { Store } from "../store/store.js";
import { type Edit, findEdits, groupEdits, mappingsByMalo } from "./edits.js";
import { hasLeavingGaps } from "./leaving.js";
import { Locator } from "./locator.js";

/**
 * Puts in force what needs no message to be read: the feeds' settings, and the edits of MaLos that have no messages or
 * read them just as before. Returns the edits that are left. Call it in a write transaction.
 */
export function adoptConfig(store: Store, feeds: Feed[]): Edit[] {
  const left = adoptEdits(store, feeds);
  const waiting = new Set(left.map(({ malo }) => malo));
  for (const [malo, mappings] of mappingsByMalo(feeds)) if (!waiting.has(malo)) adoptMeters(store, malo, mappings);
  if (feeds[0]) followTimezone(store.db, store.meta, feeds[0].timezone);
  return left;
}

/** The meters change together with the mappings in force. Mappings that were read from the store name none. */
export function adoptMeters(store: Store, malo: string, all: FeedMapping[]): void {
  const mappings = all.map(({ mapping }) => mapping);
  if (mappings.every((one): one is ConfiguredMapping => "meter" in one))
    store.meters.set(malo, meterStretches(mappings));
}

function adoptEdits(store: Store, feeds: Feed[]): Edit[] {
  const [known, configured] = [store.meta.get("feeds") ?? [], feeds.map(settingsOf)];
  const edits = findEdits(store, feeds);
  const areFeedsEdited = !isDeepStrictEqual(known, configured);
  if (!areFeedsEdited && edits.length === 0) return [];
  const locator = new Locator(store);
  if (areFeedsEdited) {
    store.meta.set("feeds", configured);
    noteOutdatedLists(store, [], locator.bucketsReadDifferently(known, configured));
  }
  return groupEdits(edits).flatMap((group) => {
    if (!group.every((edit) => changesNothing(edit, locator) && !hasLeavingGaps(store, edit))) return group;
    for (const { malo, after } of group) {
      store.mappings.set(malo, after);
      if (after.length === 0) store.meters.set(malo, []);
    }
    return [];
  });
}

/** Whether the index alone shows that an edit changes no entry. */
export function changesNothing({ malo, before, after }: Edit, locator: Locator): boolean {
  const hasEntered = locator.enteredBuckets([malo]).length > 0;
  const effectOf = (mappings: FeedMapping[]): string => {
    const places = mappings.map((one) => locator.placesOf(one).map(({ channel, readAs }) => `${channel.id} ${readAs}`));
    if (!hasEntered && places.every((own) => own.length === 0)) return "";
    const effects = mappings.map(({ feed, mapping }, i) =>
      JSON.stringify([feed.timezone, describeMapping(mapping), places[i]]),
    );
    return effects.sort().join();
  };
  return before.verified && !before.awaitsImport && effectOf(before.mappings) === effectOf(after);
}

/** Notes where rejects and unmapped sources must be listed anew, so that the work is taken up again after a crash. */
export function noteOutdatedLists(store: Store, malos: string[], buckets: number[]): void {
  if (malos.length + buckets.length === 0) return;
  const noted = store.meta.get("outdated_lists") ?? { malos: [], buckets: [] };
  store.meta.set("outdated_lists", {
    malos: [...new Set([...noted.malos, ...malos])],
    buckets: [...new Set([...noted.buckets, ...buckets])],
  });
}
