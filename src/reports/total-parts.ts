import { ALL_TIME, contains, type Seconds, type Span } from "../common/time.js";
import { USUAL_MAPPING } from "../mapping/types.js";
import type { BlockChange } from "../store/blocks.js";
import { Sum } from "../store/sums.js";
import type { Context } from "./context.js";
import { dueStretches, type MappedSeries, type Stretch } from "./coverage.js";
import type { Energy, RegisterSource } from "./energy.js";

/** Time that a total answers for, and that is either exported or not. */
export interface Part extends Span {
  exported: boolean;
  sum: Sum;
  newest: BlockChange | undefined;
}

/** How imported readings are taken that no mapping covers. */
const UNMAPPED: RegisterSource = { ...USUAL_MAPPING, device: "", valid: ALL_TIME };

type Piece = Span & { mapping?: Stretch["mapping"] };

/**
 * A series' parts of a period, in order: the time that is due, and any other that has values, as imported rows need
 * no mapping. `taken` is the time for which the MaLo's energy is exported already, by its Messwerte.
 */
export function partsOf(
  context: Context,
  series: MappedSeries,
  energy: Energy | undefined,
  period: Span,
  taken: Span[],
): Part[] {
  const { kind, mappings } = series;
  const pieces = cutByDue(period, dueStretches(context, series, period), kind === "messwert");
  return pieces
    .flatMap((piece) => cutAtEnds(piece, taken))
    .flatMap(({ from, to, mapping }): Part | [] => {
      const [span, sum] = [{ from, to }, new Sum()];
      const newest = kind === "messwert" ? energy?.addMesswerte(sum, span) : undefined;
      if (kind !== "messwert") energy?.addAdvance(sum, span, mapping ?? { ...UNMAPPED, valid: span }, mappings);
      const isEmpty = sum.quarterHours === 0;
      if (!mapping && mappings.length > 0 && isEmpty) return [];
      const exported = mapping?.exported ?? energy?.startsExported(isEmpty ? ALL_TIME : span) === true;
      return { from, to, exported: exported && !covers(taken, from), sum, newest };
    });
}

/** The due stretches and the time between them, in order. `joins` makes one of those that touch and are exported alike. */
function cutByDue(span: Span, due: Stretch[], joins: boolean): Piece[] {
  const pieces: Piece[] = [];
  const all: Piece[] = [...due, { from: span.to, to: span.to }];
  for (const stretch of all) {
    const last = pieces.at(-1);
    const from = last?.to ?? span.from;
    if (from < stretch.from) pieces.push({ from, to: stretch.from });
    if (joins && last?.to === stretch.from && last.mapping?.exported === stretch.mapping?.exported)
      last.to = stretch.to;
    else if (stretch.from < stretch.to) pieces.push({ ...stretch });
  }
  return pieces;
}

/** Cuts a piece where it enters or leaves the time that others cover. */
function cutAtEnds(piece: Piece, others: Span[]): Piece[] {
  const cuts = [...new Set(others.flatMap(({ from, to }) => [from, to]))]
    .filter((time) => time > piece.from && time < piece.to && covers(others, time - 1) !== covers(others, time))
    .sort((a, b) => a - b);
  return [piece.from, ...cuts].map((from, i) => ({ ...piece, from, to: cuts[i] ?? piece.to }));
}

function covers(spans: Span[], time: Seconds): boolean {
  return spans.some((span) => contains(span, time));
}
