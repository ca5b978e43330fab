import { DAY, type Seconds } from "../common/time.js";
import { isRow, isSameValue, pairEntries } from "../mapping/entry.js";
import { ROLE } from "../mapping/flags.js";
import { MappingTable } from "../mapping/mapping-table.js";
import type { Feed } from "../mapping/types.js";
import type { Store } from "../store/store.js";
import { changesNothing } from "./adopt.js";
import { compareMalo, isDifferent, pairSeries, stretches } from "./compare.js";
import { type Edit, findEdits, mappingsByMalo } from "./edits.js";
import { Locator } from "./locator.js";
import { Rebuild } from "./rebuild.js";

/** A row's reading depends on the messages for its own local day, and on none that is stamped earlier than this. */
const REACH = 2 * DAY;

/**
 * The MaLos whose rows are not what journal and config give, sorted. Without `malos`, it looks at all. It replays only
 * those whose mappings were edited, and of most only the last days. The store must hold one snapshot.
 */
export function findStale(store: Store, feeds: Feed[], malos?: readonly string[]): string[] {
  const behind = behindJournal(store, feeds, malos);
  const all = findEdits(store, feeds, malos).filter(({ malo }) => !behind.has(malo));
  if (all.length === 0) return [...behind].sort();
  const locator = new Locator(store);
  const edits = all.filter((edit) => !changesNothing(edit, locator));
  const stale = new Set([...behind, ...staleByLastDays(store, locator, edits)]);
  const rest = edits.filter(({ malo }) => !stale.has(malo));
  for (const malo of matching(store, locator, rest, 0, (scratch, malo) =>
    isDifferent(compareMalo(store, scratch, malo, true)),
  ))
    stale.add(malo);
  return [...stale].sort();
}

/** The MaLos whose values intake leaves out, as the store is damaged. */
export function behindJournal(store: Store, feeds: Feed[], among?: readonly string[]): Set<string> {
  const { malos = [] } = store.meta.get("damage") ?? {};
  if (malos === "all")
    return new Set(among ?? [...mappingsByMalo(feeds).keys(), ...store.series.list().map(({ malo }) => malo)]);
  return new Set(malos.filter((malo) => !among || among.includes(malo)));
}

/** A recent row whose reading the config no longer gives proves that a MaLo is stale. */
function staleByLastDays(store: Store, locator: Locator, edits: Edit[]): string[] {
  const lastTimes = store.series
    .list(edits.map(({ malo }) => malo))
    .map((series) => store.blocks.lastTime(series) ?? 0);
  const recent = { from: lastTimes.reduce((a, b) => Math.max(a, b), 0) - DAY, to: Number.POSITIVE_INFINITY };
  const indexed = edits.filter(
    ({ before, after }) =>
      before.mappings.length > 0 && after.every((one) => locator.placesOf(one).every((place) => place.isAsIndexed)),
  );
  return matching(store, locator, indexed, recent.from - REACH, (scratch, malo) => {
    for (const pair of pairSeries(store, scratch, malo))
      for (const { stored, wanted } of stretches(store, scratch, pair, recent))
        for (const [old, fresh] of pairEntries(stored, wanted))
          if (
            old &&
            isRow(old) &&
            ROLE.of(old.flags) === "reading" &&
            !(fresh && isSameValue(old, fresh)) &&
            old.time >= recent.from
          )
            return true;
    return false;
  });
}

function matching(
  store: Store,
  locator: Locator,
  edits: Edit[],
  stampedFrom: Seconds,
  test: (scratch: Store, malo: string) => boolean,
): string[] {
  if (edits.length === 0) return [];
  const malos = edits.map(({ malo }) => malo);
  const mappings = new MappingTable(
    [],
    edits.map(({ malo, after }) => [malo, after]),
  );
  const buckets = locator.bucketsOf(
    edits.flatMap(({ after }) => after),
    locator.enteredBuckets(malos),
  );
  const rebuild = new Rebuild(
    store,
    mappings,
    new Set(malos),
    { buckets, stampedFrom },
    store.meta.get("clock_review"),
  );
  try {
    rebuild.catchUp();
    return malos.filter((malo) => test(rebuild.scratch, malo));
  } finally {
    rebuild.close();
  }
}
