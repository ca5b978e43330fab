import { isDeepStrictEqual } from "node:util";
import { meterStretches } from "../mapping/meters.js";
import { type ConfiguredMapping, type Feed, type FeedMapping, settingsOf } from "../mapping/types.js";
import { describeMapping } from "../store/mappings.js";
import { followTimezone } from "../store/offsets.js";
import type { Store } from "../store/store.js";
import { type Edit, findEdits, groupEdits, mappingsByMalo } from "./edits.js";
import { Locator } from "./locator.js";

/**
 * Puts in force what needs no message to be read: the feeds' settings, and the edits of MaLos that have no messages or
 * read them just as before. Call it in a write transaction.
 */
export function adoptConfig(store: Store, feeds: Feed[]): void {
  const waiting = adoptEdits(store, feeds);
  for (const [malo, mappings] of mappingsByMalo(feeds)) if (!waiting.has(malo)) adoptMeters(store, malo, mappings);
  if (feeds[0]) followTimezone(store.db, store.meta, feeds[0].timezone);
}

/** The meters change together with the mappings in force. Mappings that were read from the store name none. */
export function adoptMeters(store: Store, malo: string, all: FeedMapping[]): void {
  const mappings = all.map(({ mapping }) => mapping);
  if (mappings.every((one): one is ConfiguredMapping => "meter" in one))
    store.meters.set(malo, meterStretches(mappings));
}

/** Returns the MaLos whose edits must wait for a replay. */
function adoptEdits(store: Store, feeds: Feed[]): Set<string> {
  const [known, configured] = [store.meta.get("feeds") ?? [], feeds.map(settingsOf)];
  const edits = findEdits(store, feeds);
  const areFeedsEdited = !isDeepStrictEqual(known, configured);
  const waiting = new Set(edits.map(({ malo }) => malo));
  if (!areFeedsEdited && edits.length === 0) return waiting;
  const locator = new Locator(store);
  if (areFeedsEdited) {
    store.meta.set("feeds", configured);
    noteOutdatedLists(store, [], locator.bucketsReadDifferently(known, configured));
  }
  for (const group of groupEdits(edits))
    if (group.every((edit) => changesNothing(edit, locator)))
      for (const { malo, after } of group) {
        store.mappings.set(malo, after);
        if (after.length === 0) store.meters.set(malo, []);
        waiting.delete(malo);
      }
  return waiting;
}

/** Whether the index alone shows that an edit changes no entry. */
export function changesNothing({ before, after }: Edit, locator: Locator): boolean {
  const effectOf = (mappings: FeedMapping[]): string => {
    const places = mappings.map((one) => locator.placesOf(one).map(({ channel, readAs }) => `${channel.id} ${readAs}`));
    if (places.every((own) => own.length === 0)) return "";
    const effects = mappings.map(({ feed, mapping }, i) =>
      JSON.stringify([feed.timezone, describeMapping(mapping), places[i]]),
    );
    return effects.sort().join();
  };
  return before.verified && effectOf(before.mappings) === effectOf(after);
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
