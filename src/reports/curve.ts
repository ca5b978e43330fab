import type { Kind } from "../canonical/types.js";
import { UsageError } from "../common/errors.js";
import { ALL_TIME, DAY, QUARTER_HOUR, type Seconds, type Span, sharedSpan } from "../common/time.js";
import { counts, isCoarse } from "../mapping/entry.js";
import { VERDICT } from "../mapping/flags.js";
import { findStale } from "../replay/stale.js";
import { type Amount, amountOf } from "../rows/amounts.js";
import type { Series } from "../store/series.js";
import { formatKwh, Sum } from "../store/sums.js";
import { perDay, sourcesOf } from "./completeness.js";
import type { Context } from "./context.js";
import { knownSeries, type MappedSeries } from "./coverage.js";
import { Energy } from "./energy.js";
import { type ExportedTotals, exportOf, isExported, mostExported } from "./exported.js";
import { type HeldRange, heldRanges } from "./held.js";
import { versionsOf } from "./history.js";
import { lacksOf, storeBegan } from "./lacks.js";
import { rejectSummary } from "./rejects.js";
import { type Filters, matcher, select } from "./selection.js";
import { amountsOf, type Total } from "./totals.js";

export interface CurveDay extends Span {
  date: string;
  stored: number;
  missing: number;
  awaited: number;
  /** The exact sum of a day's Messwerte, or its last register reading. */
  value: string | null;
}

export interface Curve extends Span {
  malo: string;
  obis: string;
  kind: Kind;
  timezone: string;
  sources: string[];
  /** The other series of this MaLo. */
  others: { obis: string; kind: Kind; exported: boolean }[];
  /** It is what `export` gives for this MaLo, in at least a part of the span. */
  exported: boolean;
  /** Set if another series of its kind is exported in the span. */
  export: ExportedTotals | null;
  /** If so, no values are given: they are not what the config says. */
  stale: boolean;
  last_time: Seconds | null;
  /** Why a series has no value at all, if the store knows. */
  absence: "withdrawn" | "refused" | null;
  times: Seconds[];
  values: string[];
  /** The values that span more than a quarter hour. */
  coarse: Amount[];
  held: Omit<HeldRange, "meter">[];
  /** The first readings of a new course of a register. */
  resets: Seconds[];
  /** Some register readings were left out to keep the curve drawable. */
  thinned: boolean;
  /** The times that have more than one version. */
  corrected: Seconds[];
  /** Other holes in `times` lie in the future, or are not expected. */
  gaps: Span[];
  awaited: Span[];
  days: CurveDay[];
  /** The exact sum of all Messwerte. */
  total: string | null;
  kwh_by_status: Total["kwh_by_status"];
}

const MAX_DAYS = 367;
const MAX_POINTS = 40_000;

/** One series over up to a year. Without `obis`, it is the series that the MaLo exports last in that time. */
export function curve(context: Context, filters: Filters): Curve {
  const { store, config, calendar } = context;
  const selection = select(context, filters);
  const { malos, span } = selection;
  if (malos?.length !== 1) throw new UsageError("malo: give exactly one, or a meter that has only one");
  if (!(span.to - span.from <= MAX_DAYS * DAY))
    throw new UsageError(`from and to: give both, at most ${MAX_DAYS} days apart`);
  const all = knownSeries(context, select(context, { malo: malos }));
  const matching = all.filter(matcher(selection));
  const series = mostExported(context, matching, span);
  if (!series) throw new UsageError(`malo: ${malos[0]} has no such series, neither in the config nor in the store`);
  const stale = findStale(store, config.feeds, malos).length > 0;
  const shown = stale ? undefined : series.stored;
  const localDays = calendar.days(span);
  const lacks = stale ? { missing: [], awaited: [] } : lacksOf(context, series, span, storeBegan(context));
  const [missing, awaited] = [perDay(lacks.missing, localDays), perDay(lacks.awaited, localDays)];
  const corrected = shown
    ? Array.from(versionsOf(context, shown, span, true), ([first]) => first?.time as Seconds)
    : [];
  const last = (shown && store.blocks.lastTime(shown)) ?? null;
  const days = localDays.map(
    (day, i): CurveDay => ({ ...day, stored: 0, missing: missing[i] ?? 0, awaited: awaited[i] ?? 0, value: null }),
  );
  const points = shown
    ? readPoints(context, shown, span, days, new Set(corrected))
    : { times: [], values: [], coarse: [], resets: [], thinned: false };
  const energy = shown?.kind === "messwert" ? new Energy(store, shown) : undefined;
  const sumOver = (part: Span): Sum => {
    const sum = new Sum();
    energy?.addMesswerte(sum, sharedSpan(part, span));
    return sum;
  };
  const kwhOf = (sum: Sum): string | null => (sum.quarterHours > 0 ? formatKwh(sum.total) : null);
  if (energy) for (const day of days) day.value = kwhOf(sumOver(day));
  const whole = sumOver(span);
  return {
    malo: series.malo,
    obis: series.obis,
    kind: series.kind,
    timezone: config.timezone,
    ...span,
    sources: sourcesOf(series),
    others: all
      .filter((other) => other !== series)
      .map((other) => ({ obis: other.obis, kind: other.kind, exported: isExported(context, other, span) })),
    exported: isExported(context, series, span),
    export: stale ? null : exportOf(context, series, all, span),
    stale,
    last_time: last,
    absence: last === null ? absenceOf(context, series) : null,
    ...points,
    corrected,
    gaps: lacks.missing,
    awaited: lacks.awaited,
    held: shown ? [...heldRanges(store, shown, span)] : [],
    days,
    total: kwhOf(whole),
    kwh_by_status: amountsOf(whole).kwh_by_status,
  };
}

function absenceOf(context: Context, { malo, stored }: MappedSeries): Curve["absence"] {
  if (stored && context.store.revisions.spans(stored, ALL_TIME).length > 0) return "withdrawn";
  return rejectSummary(context, { malo: [malo] }).length > 0 ? "refused" : null;
}

/** Also fills in each day's count and last value. */
function readPoints(
  context: Context,
  series: Series,
  span: Span,
  days: CurveDay[],
  corrected: Set<Seconds>,
): Pick<Curve, "times" | "values" | "coarse" | "resets" | "thinned"> {
  const points = {
    times: [] as Seconds[],
    values: [] as string[],
    coarse: [] as Amount[],
    resets: [] as Seconds[],
    thinned: false,
  };
  const closest = (span.to - span.from) / MAX_POINTS;
  let index = 0;
  for (const entry of context.store.blocks.entries(series, span)) {
    if (!counts(entry)) continue;
    const { time, value } = entry;
    while (time >= (days[index] as CurveDay).to) index++;
    const day = days[index] as CurveDay;
    if (isCoarse(entry)) {
      const amount = amountOf(entry, context.calendar.dayOf(time));
      points.coarse.push(amount);
      day.stored += (amount.to - amount.from) / QUARTER_HOUR;
      continue;
    }
    day.stored++;
    if (VERDICT.of(entry.flags) === "reset") points.resets.push(time);
    day.value = value;
    if (time - (points.times.at(-1) ?? Number.NEGATIVE_INFINITY) < closest && !corrected.has(time))
      points.thinned = true;
    else {
      points.times.push(time);
      points.values.push(value);
    }
  }
  return points;
}
