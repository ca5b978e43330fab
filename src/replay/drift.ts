import { groupBy } from "../common/collections.js";
import { QUARTER_HOUR, toSeconds } from "../common/time.js";
import { type Area, intersect, parseBounds, subtract } from "../mapping/areas.js";
import { follows } from "../mapping/recipes.js";
import { sourceOf } from "../mapping/router.js";
import { type Feed, type Mapping, type SeriesName, seriesKey } from "../mapping/types.js";
import type { StoredRecipe } from "../store/recipes.js";
import type { Store } from "../store/store.js";
import type { UnmappedEntry } from "../store/unmapped.js";

/** How the stored rows differ from what today's config would make of the journal. Both lists are sorted MaLos. */
export interface Drift {
  /** They hold rows that a replay may alter or withdraw. */
  stale: string[];
  /** The journal holds values for them that came before their mapping did. */
  behind: string[];
}

/** Tells from what the store remembers, without reading the journal. With `malos`, it looks only at those. */
export function findDrift(store: Store, feeds: Feed[], malos?: string[], recipes = store.recipes.list(malos)): Drift {
  const wanted = malos && new Set(malos);
  const configured = groupBy(
    feeds.flatMap((feed) =>
      feed.mappings.filter(({ malo }) => !wanted || wanted.has(malo)).map((mapping) => ({ feed, mapping })),
    ),
    ({ mapping }) => seriesKey(mapping),
  );
  const used = recipes.filter(({ use }) => Number.isFinite(use.firstTime));
  const stale: SeriesName[] = used.filter((recipe) => {
    const heirs = configured
      .get(seriesKey(recipe))
      ?.filter(({ feed, mapping }) => follows(recipe.recipe, feed, mapping));
    return subtract(areaOf(recipe), heirs?.map(({ mapping }) => mapping) ?? []).length > 0;
  });
  const behind: SeriesName[] = [];
  if (store.unmapped.totals().listed > 0) {
    const usedBySeries = groupBy(used, seriesKey);
    for (const [series, mappings] of configured) {
      for (const { feed, mapping } of mappings) {
        for (const sighting of sightingsOf(store, feeds, feed, mapping)) {
          const missed = missedBy(mapping, sighting);
          if (missed.length > 0) behind.push(mapping);
          if (usedBySeries.get(series)?.some((recipe) => missed.some((area) => mayCorrect(area, sighting, recipe))))
            stale.push(mapping);
        }
      }
    }
  }
  const sorted = (series: SeriesName[]): string[] => [...new Set(series.map(({ malo }) => malo))].sort();
  return { stale: sorted(stale), behind: sorted(behind) };
}

/** Where a mapping covers readings that none did when they came. */
export function missedBy(
  mapping: Mapping,
  { firstTime, lastTime, firstSeen, lastSeen, bounds }: UnmappedEntry,
): Area[] {
  if (firstTime === null || lastTime === null) return [];
  // A row's timestamp can lie a quarter hour before the sender's, or a tolerance after it.
  const valid = {
    from: firstTime - (mapping.stamped === "end" ? QUARTER_HOUR : 0) - mapping.toleranceSeconds,
    to: lastTime + mapping.toleranceSeconds + 1,
  };
  const covered = intersect({ valid, received: { from: toSeconds(firstSeen), to: toSeconds(lastSeen) + 1 } }, mapping);
  return covered ? subtract(covered, bounds === "" ? [] : bounds.split(" ").map(parseBounds)) : [];
}

/** Also those under a feed that has since been renamed. */
function sightingsOf(store: Store, feeds: Feed[], feed: Feed, { device, key }: Mapping): UnmappedEntry[] {
  const found = store.unmapped.find(sourceOf(feed, device, key));
  return found.filter((sighting) => sighting.feed === feed.name || !feeds.some(({ name }) => name === sighting.feed));
}

/** The readings of a source that had no mapping at all are older than its rows, and so cannot correct them. */
function mayCorrect(missed: Area, { bounds }: UnmappedEntry, recipe: StoredRecipe): boolean {
  const from = recipe.use.firstReceived + (bounds === "" ? 1 : 0);
  return (
    intersect(missed, { valid: areaOf(recipe).valid, received: { from, to: Number.POSITIVE_INFINITY } }) !== undefined
  );
}

function areaOf({ use }: StoredRecipe): Area {
  return {
    valid: { from: use.firstTime, to: use.lastTime + 1 },
    received: { from: use.firstReceived, to: use.lastReceived + 1 },
  };
}
