import { groupBy } from "../common/collections.js";
import { ALL_TIME, type Span } from "../common/time.js";
import { type Entry, layerOf } from "../mapping/entry.js";
import type { Series } from "../store/series.js";
import type { Store } from "../store/store.js";

/**
 * Gives a store the blocks and earlier versions that it has lost, from a replay's scratch store. Unlike what a replay
 * adds, they keep the age of their messages, so cursors and reports of the past go on as if they had never been away.
 */
export function fillHoles(store: Store, scratch: Store): void {
  for (const wanted of scratch.series.list()) {
    const series = store.series.ensure(wanted);
    for (const block of scratch.blocks.within(wanted, ALL_TIME)) {
      const { span, entries } = block;
      const revised = scratch.revisions.within(wanted, span).flatMap((revision) => revision.entries);
      if (store.blocks.spans(series, span).length === 0) {
        const takenOutAt = new Map<string, number>();
        for (const revision of store.revisions.within(series, span))
          for (const entry of revision.entries) takenOutAt.set(placeOf(entry), revision.sequence);
        // What a replay has put in place of a version that is still known is as young as that replay.
        for (const entry of entries)
          if (store.journal.message(takenOutAt.get(placeOf(entry)) ?? entry.sequence).input === "replay")
            entry.changeSequence = Math.max(entry.changeSequence, takenOutAt.get(placeOf(entry)) as number);
        const latest = entries.reduce((last, { changeSequence }) => Math.max(last, changeSequence), 0);
        store.blocks.save(series, { ...block, id: undefined }, latest);
      }
      if (revised.length > 0) addLostVersions(store, series, span, revised);
    }
  }
}

function addLostVersions(store: Store, series: Series, span: Span, revised: Entry[]): void {
  const known = [
    ...store.revisions.within(series, span).flatMap(({ entries }) => entries),
    ...store.blocks.entries(series, span),
  ];
  const versionOf = (entry: Entry): string => `${placeOf(entry)} ${entry.sequence}`;
  const knownVersions = new Set(known.map(versionOf));
  const lost = revised.filter((entry) => !knownVersions.has(versionOf(entry)));
  const byPlace = groupBy([...known, ...lost], placeOf);
  const successorOf = (entry: Entry): number =>
    Math.min(
      ...(byPlace.get(placeOf(entry)) ?? []).map(({ sequence }) => sequence).filter((one) => one > entry.sequence),
    );
  for (const [sequence, entries] of groupBy(lost, successorOf))
    if (Number.isFinite(sequence)) store.revisions.add(series, span, entries, sequence);
}

function placeOf(entry: Entry): string {
  return `${entry.time} ${layerOf(entry)}`;
}
