import type { Kind } from "../canonical/types.js";
import type { LocalDay } from "../common/calendar.js";
import { ALL_TIME, QUARTER_HOUR, type Span, toSeconds } from "../common/time.js";
import { findStale } from "../replay/stale.js";
import type { Context } from "./context.js";
import { dueStretches, type MappedSeries, mappedSeries, missingStretches, storedRuns } from "./coverage.js";
import { parseCount, parseTime, select } from "./selection.js";

export interface CompletenessFilters {
  /** The day after the last one shown. */
  to?: string;
  days?: string;
  search?: string;
  page?: string;
}

export interface CompletenessRow {
  malo: string;
  obis: string;
  kind: Kind;
  source: string;
  /** For each day: values stored, quarter hours that are due, and how many of those are missing. */
  stored: number[];
  due: number[];
  missing: number[];
  missing_total: number;
}

export interface Completeness {
  dates: string[];
  /** The length of each day: 92, 96 or 100. */
  quarter_hours: number[];
  today: string;
  /** Of all series that match the search. */
  total: number;
  incomplete: number;
  /** MaLos that match the search, but are left out. */
  stale: number;
  page: number;
  pages: number;
  rows: CompletenessRow[];
}

const PAGE_SIZE = 50;

/** Series by local days, the one with the most missing values first. */
export function completeness(context: Context, filters: CompletenessFilters): Completeness {
  const { calendar, now } = context;
  const to = calendar.startOfDay(
    filters.to === undefined ? calendar.startOfDay(toSeconds(now), 1) : parseTime(context, "to", filters.to),
  );
  const span = { from: calendar.startOfDay(to, -(parseCount("days", filters.days, 1, 62) ?? 28)), to };
  const days = calendar.days(span);
  const search = filters.search?.trim().toLowerCase() ?? "";
  const stale = new Set(findStale(context.store, context.config.feeds));
  const matching = mappedSeries(context, select(context, {})).filter(
    (series) =>
      search === "" ||
      series.mappings.some(({ malo, obis, device, key }) =>
        `${malo} ${obis} ${device} ${key}`.toLowerCase().includes(search),
      ),
  );
  const rows = matching
    .filter(({ malo }) => !stale.has(malo))
    .map((series) => rowOf(context, series, span, days))
    .sort((a, b) => b.missing_total - a.missing_total);
  const pages = Math.max(1, Math.ceil(rows.length / PAGE_SIZE));
  const page = Math.min(pages, parseCount("page", filters.page, 1, 1_000_000) ?? 1);
  return {
    dates: days.map(({ date }) => date),
    quarter_hours: days.map((day) => (day.to - day.from) / QUARTER_HOUR),
    today: calendar.format(toSeconds(now)).slice(0, 10),
    total: rows.length,
    incomplete: rows.filter((row) => row.missing_total > 0).length,
    stale: new Set(matching.map(({ malo }) => malo).filter((malo) => stale.has(malo))).size,
    page,
    pages,
    rows: rows.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE),
  };
}

function rowOf(context: Context, series: MappedSeries, span: Span, days: LocalDay[]): CompletenessRow {
  const { malo, obis, kind, mappings } = series;
  const source = [...new Set(mappings.map(({ device, key }) => `${device} ${key}`.trim()))].join(", ");
  return { malo, obis, kind, source, ...countByDay(context, series, span, days) };
}

export function countByDay(
  context: Context,
  series: MappedSeries,
  span: Span,
  days: LocalDay[],
): Pick<CompletenessRow, "stored" | "due" | "missing" | "missing_total"> {
  if (series.kind === "zaehlerstand") {
    // A register has no raster, so nothing is due.
    const readings = series.stored ? [...context.store.blocks.rowRuns(series.stored, span)] : [];
    const none = days.map(() => 0);
    return {
      stored: perDay(readings, days, 1),
      due: none,
      missing: none,
      missing_total: 0,
    };
  }
  const runs = storedRuns(context, series.stored, span);
  const due = dueStretches(context, series, ALL_TIME);
  const missing = perDay(missingStretches(due, runs), days, QUARTER_HOUR);
  return {
    stored: perDay(runs, days, QUARTER_HOUR),
    due: perDay(due, days, QUARTER_HOUR),
    missing,
    missing_total: missing.reduce((a, b) => a + b, 0),
  };
}

/** How many steps of each day the ordered spans cover. */
function perDay(spans: Span[], days: LocalDay[], step: number): number[] {
  let next = 0;
  return days.map((day) => {
    let seconds = 0;
    for (let span = spans[next]; span && span.from < day.to; span = spans[++next]) {
      seconds += Math.max(0, Math.min(span.to, day.to) - Math.max(span.from, day.from));
      if (span.to > day.to) break;
    }
    return seconds / step;
  });
}
