import { groupBy } from "../common/collections.js";
import { DAY, disjoint, QUARTER_HOUR, type Span, sharedSpan } from "../common/time.js";
import { type Entry, isRow } from "../mapping/entry.js";
import { isExported, lineFlags } from "../mapping/flags.js";
import type { SeriesName } from "../mapping/types.js";
import type { Context } from "../reports/context.js";
import { findGaps, type MappedSeries, mappedSeries } from "../reports/coverage.js";
import { storedSeries } from "../reports/selection.js";
import type { Series } from "../store/series.js";
import { rowsOfStrips, type Strip, stripOfRow } from "../store/strips.js";
import { type ExportSelection, type OwnedRows, ownerKey, wantsOnlyExported } from "./portions.js";

/** The rows as they are now; with `fill`, also a `fehlend` row for each quarter hour that has none. */
export function* currentRows(
  context: Context,
  selection: ExportSelection,
  fill: boolean,
  note: (text: string) => void,
): Generator<OwnedRows> {
  const { blocks } = context.store;
  const { span } = selection;
  const onlyExported = wantsOnlyExported(selection);
  const stored = groupBy(storedSeries(context, selection), (one) => ownerKey(one, selection));
  const mapped = groupBy(fill ? mappedSeries(context, selection) : [], (one) => ownerKey(one, selection));
  for (const key of [...new Set([...stored.keys(), ...mapped.keys()])].sort()) {
    const all = stored.get(key) ?? [];
    const { malo, obis } = [...all, ...(mapped.get(key) ?? [])][0] as SeriesName;
    const series = all.length > 1 && onlyExported ? all.filter((one) => blocks.hasExportedRows(one, span)) : all;
    const gaps = (mapped.get(key) ?? []).flatMap((one) => gapsOf(context, one, span, onlyExported, note));
    yield {
      owner: { malo, obis: selection.allObis ? obis : undefined },
      portions:
        series.length > 1
          ? merged(context, series, gaps, span, onlyExported)
          : filled(context, series[0], gaps, span, onlyExported),
    };
  }
}

type Gap = Span & { flags: number };

function gapsOf(
  context: Context,
  series: MappedSeries,
  span: Span,
  onlyExported: boolean,
  note: (text: string) => void,
): Gap[] {
  const mappings = series.mappings.filter(({ exported }) => exported || !onlyExported);
  return findGaps(context, { ...series, mappings }, span, "rows").flatMap(({ from, to, mapping }) => {
    if (Number.isFinite(from)) return { from, to, flags: lineFlags({ ...mapping, status: "fehlend" }) };
    note(`${series.malo} has no value and no valid_from, so there is no start to fill from; give --from`);
    return [];
  });
}

/** One series goes to the line writer as it is stored, with the gaps in between. */
function* filled(
  { store }: Context,
  series: Series | undefined,
  gaps: Gap[],
  span: Span,
  onlyExported: boolean,
): Generator<Strip[]> {
  let from = span.from;
  for (const gap of [...gaps.sort((a, b) => a.from - b.from), undefined]) {
    const before = { from, to: gap?.from ?? span.to };
    for (const { strips } of series ? store.blocks.strips(series, before) : [])
      yield onlyExported ? strips.filter(({ flags }) => isExported(flags)) : strips;
    if (gap) yield* fillersOf(gap);
    from = gap?.to ?? from;
  }
}

function* fillersOf({ from, to, flags }: Gap): Generator<Strip[]> {
  for (let start = from; start < to; start += DAY) {
    const count = (Math.min(to, start + DAY) - start) / QUARTER_HOUR;
    yield [{ start, step: QUARTER_HOUR, count, flags, vals: ",".repeat(count - 1) }];
  }
}

/** A MaLo's series can take turns, even within a day, as when its exported OBIS code changes. */
function* merged(
  { store }: Context,
  series: Series[],
  gaps: Gap[],
  span: Span,
  onlyExported: boolean,
): Generator<Strip[]> {
  const isWanted = (entry: Entry): boolean => isRow(entry) && (!onlyExported || isExported(entry.flags));
  for (const stretch of disjoint([...series.flatMap((one) => store.blocks.spans(one, span)), ...gaps])) {
    for (let from = Math.max(stretch.from, span.from); from < Math.min(stretch.to, span.to); from += DAY) {
      const day = { from, to: Math.min(from + DAY, stretch.to, span.to) };
      const rows = series.flatMap((one) => [...store.blocks.entries(one, day)].filter(isWanted));
      const fillers = gaps.flatMap((gap) => [...fillersOf({ ...gap, ...sharedSpan(gap, day) })].flat());
      yield [...rows, ...rowsOfStrips(fillers)].sort((a, b) => a.time - b.time).map(stripOfRow);
    }
  }
}
