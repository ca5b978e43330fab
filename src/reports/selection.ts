import { maloFault } from "../canonical/malo.js";
import { KINDS, type Kind } from "../canonical/types.js";
import { groupBy } from "../common/collections.js";
import { UsageError } from "../common/errors.js";
import { quote } from "../common/text.js";
import { ALL_TIME, type Seconds, type Span, toSeconds } from "../common/time.js";
import type { Config } from "../config/types.js";
import { nearestMapping } from "../mapping/entered.js";
import { parseObis } from "../mapping/obis.js";
import { allMappings, type ConfiguredMapping, type SeriesName, seriesKey } from "../mapping/types.js";
import type { Series } from "../store/series.js";
import type { Context } from "./context.js";

export interface MeterFilters {
  malo?: string[];
  /** Stands for every MaLo that a mapping of this meter has. */
  meter?: string[];
}

/** Filters as they were typed, whether as flags or as URL parameters. */
export interface Filters extends MeterFilters {
  obis?: string;
  kind?: string;
  from?: string;
  to?: string;
}

export interface Selection {
  /** Sorted; undefined for all. */
  malos: string[] | undefined;
  obis: string | undefined;
  kind: Kind | undefined;
  span: Span;
}

const DAYS_FROM_TODAY = new Map([
  ["yesterday", -1],
  ["today", 0],
  ["tomorrow", 1],
]);

/** Sorted; undefined if none is given. */
export function selectedMalos({ feeds }: Config, { malo = [], meter = [] }: MeterFilters): string[] | undefined {
  const byMeter = groupBy(meter.length > 0 ? allMappings(feeds) : [], (mapping) => mapping.meter);
  const ofMeters = meter.flatMap((name) => {
    const found = byMeter.get(name);
    if (!found) throw new UsageError(`meter: no mapping has the meter ${quote(name)}`);
    return found.map((mapping) => mapping.malo);
  });
  const malos = [...new Set([...malo.flatMap((list) => list.split(",")), ...ofMeters])].sort();
  for (const fault of malos.map(maloFault)) if (fault) throw new UsageError(fault.message);
  return malos.length > 0 ? malos : undefined;
}

export function select(context: Omit<Context, "store">, { malo, meter, obis, kind, from, to }: Filters): Selection {
  const malos = selectedMalos(context.config, { malo, meter });
  const code = obis === undefined ? undefined : parseObis(obis)?.code;
  if (obis !== undefined && !code) throw new UsageError(`obis: ${quote(obis)} is not an OBIS code, such as 1-1:1.9.0`);
  const span = {
    from: from === undefined ? ALL_TIME.from : parseTime(context, "from", from),
    to: to === undefined ? ALL_TIME.to : parseTime(context, "to", to),
  };
  if (span.from >= span.to)
    throw new UsageError(
      "to must be later than from; it is the first instant that is left out, so for one day give the day after",
    );
  return { malos, obis: code, kind: parseChoice("kind", kind, KINDS), span };
}

export function parseTime({ calendar, now }: Pick<Context, "calendar" | "now">, name: string, text: string): Seconds {
  const days = DAYS_FROM_TODAY.get(text.toLowerCase());
  if (days !== undefined) return calendar.startOfDay(toSeconds(now), days);
  const parsed = calendar.parse(text);
  if (!parsed.ok) throw new UsageError(`${name}: ${parsed.message}`);
  return parsed.time;
}

export function parseChoice<T extends string>(
  name: string,
  text: string | undefined,
  choices: readonly T[],
): T | undefined {
  const choice = choices.find((candidate) => candidate === text?.toLowerCase());
  if (text !== undefined && !choice)
    throw new UsageError(`${name}: ${quote(text)} is not one of ${choices.join(", ")}`);
  return choice;
}

export function parseCount(name: string, text: string | undefined, least: number, most: number): number | undefined {
  if (text === undefined) return undefined;
  if (!/^\d+$/.test(text) || Number(text) < least || Number(text) > most) {
    throw new UsageError(`${name}: ${quote(text)} is not a whole number from ${least} to ${most}`);
  }
  return Number(text);
}

/** The meter of a series by the config: the one that is mapped for a time, or else the last. */
export function meterNamer({ feeds }: Config): (series: SeriesName, time?: Seconds) => string | null {
  let bySeries: Map<string, ConfiguredMapping[]> | undefined;
  return (series, time = ALL_TIME.to) => {
    bySeries ??= groupBy(allMappings(feeds), seriesKey);
    return nearestMapping(bySeries.get(seriesKey(series)) ?? [], time)?.meter ?? null;
  };
}

export function matcher({ malos, obis, kind }: Selection): (series: SeriesName) => boolean {
  const wanted = malos && new Set(malos);
  return (series) =>
    (!wanted || wanted.has(series.malo)) && (!obis || series.obis === obis) && (!kind || series.kind === kind);
}

/** The stored series that a selection names, by MaLo. */
export function storedSeries({ store }: Context, selection: Selection): Series[] {
  return store.series.list(selection.malos).filter(matcher(selection));
}
