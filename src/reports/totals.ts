import { groupBy } from "../common/collections.js";
import { UsageError } from "../common/errors.js";
import { compareText } from "../common/text.js";
import { ALL_TIME, formatInstant, formatMillis, overlap, QUARTER_HOUR, type Span } from "../common/time.js";
import { cutByMeter, meterStretches } from "../mapping/meters.js";
import { seriesKey, type ValueStatus } from "../mapping/types.js";
import { type BlockChange, formatKwh, Sum, toMicroKwh } from "../store/sums.js";
import { parsePast, type Selected, selectAsOf, selectPast } from "./as-of.js";
import type { Context } from "./context.js";
import { dueStretches, knownSeries, type MappedSeries, type Stretch, storedRuns } from "./coverage.js";
import { Energy, type RegisterSource } from "./energy.js";
import { periodsOf, withMonth } from "./periods.js";
import type { Filters } from "./selection.js";

export interface TotalFilters extends Filters {
  month?: string;
  by?: string;
  asOf?: string;
  changedSince?: string;
}

export interface Total {
  malo: string;
  /** Several are separated by commas. Null for a series without a mapping. */
  meter: string | null;
  obis: string;
  exported: boolean;
  from: string;
  to: string;
  kwh: string;
  /** In quarter hours. */
  expected: number;
  missing: number;
  complete: boolean;
  kwh_by_status: Record<ValueStatus, string>;
  /** Null if no value has ever counted. */
  changed_at: string | null;
  /** Only with `changedSince`. */
  kwh_before?: string;
  difference?: string;
}

/** How the readings of a register without a mapping are taken. */
const UNMAPPED: RegisterSource = {
  device: "",
  key: "",
  valid: ALL_TIME,
  toleranceSeconds: 0,
  plausibility: false,
  status: "vorlaeufig",
};

/** One row for each series and period, by MaLo, OBIS code and time. It can be gone through more than once. */
export function totals(present: Context, given: TotalFilters): Iterable<Total> {
  const filters = withMonth(given);
  const now = selectAsOf(present, filters);
  const periods = periodsOf(present, now.selection.span, filters.by);
  const since =
    filters.changedSince === undefined ? undefined : parsePast(present, "changed-since", filters.changedSince);
  if (since !== undefined && since > now.context.now)
    throw new UsageError("changed-since must not be later than as-of");
  const { from, to } = now.selection.span;
  const before =
    since === undefined
      ? undefined
      : selectPast(present, since, { ...filters, from: formatInstant(from), to: formatInstant(to) });
  const [current, earlier] = [byKey(now), before ? byKey(before) : new Map<string, MappedSeries>()];
  return {
    *[Symbol.iterator]() {
      for (const key of [...new Set([...current.keys(), ...earlier.keys()])].sort(compareText)) {
        const rows = totalsOf(now.context, current.get(key), periods);
        yield* before ? changes(totalsOf(before.context, earlier.get(key), periods), rows) : rows;
      }
    },
  };
}

function byKey({ context, selection }: Selected): Map<string, MappedSeries> {
  return new Map(knownSeries(context, selection).map((series) => [seriesKey(series), series]));
}

