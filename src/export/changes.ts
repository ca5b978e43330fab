import type { Kind } from "../canonical/types.js";
import { formatInstant, type Seconds, type Span } from "../common/time.js";
import { type Entry, isRow, NO_VALUE, type Row } from "../mapping/entry.js";
import { isExported, STATUS } from "../mapping/flags.js";
import type { Context } from "../reports/context.js";
import { type Selection, storedSeries } from "../reports/selection.js";
import type { Series } from "../store/series.js";
import type { MaloRows } from "./current.js";

/** Sequence numbers: the reader has every value up to `values`, and none that was withdrawn up to `withdrawals`. */
export interface Since {
  values: number;
  withdrawals: number;
}

/** The lines that bring a reader up to date. */
export function* changedRows(
  context: Context,
  selection: Selection & { kind: Kind },
  since: Since,
  note: (text: string) => void,
): Generator<MaloRows> {
  const wanted = selection.malos && new Set(selection.malos);
  for (const { malo, spans } of context.store.revisions.changedAfter(since.values, selection.kind)) {
    if (wanted && !wanted.has(malo)) continue;
    const series = storedSeries(context, { ...selection, malos: [malo] });
    const portions = function* (): Generator<Row[]> {
      for (const span of spans) {
        const rows = changedWithin(context, series, span, since, selection.obis === undefined);
        if (selection.kind === "messwert") yield rows;
        else {
          // The contract has no way to say that a register reading is gone.
          for (const { time, value } of rows)
            if (value === NO_VALUE) note(`withdrawn: the register reading of ${malo} at ${formatInstant(time)}`);
          yield rows.filter(({ value }) => value !== NO_VALUE);
        }
      }
    };
    yield { malo, portions: portions() };
  }
}

/**
 * A value that went from A to B and back is given again, and one that came and went is given as withdrawn: an export
 * that was killed halfway may have shown the state in between.
 */
function changedWithin({ store }: Context, all: Series[], span: Span, since: Since, onlyExported: boolean): Row[] {
  const isVisible = (entry: Entry): boolean => isRow(entry) && (!onlyExported || isExported(entry.flags));
  const gone = new Map<Seconds, Entry>();
  for (const series of all)
    for (const { entries } of store.revisions.within(series, span, since.withdrawals))
      for (const entry of entries) if (isVisible(entry)) gone.set(entry.time, entry);
  const rows: Row[] = [];
  for (const series of all)
    for (const entry of store.blocks.entries(series, span))
      if (isVisible(entry) && (gone.delete(entry.time) || entry.changeSequence > since.values)) rows.push(entry);
  for (const { time, flags } of gone.values())
    rows.push({ time, value: NO_VALUE, flags: STATUS.set(flags, "fehlend") });
  return all.length > 1 || gone.size > 0 ? rows.sort((a, b) => a.time - b.time) : rows;
}
