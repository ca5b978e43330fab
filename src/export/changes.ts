import type { Kind } from "../canonical/types.js";
import { formatInstant, type Seconds } from "../common/time.js";
import { isExported, withStatus } from "../mapping/flags.js";
import { type Context, type Selection, storedSeries } from "../reports/selection.js";
import type { Block } from "../store/blocks.js";
import { type Entry, NO_VALUE, pack } from "../store/entries.js";
import type { Series } from "../store/series.js";
import type { MaloBlocks } from "./current.js";

/** Sequence numbers: the reader has every value up to `changed`, and none that was withdrawn up to `withdrawn`. */
export interface Since {
  changed: number;
  withdrawn: number;
}

/** The lines that bring a reader up to date. */
export function* changedRows(
  context: Context,
  selection: Selection & { kind: Kind },
  since: Since,
  note: (text: string) => void,
): Generator<MaloBlocks> {
  const wanted = selection.malos && new Set(selection.malos);
  for (const { malo, starts } of context.store.blocks.changedAfter(since.changed, selection.kind)) {
    if (wanted && !wanted.has(malo)) continue;
    const series = storedSeries(context, { ...selection, malos: [malo] });
    const blocks = function* (): Generator<Block> {
      for (const start of starts) {
        let entries = changedEntries(context, series, start, since, selection.obis === undefined);
        if (selection.kind === "zaehlerstand") {
          // The contract has no way to say that a register reading is gone.
          for (const { slot, value } of entries)
            if (value === NO_VALUE)
              note(`withdrawn: the register reading of ${malo} at ${formatInstant(start + slot)}`);
          entries = entries.filter(({ value }) => value !== NO_VALUE);
        }
        yield { start, ...pack(entries) };
      }
    };
    yield { malo, blocks: blocks() };
  }
}

/**
 * A value that went from A to B and back is given again, and one that came and went is given as withdrawn: an export
 * that was killed halfway may have shown the state in between.
 */
function changedEntries(
  { store }: Context,
  series: Series[],
  start: Seconds,
  since: Since,
  onlyExported: boolean,
): Entry[] {
  const isVisible = ({ flags }: Entry): boolean => !onlyExported || isExported(flags);
  const blocks = series.map(({ id }) => store.blocks.open(id, start));
  const gone = new Map<number, Entry>();
  for (const block of blocks)
    for (const entry of store.blocks.superseded(block, since.withdrawn))
      if (isVisible(entry)) gone.set(entry.slot, entry);
  const lines: Entry[] = [];
  for (const { entries } of blocks) {
    for (const entry of entries)
      if (isVisible(entry) && (gone.delete(entry.slot) || entry.changed > since.changed)) lines.push(entry);
  }
  for (const entry of gone.values())
    lines.push({ ...entry, value: NO_VALUE, flags: withStatus(entry.flags, "fehlend") });
  return blocks.length > 1 || gone.size > 0 ? lines.sort((a, b) => a.slot - b.slot) : lines;
}
