import { groupBy } from "../common/collections.js";
import {
  ALL_TIME,
  cutTo,
  floorTo,
  HOUR,
  joined,
  overlap,
  QUARTER_HOUR,
  type Seconds,
  type Span,
  sharedSpan,
  toSeconds,
  uncovered,
  widen,
} from "../common/time.js";
import { seriesKey } from "../mapping/types.js";
import { MARK } from "../store/blocks.js";
import type { Context } from "./context.js";
import { coarseValues, dueStretches, findGaps, type MappedSeries } from "./coverage.js";

/** What a series lacks within a span. Both lists are in order. */
export interface Lacks {
  /** What `gaps` lists. */
  missing: Span[];
  /** Quarter hours that have passed, but whose values may still come. */
  awaited: Span[];
}

export function quarterHoursIn(spans: Span[]): number {
  return spans.reduce((sum, { from, to }) => sum + Math.ceil((to - from) / QUARTER_HOUR), 0);
}

/** A series that has never sent lacks nothing from before the store's first message, unless `valid_from` says so. */
export function lacksOf(context: Context, series: MappedSeries, span: Span, began: Seconds): Lacks {
  const due = dueStretches(context, series, ALL_TIME);
  const passed = dueStretches(context, series, { ...ALL_TIME, to: floorTo(toSeconds(context.now), QUARTER_HOUR) });
  const within = (stretches: Span[]): Span[] =>
    cutTo(
      joined(stretches).map(({ from, to }) => ({ from: Number.isFinite(from) ? from : began, to })),
      span,
    );
  const gapsIn = (parts: Span[]): Span[] => joined(parts.flatMap((part) => findGaps(context, series, part)));
  return {
    missing: gapsIn(within(due)),
    // A register has no raster, so no certain reading is awaited.
    awaited: series.kind === "messwert" ? gapsIn(uncovered(within(passed), due)) : [],
  };
}

/** The quarter hour in which the store got its first message; the present one if it has none. */
export function storeBegan({ store, now }: Context): Seconds {
  return floorTo(toSeconds(store.commits.of(1)?.at ?? now), QUARTER_HOUR);
}

/** Like `lacksOf`, for a look at every series: reading each register's readings would take too long. */
export function surveyor(context: Context, span: Span): (series: MappedSeries) => Lacks {
  const began = storeBegan(context);
  return (series) => {
    const lacksNothing = series.kind === "zaehlerstand" && isSteady(context, series, span);
    return lacksNothing ? { missing: [], awaited: [] } : lacksOf(context, series, span, began);
  };
}

/** Whether a register has no held reading, and no pause of over an hour. */
function isSteady(context: Context, series: MappedSeries, span: Span): boolean {
  const due = dueStretches(context, series, ALL_TIME);
  const [first, last] = [due[0], due.at(-1)];
  if (!series.stored || !first || !last) return false;
  const { from, to } = sharedSpan({ from: first.from, to: last.to }, span);
  const hours = { from: floorTo(from, HOUR), to: floorTo(to, HOUR) };
  const { blocks } = context.store;
  if (blocks.countWithin(series.stored, hours) * HOUR < hours.to - hours.from) return false;
  return !blocks.marked(series.stored, MARK.pause | MARK.held).some((block) => overlap(block, widen(span, HOUR)));
}

/** Where a series' newest value ends; undefined if it has none. */
export function reachOf(context: Context, { stored }: MappedSeries): Seconds | undefined {
  const last = stored && context.store.blocks.lastTime(stored);
  if (last === undefined) return undefined;
  return Math.max(last + QUARTER_HOUR, coarseValues(context, stored, { from: last, to: last + 1 }).at(-1)?.to ?? last);
}

/** By `seriesKey`: how far half of the series of the same feed and interval have come. */
export function usualReaches(context: Context, reaches: Map<string, Seconds | undefined>): Map<string, Seconds> {
  const usual = new Map<string, Seconds>();
  for (const { mappings } of context.config.feeds) {
    const inService = mappings.filter(({ kind, valid }) => kind === "messwert" && valid.to > toSeconds(context.now));
    for (const alike of groupBy(inService, ({ interval }) => interval ?? "15m").values()) {
      const keys = alike.map(seriesKey);
      const known = keys.flatMap((key) => reaches.get(key) ?? []).sort((a, b) => a - b);
      const median = known[known.length >> 1];
      if (median !== undefined) for (const key of keys) usual.set(key, Math.max(median, usual.get(key) ?? median));
    }
  }
  return usual;
}
