import { compareText } from "../common/text.js";
import { formatInstant, overlap, type Seconds, type Span } from "../common/time.js";
import type { Context } from "./context.js";
import { dueStretches, type MappedSeries } from "./coverage.js";
import { type SumOfTotals, sumOf } from "./fleet-totals.js";
import { quarterHoursIn } from "./lacks.js";
import { select } from "./selection.js";
import { type Total, totals } from "./totals.js";

/** What `export` gives for a MaLo within a span. */
export interface ExportedTotals extends SumOfTotals {
  parts: Total[];
}

/** A series without a mapping, as an import can make, is exported if its rows say so. */
export function isExported({ store }: Context, { mappings, stored }: MappedSeries, span: Span): boolean {
  if (mappings.length === 0) return stored !== undefined && store.blocks.hasExportedRows(stored, span);
  return mappings.some(({ exported, valid }) => exported && overlap(valid, span));
}

/** The series to show if none is named: an exported one, Messwerte before registers, and a successor before a retired one. */
export function mostExported(context: Context, all: MappedSeries[], span: Span): MappedSeries | undefined {
  const until = ({ mappings }: MappedSeries): Seconds =>
    Math.max(0, ...mappings.map(({ exported, valid }) => (exported ? valid.to : 0)));
  const current = all.filter((series) => isExported(context, series, span));
  return (current.length > 0 ? current : all).toSorted(
    (a, b) => Number(b.kind === "messwert") - Number(a.kind === "messwert") || until(b) - until(a) || 0,
  )[0];
}

/** Null unless another series than `shown`, of the same kind, is exported within the span. */
export function exportOf(
  context: Context,
  shown: MappedSeries,
  all: MappedSeries[],
  span: Span,
): ExportedTotals | null {
  const { malo, kind } = shown;
  const exported = all.filter((series) => series.kind === kind && isExported(context, series, span));
  if (exported.every((series) => series === shown)) return null;
  const period = { from: formatInstant(span.from), to: formatInstant(span.to) };
  const parts = all
    .filter((series) => series.kind === kind)
    .flatMap((series) =>
      [...totals(context, { malo: [malo], kind, obis: series.obis, ...period })]
        .filter((total) => total.exported)
        .map((total) => narrowed(context, series, total)),
    )
    .sort((a, b) => compareText(a.from, b.from));
  return { ...sumOf(parts), parts };
}

/** A total names the whole period. This gives the time of its mappings, unless it has values outside that. */
function narrowed(context: Context, series: MappedSeries, total: Total): Total {
  const due = dueStretches(context, series, select(context, { from: total.from, to: total.to }).span);
  const [first, last] = [due[0], due.at(-1)];
  if (!first || !last || quarterHoursIn(due) !== total.expected) return total;
  return { ...total, from: formatInstant(first.from), to: formatInstant(last.to) };
}
