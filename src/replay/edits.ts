import { getOrAdd, groupBy } from "../common/collections.js";
import type { Feed, FeedMapping } from "../mapping/types.js";
import type { InForce } from "../store/mappings.js";
import type { Store } from "../store/store.js";

/** A MaLo's mappings in force, and those that are to take their place. */
export interface Edit {
  malo: string;
  before: InForce;
  after: FeedMapping[];
}

export function mappingsByMalo(feeds: Feed[], malos?: readonly string[]): Map<string, FeedMapping[]> {
  const wanted = malos && new Set(malos);
  const all = feeds.flatMap((feed) =>
    feed.mappings.filter(({ malo }) => !wanted || wanted.has(malo)).map((mapping) => ({ feed, mapping })),
  );
  return groupBy(all, ({ mapping }) => mapping.malo);
}

/** The MaLos whose mappings in force are not the config's. Only their rows can differ from what the config gives. */
export function findEdits(store: Store, feeds: Feed[], malos?: readonly string[]): Edit[] {
  const configured = mappingsByMalo(feeds, malos);
  return store.mappings
    .differingFrom(configured, malos)
    .map((before) => ({ malo: before.malo, before, after: configured.get(before.malo) ?? [] }));
}

/** An edit that changes nothing, for a MaLo that is to be replayed all the same. */
export function noEdit(store: Store, malo: string): Edit {
  const before = store.mappings.get(malo);
  return { malo, before, after: before.mappings };
}

export function sourceName({ mapping }: FeedMapping): string {
  return `${mapping.device}\0${mapping.key}`;
}

/** Edits that share a source take effect together. Otherwise a value could be in two MaLos at once, or in neither. */
export function groupEdits(edits: Edit[]): Edit[][] {
  const bySource = new Map<string, Edit[]>();
  const sourcesOf = ({ before, after }: Edit): string[] => [...before.mappings, ...after].map(sourceName);
  for (const edit of edits)
    for (const source of sourcesOf(edit)) getOrAdd(bySource, source, (): Edit[] => []).push(edit);
  const groups: Edit[][] = [];
  const grouped = new Set<Edit>();
  for (const edit of edits) {
    if (grouped.has(edit)) continue;
    const group = new Set([edit]);
    for (const member of group) {
      grouped.add(member);
      for (const source of sourcesOf(member)) for (const other of bySource.get(source) ?? []) group.add(other);
    }
    groups.push([...group]);
  }
  return groups;
}
