import { compareText } from "../common/text.js";
import { formatInstant, overlap, type Seconds, type Span } from "../common/time.js";
import type { Context } from "./context.js";
import { dueStretches, type MappedSeries } from "./coverage.js";
import { type SumOfTotals, sumOf } from "./fleet-totals.js";
import { type Total, totals } from "./totals.js";

/** What `export` gives for a MaLo within a span. */
export interface ExportedTotals extends SumOfTotals {
  parts: Total[];
}

export function isExported({ mappings }: MappedSeries, span: Span): boolean {
  return mappings.some(({ exported, valid }) => exported && overlap(valid, span));
}

/** The series to show if none is named: an exported one, Messwerte before registers, and a successor before a retired one. */
export function mostExported(all: MappedSeries[], span: Span): MappedSeries | undefined {
  const until = ({ mappings }: MappedSeries): Seconds =>
    Math.max(0, ...mappings.map(({ exported, valid }) => (exported ? valid.to : 0)));
  const current = all.filter((series) => isExported(series, span));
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
  const exported = all.filter((series) => series.kind === kind && isExported(series, span));
  if (exported.every((series) => series === shown)) return null;
  const parts = exported
    .flatMap((series) => {
      const due = dueStretches(context, series, span).filter(({ mapping }) => mapping.exported);
      const [first, last] = [due[0], due.at(-1)];
      if (!first || !last) return [];
      return [
        ...totals(context, {
          malo: [malo],
          kind,
          obis: series.obis,
          from: formatInstant(first.from),
          to: formatInstant(last.to),
        }),
      ];
    })
    .filter((total) => total.exported)
    .sort((a, b) => compareText(a.from, b.from));
  return { ...sumOf(parts), parts };
}
