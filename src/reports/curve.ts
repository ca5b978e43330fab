import type { Kind } from "../canonical/types.js";
import { UsageError } from "../common/errors.js";
import { ALL_TIME, DAY, QUARTER_HOUR, type Seconds, type Span, sharedSpan } from "../common/time.js";
import { counts, isCoarse } from "../mapping/entry.js";
import { findStale } from "../replay/stale.js";
import { type Amount, amountOf } from "../rows/amounts.js";
import type { Series } from "../store/series.js";
import { formatKwh, Sum } from "../store/sums.js";
import { countByDay } from "./completeness.js";
import type { Context } from "./context.js";
import { dueStretches, knownSeries, type MappedSeries, missingStretches, storedRuns } from "./coverage.js";
import { Energy } from "./energy.js";
import { type HeldRange, heldRanges } from "./held.js";
import { versionsOf } from "./history.js";
import { type Filters, matcher, select } from "./selection.js";

export interface CurveDay extends Span {
  date: string;
  stored: number;
  missing: number;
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
  others: { obis: string; kind: Kind }[];
  /** If so, no values are given: they are not what the config says. */
  stale: boolean;
  last_time: Seconds | null;
  times: Seconds[];
  values: string[];
  /** The values that span more than a quarter hour. */
  coarse: Amount[];
  held: Omit<HeldRange, "meter">[];
  /** Some register readings were left out to keep the curve drawable. */
  thinned: boolean;
  /** The times that have more than one version. */
  corrected: Seconds[];
  /** Where Messwerte are due and missing. Other holes in `times` are not due yet, or not expected. */
  gaps: Span[];
  days: CurveDay[];
  /** The exact sum of all Messwerte. */
  total: string | null;
}

const MAX_DAYS = 367;
const MAX_POINTS = 40_000;

/** One series over up to a year. Without `obis`, it is the MaLo's exported series. */
export function curve(context: Context, filters: Filters): Curve {
  const { store, config, calendar } = context;
  const selection = select(context, filters);
  const { malos, span } = selection;
  if (malos?.length !== 1) throw new UsageError("malo: give exactly one, or a meter that has only one");
  if (!(span.to - span.from <= MAX_DAYS * DAY))
    throw new UsageError(`from and to: give both, at most ${MAX_DAYS} days apart`);
  const all = knownSeries(context, select(context, { malo: malos }));
  const matching = all.filter(matcher(selection));
  const series = matching.find(({ mappings }) => mappings.some(({ exported }) => exported)) ?? matching[0];
  if (!series) throw new UsageError(`malo: ${malos[0]} has no such series, neither in the config nor in the store`);
  const stale = findStale(store, config.feeds, malos).length > 0;
  const shown = stale ? undefined : series.stored;
  const localDays = calendar.days(span);
  const missing = stale ? [] : countByDay(context, series, span, localDays).missing;
  const days = localDays.map((day, i): CurveDay => ({ ...day, stored: 0, missing: missing[i] ?? 0, value: null }));
  const points = shown ? readPoints(context, shown, span, days) : { times: [], values: [], coarse: [], thinned: false };
  const energy = shown?.kind === "messwert" ? new Energy(store, shown) : undefined;
  const sumOver = (part: Span): string | null => {
    const sum = new Sum();
    energy?.addMesswerte(sum, sharedSpan(part, span));
    return sum.quarterHours > 0 ? formatKwh(sum.total) : null;
  };
  if (energy) for (const day of days) day.value = sumOver(day);
  return {
    malo: series.malo,
    obis: series.obis,
    kind: series.kind,
    timezone: config.timezone,
    ...span,
    sources: series.mappings.map(({ device, key }) => `${device} ${key}`.trim()),
    others: all.filter((other) => other !== series).map(({ obis, kind }) => ({ obis, kind })),
    stale,
    last_time: (shown && store.blocks.lastTime(shown)) ?? null,
    ...points,
    corrected: shown ? Array.from(versionsOf(context, shown, span, true), ([first]) => first?.time as Seconds) : [],
    gaps: series.kind === "messwert" && !stale ? gapsWithin(context, series, span) : [],
    held: shown ? [...heldRanges(store, shown, span)] : [],
    days,
    total: sumOver(span),
  };
}

function gapsWithin(context: Context, series: MappedSeries, span: Span): Span[] {
  return missingStretches(dueStretches(context, series, ALL_TIME), storedRuns(context, series.stored, span))
    .map(({ from, to }) => ({ from: Math.max(from, span.from), to: Math.min(to, span.to) }))
    .filter(({ from, to }) => from < to);
}

/** Also fills in each day's count and last value. */
function readPoints(
  context: Context,
  series: Series,
  span: Span,
  days: CurveDay[],
): Pick<Curve, "times" | "values" | "coarse" | "thinned"> {
  const points = { times: [] as Seconds[], values: [] as string[], coarse: [] as Amount[], thinned: false };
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
    day.value = value;
    if (time - (points.times.at(-1) ?? Number.NEGATIVE_INFINITY) < closest) points.thinned = true;
    else {
      points.times.push(time);
      points.values.push(value);
    }
  }
  return points;
}
