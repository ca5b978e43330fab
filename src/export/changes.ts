import type { Kind } from "../canonical/types.js";
import { groupBy } from "../common/collections.js";
import { contains, formatInstant, QUARTER_HOUR, type Seconds, type Span } from "../common/time.js";
import { type Entry, isRow, isWithdrawal, NO_VALUE, type Row } from "../mapping/entry.js";
import { isExported, STATUS } from "../mapping/flags.js";
import { type Mapping, mappingsOfSeries } from "../mapping/types.js";
import type { Context } from "../reports/context.js";
import { matcher, storedSeries } from "../reports/selection.js";
import { requireSound } from "../store/integrity.js";
import type { Series } from "../store/series.js";
import type { Store } from "../store/store.js";
import { type Strip, stripOfRow } from "../store/strips.js";
import { type ExportSelection, type OwnedRows, ownerKey, wantsOnlyExported } from "./portions.js";

/** Sequence numbers: the reader has every value up to `values`, and none that was withdrawn up to `withdrawals`. */
export interface Since {
  values: number;
  withdrawals: number;
  /** The series of erased MaLos that the reader has seen, with the names that only its cursor still has. */
  forgotten?: Series[];
}

/** A row that no longer belongs to its MaLo, so that it must not be estimated either. */
export interface Deletion {
  malo: string;
  kind: Kind;
  timestamp: string;
  /** Only with `allObis`. */
  obis?: string;
}

/** The lines that bring a reader up to date. */
export function* changedRows(
  context: Context,
  selection: ExportSelection,
  since: Since,
  onDeletion: (deletion: Deletion) => void,
): Generator<OwnedRows> {
  requireSound(context.store.db, "editions");
  const { kind, allObis } = selection;
  const onlyExported = wantsOnlyExported(selection);
  const wanted = selection.malos && new Set(selection.malos);
  const forgotten = (since.forgotten ?? []).filter(matcher(selection));
  const forgottenByMalo = groupBy(forgotten, ({ malo }) => malo);
  for (const { malo, spans } of context.store.revisions.changedAfter(since.values, kind, forgotten)) {
    if (wanted && !wanted.has(malo)) continue;
    const all = [...storedSeries(context, { ...selection, malos: [malo] }), ...(forgottenByMalo.get(malo) ?? [])];
    for (const series of groupBy(all, (one) => ownerKey(one, selection)).values()) {
      let mappings: Mapping[] | undefined;
      const isMapped = (time: Seconds): boolean => {
        mappings ??= series.flatMap((one) => mappingsOfSeries(context.store.mappings.get(malo).mappings, one));
        return mappings.some(({ valid, exported }) => contains(valid, time) && (exported || !onlyExported));
      };
      const obis = allObis ? series[0]?.obis : undefined;
      const portions = function* (): Generator<Strip[]> {
        for (const span of spans) {
          const { rows, emptied } = changedWithin(context.store, series, span, since, onlyExported);
          // The contract has no way to say that a register reading is gone.
          for (const { time, wasRow, hasEntry, isErased } of emptied)
            if (kind === "messwert" ? !hasEntry && (isErased || !isMapped(time)) : wasRow)
              onDeletion({ malo, kind, timestamp: formatInstant(time), obis });
          yield rows.filter(({ value }) => kind === "messwert" || value !== NO_VALUE).map(stripOfRow);
        }
      };
      yield { owner: { malo, obis }, portions: portions() };
    }
  }
}

/** A time that has lost a value and has no row now. */
interface Emptied {
  time: Seconds;
  /** If not, the row had gone earlier, and the reader may have estimated it. */
  wasRow: boolean;
  /** Something that is no row is stored for it, such as a held value. */
  hasEntry: boolean;
  isErased: boolean;
}

/**
 * A value that went from A to B and back is given again, and one that came and went is given as withdrawn: an export
 * that was killed halfway may have shown the state in between.
 */
export function changedWithin(
  store: Store,
  all: Series[],
  span: Span,
  since: Since,
  onlyExported: boolean,
): { rows: Row[]; emptied: Emptied[] } {
  const isWanted = ({ flags }: Entry): boolean => !onlyExported || isExported(flags);
  const gone = new Map<Seconds, Entry & { isErased: boolean }>();
  for (const series of all)
    for (const { entries, isErased } of store.revisions.within(series, span, since.withdrawals, true))
      for (const entry of entries.filter(isWanted))
        if (isRow(entry) || (isWithdrawal(entry) && entry.time % QUARTER_HOUR === 0 && !gone.has(entry.time)))
          gone.set(entry.time, Object.assign(entry, { isErased }));
  const rows: Row[] = [];
  const taken = new Set<Seconds>();
  for (const series of all)
    for (const entry of store.blocks.entries(series, span)) {
      if (!isWanted(entry)) continue;
      if (!isRow(entry)) taken.add(entry.time);
      else if (gone.delete(entry.time) || entry.changeSequence > since.values) rows.push(entry);
    }
  const lost = [...gone.values()].sort((a, b) => a.time - b.time);
  for (const { time, flags } of lost.filter(isRow))
    rows.push({ time, value: NO_VALUE, flags: STATUS.set(flags, "fehlend") });
  return {
    rows: all.length > 1 || gone.size > 0 ? rows.sort((a, b) => a.time - b.time) : rows,
    emptied: lost.map((entry) => ({
      time: entry.time,
      wasRow: isRow(entry),
      hasEntry: taken.has(entry.time),
      isErased: entry.isErased,
    })),
  };
}
