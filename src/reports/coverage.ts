import { groupBy } from "../common/collections.js";
import { compareText } from "../common/text.js";
import {
  ALL_TIME,
  appendSpan,
  ceilTo,
  floorTo,
  HOUR,
  joined,
  overlap,
  QUARTER_HOUR,
  type Seconds,
  type Span,
  toSeconds,
  uncovered,
} from "../common/time.js";
import { counts, heldFor, isCoarse } from "../mapping/entry.js";
import { byValidity } from "../mapping/meters.js";
import { type ConfiguredMapping, type SeriesName, seriesKey } from "../mapping/types.js";
import { type Amount, amountOf } from "../rows/amounts.js";
import { MARK } from "../store/blocks.js";
import { STEP, slotAt } from "../store/packing.js";
import type { Series } from "../store/series.js";
import type { Context } from "./context.js";
import { registerPauses } from "./pauses.js";
import { matcher, type Selection, storedSeries } from "./selection.js";

/** A series that the config promises, whether or not anything has come. */
export interface MappedSeries extends SeriesName {
  stored: Series | undefined;
  mappings: ConfiguredMapping[];
}

/** Quarter hours that one mapping answers for. */
export interface Stretch extends Span {
  mapping: ConfiguredMapping;
}

/** Sorted by MaLo and OBIS code. */
export function mappedSeries(
  context: Context,
  selection: Selection,
  all = storedSeries(context, selection),
): MappedSeries[] {
  const stored = new Map(all.map((series) => [seriesKey(series), series]));
  const mappings = context.config.feeds.flatMap((feed) => feed.mappings.filter(matcher(selection)));
  return [...groupBy(mappings, seriesKey)]
    .sort(([a], [b]) => compareText(a, b))
    .map(([key, group]) => {
      const { malo, obis, kind } = group[0] as ConfiguredMapping;
      return { malo, obis, kind, stored: stored.get(key), mappings: group };
    });
}

/** The mapped series, and after them those that are stored but have no mapping. */
export function knownSeries(context: Context, selection: Selection): MappedSeries[] {
  const all = storedSeries(context, selection);
  const mapped = mappedSeries(context, selection, all);
  const isMapped = new Set(mapped.map(({ stored }) => stored));
  const others = all.filter((stored) => !isMapped.has(stored));
  return [...mapped, ...others.map((stored) => ({ ...stored, stored, mappings: [] }))];
}

/**
 * The quarter hours for which a value is due, in order. An open start of `span` means `valid_from`, else the first
 * value; it stays open if there is neither. An open end means now, less the time that a value may take, or the
 * last value if that is later.
 */
export function dueStretches(context: Context, { stored, mappings }: MappedSeries, span: Span): Stretch[] {
  const stretches: Stretch[] = [];
  for (const mapping of byValidity(mappings)) {
    let from = Math.max(span.from, mapping.valid.from);
    if (!Number.isFinite(from)) from = firstTime(context, stored) ?? from;
    const end = Number.isFinite(span.to) ? span.to : dueUntil(context, stored, mapping);
    from = ceilTo(Math.max(from, stretches.at(-1)?.to ?? from), QUARTER_HOUR);
    const to = ceilTo(Math.min(end, mapping.valid.to), QUARTER_HOUR);
    if (from < to) stretches.push({ from, to, mapping });
  }
  return stretches;
}

/** A hole that has later values is a gap at once. A held last value is one after an hour, as the next may settle it. */
function dueUntil({ store, now }: Context, series: Series | undefined, mapping: ConfiguredMapping): Seconds {
  const present = toSeconds(now);
  const last = Math.min((series && store.blocks.lastTime(series)) ?? ALL_TIME.from, present);
  const sent = Math.max(last, mapping.kind === "messwert" ? Math.min(last + QUARTER_HOUR, present - HOUR) : last);
  return floorTo(Math.max(sent, present - mapping.expectWithinHours * HOUR), QUARTER_HOUR);
}

/** The coarse values of the days that touch a span, in order. */
export function coarseValues({ store }: Context, series: Series | undefined, span: Span): Amount[] {
  if (!series) return [];
  const days = store.blocks.marked(series, MARK.coarse).filter((day) => overlap(day, span));
  return joined(days).flatMap((run) =>
    [...store.blocks.within(series, run)].flatMap(({ entries, span: day }) =>
      entries.filter(isCoarse).map((entry) => amountOf(entry, day)),
    ),
  );
}

/** The time that Messwerte cover in the days that touch a span, in order: rows alone, or coarse values too. */
export function storedRuns(
  context: Context,
  series: Series | undefined,
  span: Span,
  of: "rows" | "values" = "values",
): Span[] {
  const runs: Span[] = [];
  if (!series) return runs;
  const parts = [
    ...context.store.blocks.rowRuns(series, span),
    ...(of === "values" ? coarseValues(context, series, span) : []),
  ];
  for (const { from, to } of parts.sort((a, b) => a.from - b.from)) appendSpan(runs, from, to);
  return runs;
}

/** The start of a series' first value, even if that is held. */
function firstTime({ store: { blocks } }: Context, series: Series | undefined): Seconds | undefined {
  if (!series) return undefined;
  const [rows] = blocks.packedRows(series, ALL_TIME, 1);
  const [odd] = blocks.marked(series, MARK.held | MARK.coarse);
  // Nearly always a row is first, and no block has to be unpacked.
  if (rows && (!odd || odd.from > rows.start)) return rows.start + slotAt(rows, 0) * STEP[series.kind];
  const isMesswert = series.kind === "messwert";
  for (const { entries, span } of blocks.within(series, ALL_TIME, 1)) {
    // A register's held reading may have a wrong time.
    const first = entries.find((entry) => counts(entry) || (isMesswert && heldFor(entry)));
    if (!first) continue;
    if (isCoarse(first)) return amountOf(first, span).from;
    return isMesswert ? floorTo(first.time, QUARTER_HOUR) : first.time;
  }
  return undefined;
}

export function findGaps(context: Context, series: MappedSeries, span: Span, of?: "rows"): Stretch[] {
  const due = dueStretches(context, series, span);
  const [first, last] = [due[0], due.at(-1)];
  if (!first || !last) return [];
  if (series.kind === "messwert")
    return uncovered(due, storedRuns(context, series.stored, { from: first.from, to: last.to }, of));
  return due.flatMap(({ mapping, ...stretch }) =>
    registerPauses(context.store, series.stored, stretch, mapping.expectWithinHours * HOUR).map((pause) => ({
      ...pause,
      mapping,
    })),
  );
}