function totalsOf(context: Context, series: MappedSeries | undefined, periods: Span[]): Total[] {
  if (!series) return [];
  const { malo, obis, kind, stored, mappings } = series;
  const whole = { from: (periods[0] as Span).from, to: (periods.at(-1) as Span).to };
  const isMapped = mappings.length > 0;
  if (!isMapped && !storedRuns(context, stored, whole).some((run) => overlap(run, whole))) return [];
  const energy = stored && new Energy(context.store, stored);
  const meters = meterStretches(mappings);
  return periods.flatMap((period) =>
    cutByExport(period, dueStretches(context, series, period)).flatMap(({ span, due }): Total | [] => {
      const sum = new Sum();
      const blocks: BlockChange[][] = [];
      let [expected, missing] = [0, 0];
      for (const part of isMapped ? cutByDue(span, due, kind === "messwert") : [{ ...span, mapping: UNMAPPED }]) {
        const coveredBefore = sum.quarterHours;
        if (energy && kind === "messwert") blocks.push(energy.addMesswerte(sum, part));
        else if (energy && part.mapping) energy.addAdvance(sum, part, part.mapping, mappings);
        const covered = sum.quarterHours - coveredBefore;
        const length = part.mapping ? (part.to - part.from) / QUARTER_HOUR : covered;
        [expected, missing] = [expected + length, missing + length - covered];
      }
      if (expected === 0) return [];
      const names = (due.length > 0 ? due : [span]).flatMap((part) =>
        cutByMeter(meters, part).map(({ meter }) => meter),
      );
      const change = energy?.lastChange(span, blocks.flat());
      return {
        malo,
        meter: isMapped ? [...new Set(names)].join(", ") : null,
        obis,
        exported: due[0]?.mapping.exported ?? (sum.isExported || !isMapped),
        from: formatInstant(span.from),
        to: formatInstant(span.to),
        ...amountsOf(sum, expected, missing),
        changed_at: change ? formatMillis(change.at) : null,
      };
    }),
  );
}

function amountsOf(
  sum: Sum,
  expected = 0,
  missing = 0,
): Pick<Total, "kwh" | "expected" | "missing" | "complete" | "kwh_by_status"> {
  const of = (status: ValueStatus): string => formatKwh(sum.of(status));
  const kwh_by_status = { wahr: of("wahr"), vorlaeufig: of("vorlaeufig"), ersatzwert: of("ersatzwert") };
  return { kwh: formatKwh(sum.total), expected, missing, complete: missing === 0, kwh_by_status };
}

/** A bill adds up the exported totals, so none may mix time in which its series is exported with time in which it is not. */
function cutByExport(period: Span, all: Stretch[]): { span: Span; due: Stretch[] }[] {
  const parts = [{ span: { ...period }, due: [] as Stretch[] }];
  for (const stretch of all) {
    const last = parts.at(-1) as (typeof parts)[number];
    if (last.due.every(({ mapping }) => mapping.exported === stretch.mapping.exported)) last.due.push(stretch);
    else {
      last.span.to = stretch.from;
      parts.push({ span: { from: stretch.from, to: period.to }, due: [stretch] });
    }
  }
  return parts;
}

/** The due stretches and the time between them, in order. `joins` makes one of those that touch. */
function cutByDue(span: Span, due: Stretch[], joins: boolean): (Span & { mapping?: RegisterSource })[] {
  const parts: (Span & { mapping?: RegisterSource })[] = [];
  for (const stretch of [...due, { from: span.to, to: span.to }]) {
    const last = parts.at(-1);
    const from = last?.to ?? span.from;
    if (from < stretch.from) parts.push({ from, to: stretch.from });
    if (joins && last?.to === stretch.from) last.to = stretch.to;
    else if (stretch.from < stretch.to) parts.push({ ...stretch });
  }
  return parts;
}

/** A total that is no longer there at all is given as 0, so that the differences add up. */
function changes(before: Total[], now: Total[]): Total[] {
  const figuresOf = (one: Total | undefined): string =>
    JSON.stringify([one?.kwh_by_status, one?.expected, one?.missing]);
  const both = groupBy([...before, ...now], ({ from, to, exported }) => `${from} ${to} ${exported}`);
  const isOld = new Set(before);
  return [...both]
    .sort(([a], [b]) => compareText(a, b))
    .flatMap(([, pair]): Total | [] => {
      const [old, fresh] = [pair.find((one) => isOld.has(one)), pair.find((one) => !isOld.has(one))];
      if (figuresOf(old) === figuresOf(fresh)) return [];
      const total = fresh ?? { ...(old as Total), ...amountsOf(new Sum()), changed_at: null };
      const kwh_before = old?.kwh ?? "0";
      return { ...total, kwh_before, difference: formatKwh(toMicroKwh(total.kwh) - toMicroKwh(kwh_before)) };
    });
}
