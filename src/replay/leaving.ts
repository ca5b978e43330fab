import { contains, disjoint, type Span } from "../common/time.js";
import { type Entry, isRow, withdrawalOf } from "../mapping/entry.js";
import { type Mapping, mappingsOfSeries } from "../mapping/types.js";
import type { Series } from "../store/series.js";
import type { Store } from "../store/store.js";
import type { Edit } from "./edits.js";

/**
 * A reader may have estimated a row that was withdrawn earlier. Where an edit takes that time from the MaLo or from its
 * export, the row must be withdrawn once more, so that cursors pass it on as a deletion. These are those withdrawals.
 */
export function* leavingGaps(store: Store, series: Series, edit: Edit, change: number): Generator<[Span, Entry[]]> {
  if (series.kind !== "messwert") return;
  const after = mappingsOfSeries(edit.after, series);
  const stays = ({ exported }: Mapping, { from, to }: Span): boolean =>
    after.some((one) => one.valid.from <= from && to <= one.valid.to && (one.exported || !exported));
  const leaving = mappingsOfSeries(edit.before.mappings, series).filter((one) => !stays(one, one.valid));
  const leaves = ({ time }: Entry): boolean =>
    leaving.some((one) => contains(one.valid, time) && !stays(one, { from: time, to: time + 1 }));
  for (const span of disjoint(leaving.flatMap(({ valid }) => store.revisions.spans(series, valid)))) {
    const taken = store.revisions.within(series, span).flatMap(({ entries }) => entries.filter(isRow).filter(leaves));
    const gaps = new Map(taken.map((entry) => [entry.time, withdrawalOf(entry, change)]));
    for (const entry of store.blocks.entries(series, span)) if (isRow(entry)) gaps.delete(entry.time);
    if (gaps.size > 0) yield [span, [...gaps.values()]];
  }
}

export function hasLeavingGaps(store: Store, edit: Edit): boolean {
  if (edit.before.mappings.length === 0) return false;
  return store.series.list([edit.malo]).some((series) => !leavingGaps(store, series, edit, 0).next().done);
}
