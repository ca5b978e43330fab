import { groupBy } from "../common/collections.js";
import { Damage } from "../common/errors.js";
import { disjoint, overlap, type Span } from "../common/time.js";
import { compareEntries, type Entry, layerOf } from "../mapping/entry.js";
import { copyRow, requireSound } from "./integrity.js";
import { blockSpan, TOUCHES_SPAN } from "./packing.js";
import { CHANGE, type Series } from "./series.js";
import { Store } from "./store.js";

/** Which part of a store's past is wanted. */
interface PastExtent {
  sequence: number;
  series: Series[];
  span: Span;
  timezone: string;
}

/**
 * A scratch store with some series as they were at a sequence number, so that every report can read the past as it
 * reads the present. It has no journal.
 */
export function pastStore(store: Store, { sequence, series, span, timezone }: PastExtent): Store {
  const past = Store.scratch(store.path);
  const copy = (table: string, where: string, parameters = {}): void => {
    for (const row of store.db.iterateTuples<unknown[]>(`SELECT * FROM ${table} WHERE ${where}`, parameters))
      if (!copyRow(past.db, table, row)) throw new Damage(`a row of the table ${table}`);
  };
  for (const table of ["editions", "commits"]) requireSound(store.db, table);
  past.write(() => {
    copy("editions", "switched_at > 0");
    copy("commits", "true");
    const rebuilt: [Series, Span[]][] = [];
    for (const one of series) {
      const parameters = { ...span, id: one.id, edition: one.edition, sequence };
      for (const table of [store.blocks, store.revisions]) table.check(one, span);
      copy("series", "id = @id", parameters);
      copy("blocks", `edition = @edition AND ${TOUCHES_SPAN} AND ${CHANGE} <= @sequence`, parameters);
      copy("revisions", `series = @id AND ${TOUCHES_SPAN} AND ${CHANGE} <= @sequence`, parameters);
      const changed = `SELECT start AS "from", start + seconds AS "to" FROM blocks
          WHERE edition = @edition AND ${TOUCHES_SPAN} AND ${CHANGE} > @sequence
        UNION SELECT start, start + seconds FROM revisions WHERE series = @id AND ${TOUCHES_SPAN} AND ${CHANGE} > @sequence`;
      rebuilt.push([one, disjoint(store.db.all<Span>(changed, parameters))]);
    }
    // Only now, as a new block must not take the id of one that is still to be copied.
    for (const [one, spans] of rebuilt)
      for (const changed of spans) {
        const blockOf = (time: number): Span => blockSpan(one.kind, timezone, time);
        const whole = { from: blockOf(changed.from).from, to: blockOf(changed.to - 1).to };
        for (const { from } of past.blocks.spans(one, whole)) past.blocks.remove(one, from);
        for (const entries of groupBy(
          entriesAt(store, one, whole, sequence),
          ({ time }) => blockOf(time).from,
        ).values()) {
          const block = { id: undefined, span: blockOf((entries[0] as Entry).time), entries, marks: 0 };
          const latest = entries.reduce((last, { changeSequence }) => Math.max(last, changeSequence), 0);
          if (overlap(block.span, span)) past.blocks.save(one, block, latest);
        }
      }
  });
  return past;
}

/** Of each place, the newest version that had come by then and had not been taken out yet. */
function entriesAt(store: Store, series: Series, span: Span, sequence: number): Entry[] {
  const versions = [
    ...store.revisions.within(series, span, sequence).flatMap(({ entries }) => entries),
    ...store.blocks.entries(series, span),
  ].filter(({ changeSequence }) => changeSequence <= sequence);
  return [...new Map(versions.map((entry) => [`${entry.time} ${layerOf(entry)}`, entry])).values()].sort(
    compareEntries,
  );
}
