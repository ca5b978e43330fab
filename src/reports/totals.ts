import { groupBy, memoized } from "../common/collections.js";
import { UsageError } from "../common/errors.js";
import { compareText } from "../common/text.js";
import { formatInstant, formatMillis, overlap, QUARTER_HOUR, type Span } from "../common/time.js";
import { cutByMeter, meterStretches } from "../mapping/meters.js";
import { seriesKey, type ValueStatus } from "../mapping/types.js";
import { formatKwh, Sum, toMicroKwh } from "../store/sums.js";
import { parsePast, type Selected, selectAsOf, selectPast } from "./as-of.js";
import { refuseUnknown } from "./caveats.js";
import type { Context } from "./context.js";
import { knownSeries, type MappedSeries, storedRuns } from "./coverage.js";
import { Energy } from "./energy.js";
import { periodsOf, withMonth } from "./periods.js";
import type { Filters } from "./selection.js";
import { type Part, partsOf } from "./total-parts.js";
import { refuseTwoCodes } from "./two-codes.js";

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

/** What one total is made of. */
interface Cut {
  span: Span;
  exported: boolean;
  parts: Part[];
}

const formatEdge = memoized(formatInstant);

/** One row for each series and period, by MaLo, OBIS code and time. It can be gone through more than once. */
export function totals(present: Context, given: TotalFilters): Iterable<Total> {
  const filters = withMonth(given);
  const since =
    filters.changedSince === undefined ? undefined : parsePast(present, "changed-since", filters.changedSince);
  const now = selectAsOf(present, filters, since);
  refuseUnknown(present, now.selection);
  const periods = periodsOf(present, now.selection.span, filters.by);
  if (since !== undefined && since > now.context.now)
    throw new UsageError("changed-since must not be later than as-of");
  refuseTwoCodes(now.context, now.selection);
  const { malos, span } = now.selection;
  const same = {
    ...filters,
    malo: malos,
    meter: undefined,
    from: formatInstant(span.from),
    to: formatInstant(span.to),
  };
  const before = since === undefined ? undefined : selectPast(present, since, same);
  const [current, earlier] = [byMalo(now), before ? byMalo(before) : new Map<string, MappedSeries[]>()];
  return {
    *[Symbol.iterator]() {
      for (const malo of [...new Set([...current.keys(), ...earlier.keys()])].sort(compareText)) {
        const rows = totalsOfMalo(now.context, current.get(malo) ?? [], periods);
        const old = before && totalsOfMalo(before.context, earlier.get(malo) ?? [], periods);
        for (const key of [...new Set([...rows.keys(), ...(old?.keys() ?? [])])].sort(compareText))
          yield* old ? changes(old.get(key) ?? [], rows.get(key) ?? []) : (rows.get(key) as Total[]);
      }
    },
  };
}

function byMalo({ context, selection }: Selected): Map<string, MappedSeries[]> {
  return groupBy(knownSeries(context, selection), ({ malo }) => malo);
}

/** By series. A register measures the same energy as the Messwerte, so it is not exported while they are. */
function totalsOfMalo(context: Context, all: MappedSeries[], periods: Span[]): Map<string, Total[]> {
  const totals = new Map<string, Total[]>();
  const whole = { from: (periods[0] as Span).from, to: (periods.at(-1) as Span).to };
  const exported = periods.map((): Span[] => []);
  for (const series of all.toSorted((a, b) => compareText(a.kind, b.kind))) {
    const { kind, stored, mappings } = series;
    if (mappings.length === 0 && !storedRuns(context, stored, whole).some((run) => overlap(run, whole))) continue;
    const energy = stored && new Energy(context.store, stored);
    const rows = periods.flatMap((period, i) => {
      const taken = exported[i] as Span[];
      const parts = partsOf(context, series, energy, period, kind === "messwert" ? [] : taken);
      if (kind === "messwert") taken.push(...parts.filter((part) => part.exported));
      return cutByExport(period, parts).map((row) => totalOf(series, energy, row));
    });
    totals.set(seriesKey(series), rows);
  }
  return totals;
}

function totalOf(
  { malo, obis, mappings }: MappedSeries,
  energy: Energy | undefined,
  { span, exported, parts }: Cut,
): Total {
  const sum = new Sum();
  for (const part of parts) sum.include(part.sum);
  const expected = parts.reduce((all, { from, to }) => all + (to - from) / QUARTER_HOUR, 0);
  const meters = meterStretches(mappings);
  const names = parts.flatMap((part) => cutByMeter(meters, part).map(({ meter }) => meter));
  const change = energy?.lastChange(
    span,
    parts.flatMap(({ newest }) => newest ?? []),
  );
  return {
    malo,
    meter: mappings.length > 0 ? [...new Set(names)].join(", ") : null,
    obis,
    exported,
    from: formatEdge(span.from),
    to: formatEdge(span.to),
    ...amountsOf(sum, expected, expected - sum.quarterHours),
    changed_at: change ? formatMillis(change.at) : null,
  };
}

export function amountsOf(
  sum: Sum,
  expected = 0,
  missing = 0,
): Pick<Total, "kwh" | "expected" | "missing" | "complete" | "kwh_by_status"> {
  const of = (status: ValueStatus): string => formatKwh(sum.of(status));
  const kwh_by_status = { wahr: of("wahr"), vorlaeufig: of("vorlaeufig"), ersatzwert: of("ersatzwert") };
  return { kwh: formatKwh(sum.total), expected, missing, complete: missing === 0, kwh_by_status };
}

/** A bill adds up the exported totals, so none may mix time in which its series is exported with time in which it is not. */
function cutByExport(period: Span, all: Part[]): Cut[] {
  const rows: Cut[] = [];
  for (const part of all) {
    const last = rows.at(-1);
    if (last?.exported === part.exported) last.parts.push(part);
    else {
      if (last) last.span.to = part.from;
      rows.push({
        span: { from: last ? part.from : period.from, to: period.to },
        exported: part.exported,
        parts: [part],
      });
    }
  }
  return rows;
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
