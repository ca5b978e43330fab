import type { Kind } from "../canonical/types.js";
import type { LocalDay } from "../common/calendar.js";
import { cutTo, joined, QUARTER_HOUR, type Span, toSeconds } from "../common/time.js";
import { seriesKey } from "../mapping/types.js";
import { findStale } from "../replay/stale.js";
import type { Context } from "./context.js";
import { findGaps, type MappedSeries, mappedSeries, storedRuns } from "./coverage.js";
import { type Lacks, quarterHoursIn, reachOf, surveyor, usualReaches } from "./lacks.js";
import { type Page, pageOf } from "./paging.js";
import { GAPS_WATCHED_DAYS } from "./recent-gaps.js";
import { bestFirst, FIT, type Fit, searcher } from "./search.js";
import { parseCount, parseTime, select } from "./selection.js";
import { unmappedSources } from "./unmapped.js";

export interface CompletenessFilters {
  /** The day after the last one shown. */
  to?: string;
  days?: string;
  /** Only yesterday, counted as `gaps --from yesterday --to today` does: nothing is awaited. */
  yesterday?: boolean;
  search?: string;
  page?: string;
}

export interface CompletenessRow {
  malo: string;
  obis: string;
  kind: Kind;
  source: string;
  /** For each day: values stored, and quarter hours that are missing or still awaited. */
  stored: number[];
  missing: number[];
  awaited: number[];
  missing_total: number;
  /** The awaited quarter hours that most meters of its feed already have. */
  behind: number;
  behind_by_day: number[];
  has_values: boolean;
}

/** Its counts are of all series that match the search. */
export interface Completeness extends Page<CompletenessRow> {
  dates: string[];
  /** The length of each day: 92, 96 or 100. */
  quarter_hours: number[];
  today: string;
  incomplete: number;
  missing: number;
  behind: number;
  awaiting: number;
  without_values: number;
  /** MaLos that are left out. */
  stale: number;
  /** Sources that match the search but have no mapping. */
  unmapped: number;
}

/** Series by local days: an exact match of the search first, and else the one that lacks the most. */
export function completeness(context: Context, filters: CompletenessFilters): Completeness {
  const { calendar, now } = context;
  const span = spanOf(context, filters);
  const days = calendar.days(span);
  const stale = new Set(findStale(context.store, context.config.feeds));
  const all = mappedSeries(context, select(context, {}));
  const reaches = new Map(all.map((series) => [seriesKey(series), reachOf(context, series)]));
  const usual = usualReaches(context, reaches);
  const fitOf = seriesSearcher(filters.search);
  const matching = all.filter((series) => fitOf(series) !== FIT.none);
  const lacksOf = filters.yesterday
    ? (series: MappedSeries): Lacks => ({ missing: joined(findGaps(context, series, span)), awaited: [] })
    : surveyor(context, span);
  const judged = matching
    .filter(({ malo }) => !stale.has(malo))
    .map((series) => {
      const lacks = lacksOf(series);
      const reached = { from: span.from, to: usual.get(seriesKey(series)) ?? span.from };
      const lag = cutTo(lacks.awaited, reached);
      const behind = quarterHoursIn(lag);
      const [missing, awaited] = [quarterHoursIn(lacks.missing), quarterHoursIn(lacks.awaited)];
      return { series, lacks, lag, missing, awaited, behind, hasValues: reaches.get(seriesKey(series)) !== undefined };
    })
    .sort(
      (a, b) =>
        b.missing + b.behind - a.missing - a.behind ||
        Number(a.hasValues) - Number(b.hasValues) ||
        b.awaited - a.awaited,
    );
  const { rows, ...place } = pageOf(
    bestFirst(judged, ({ series }) => fitOf(series)),
    filters.page,
  );
  return {
    dates: days.map(({ date }) => date),
    quarter_hours: days.map((day) => (day.to - day.from) / QUARTER_HOUR),
    today: calendar.format(toSeconds(now)).slice(0, 10),
    incomplete: judged.filter(({ missing }) => missing > 0).length,
    missing: judged.reduce((sum, { missing }) => sum + missing, 0),
    behind: judged.filter(({ behind }) => behind > 0).length,
    awaiting: judged.filter(({ awaited }) => awaited > 0).length,
    without_values: judged.filter(({ hasValues }) => !hasValues).length,
    stale: new Set(matching.map(({ malo }) => malo).filter((malo) => stale.has(malo))).size,
    unmapped: filters.search ? unmappedSources(context, filters).length : 0,
    ...place,
    rows: rows.map(({ series, lacks, lag, missing, behind, hasValues }) => ({
      malo: series.malo,
      obis: series.obis,
      kind: series.kind,
      source: sourcesOf(series).join(", "),
      stored: storedPerDay(context, series, span, days),
      missing: perDay(lacks.missing, days),
      awaited: perDay(lacks.awaited, days),
      missing_total: missing,
      behind,
      behind_by_day: perDay(lag, days),
      has_values: hasValues,
    })),
  };
}

function spanOf(context: Context, { to = "tomorrow", days, yesterday }: CompletenessFilters): Span {
  if (yesterday) return select(context, { from: "yesterday", to: "today" }).span;
  const end = context.calendar.startOfDay(parseTime(context, "to", to));
  return { from: context.calendar.startOfDay(end, -(parseCount("days", days, 1, 62) ?? GAPS_WATCHED_DAYS)), to: end };
}

function seriesSearcher(search: string | undefined): (series: MappedSeries) => Fit {
  const fitOf = searcher(search);
  return ({ malo, obis, mappings }) =>
    fitOf([...mappings.flatMap(({ device, key, meter }) => [device, key, meter]), malo], obis);
}

export function sourcesOf({ mappings }: MappedSeries): string[] {
  return [...new Set(mappings.map(({ device, key }) => `${device} ${key}`.trim()))];
}

function storedPerDay(context: Context, { kind, stored }: MappedSeries, span: Span, days: LocalDay[]): number[] {
  if (kind === "messwert") return perDay(storedRuns(context, stored, span), days);
  return perDay(stored ? [...context.store.blocks.rowRuns(stored, span)] : [], days, 1);
}

/** How many steps of each day the ordered spans cover. */
export function perDay(spans: Span[], days: LocalDay[], step = QUARTER_HOUR): number[] {
  let next = 0;
  return days.map((day) => {
    let seconds = 0;
    for (let span = spans[next]; span && span.from < day.to; span = spans[++next]) {
      seconds += Math.max(0, Math.min(span.to, day.to) - Math.max(span.from, day.from));
      if (span.to > day.to) break;
    }
    return Math.ceil(seconds / step);
  });
}
