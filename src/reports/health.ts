import { compareText } from "../common/text.js";
import { ALL_TIME, formatInstant, HOUR, type Millis, QUARTER_HOUR, toSeconds } from "../common/time.js";
import type { Config } from "../config/types.js";
import { isRow } from "../mapping/entry.js";
import { VERDICT } from "../mapping/flags.js";
import { INTERVAL_SECONDS } from "../mapping/intervals.js";
import { allMappings, type Feed, seriesKey } from "../mapping/types.js";
import { MARK } from "../store/blocks.js";
import { NEWS_FOR_MS } from "../store/meta.js";
import { mirrorLag } from "../store/mirror-mark.js";
import type { Series } from "../store/series.js";
import type { Store } from "../store/store.js";
import type { Context } from "./context.js";
import { countHeld, type HeldCause, mainReason } from "./held.js";
import { meterNamer } from "./selection.js";

/** The metrics that have to be read from the store. */
export interface StoreMetrics {
  mapped: number;
  silent: number;
  held: number;
  unmapped: number;
  storeBytes: number;
  walBytes: number;
  /** 0 if there was none. */
  lastBackup: Millis;
  /** In seconds; undefined if no mirror is configured. */
  mirrorLag: number | undefined;
}

export interface SilentSeries {
  malo: string;
  meter: string;
  obis: string;
  /** Null if nothing has ever come. */
  last_value: string | null;
}

export interface HeldSeries {
  malo: string;
  meter: string | null;
  obis: string;
  count: number;
  /** Of its newest held value. */
  cause: HeldCause;
  /** The time of a value that is held for that cause. */
  example: string;
}

export interface Reset {
  malo: string;
  meter: string | null;
  obis: string;
  /** Of the first reading of the new course. */
  timestamp: string;
  value: string;
  /** It was noticed in the last week. */
  recent: boolean;
}

export function storeMetrics(store: Store, { feeds, isMirrored }: Config, now: Millis): StoreMetrics {
  const stored = store.series.list();
  const { file, wal } = store.sizes();
  return {
    mapped: new Set(feeds.flatMap(({ mappings }) => mappings.map(seriesKey))).size,
    silent: silentSeries(feeds, lastTimes(store, stored), now).length,
    held: stored.reduce((sum, series) => sum + countHeld(store, series, ALL_TIME, now), 0),
    unmapped: store.unmapped.count(),
    storeBytes: file,
    walBytes: wal,
    lastBackup: store.meta.get("last_backup") ?? 0,
    mirrorLag: isMirrored ? mirrorLag(store, now) : undefined,
  };
}

/** By `seriesKey`, for the series that have any value. */
export function lastTimes(store: Store, stored: Series[]): Map<string, number> {
  const times = new Map<string, number>();
  for (const series of stored) {
    const time = store.blocks.lastTime(series);
    if (time !== undefined) times.set(seriesKey(series), time);
  }
  return times;
}

/** The series that are in service and whose newest value is older than `expect_within_hours`. */
export function silentSeries(feeds: Feed[], lastBySeries: Map<string, number>, now: Millis): SilentSeries[] {
  const silent = new Map<string, SilentSeries>();
  for (const mapping of allMappings(feeds)) {
    const deadline = toSeconds(now) - mapping.expectWithinHours * HOUR;
    if (mapping.valid.from > deadline || Math.min(mapping.valid.to, mapping.received.to) <= toSeconds(now)) continue;
    const last = lastBySeries.get(seriesKey(mapping));
    const length =
      mapping.kind === "messwert" ? Math.max(QUARTER_HOUR, INTERVAL_SECONDS[mapping.interval ?? "15m"]) : 1;
    if (last !== undefined && last + length >= deadline) continue;
    const { malo, meter, obis } = mapping;
    silent.set(seriesKey(mapping), { malo, meter, obis, last_value: last === undefined ? null : formatInstant(last) });
  }
  return [...silent].sort(([a], [b]) => compareText(a, b)).map(([, series]) => series);
}

export function heldSeries({ store, config, now }: Context, stored: Series[]): HeldSeries[] {
  const meterOf = meterNamer(config);
  return stored.flatMap((series) => {
    const count = countHeld(store, series, ALL_TIME, now);
    if (count === 0) return [];
    const { cause, time } = mainReason(store, series, ALL_TIME);
    return {
      malo: series.malo,
      meter: meterOf(series),
      obis: series.obis,
      count,
      cause,
      example: formatInstant(time),
    };
  });
}

/** Where a register was reset, or its meter replaced. */
export function resets({ store, config, now }: Context, stored: Series[]): Reset[] {
  const meterOf = meterNamer(config);
  const found = stored
    .filter(({ kind }) => kind === "zaehlerstand")
    .flatMap((series) =>
      store.blocks
        .marked(series, MARK.reset)
        .flatMap((block) => [...store.blocks.entries(series, block)])
        .filter((entry) => VERDICT.of(entry.flags) === "reset" && isRow(entry))
        .map((entry) => ({ series, entry })),
    );
  const since = now - NEWS_FOR_MS;
  const older = found.length > 0 ? store.journal.someSequenceBefore(since) : 0;
  return found.map(({ series, entry: { time, value, changeSequence } }) => ({
    malo: series.malo,
    meter: meterOf(series, time),
    obis: series.obis,
    timestamp: formatInstant(time),
    value,
    recent: changeSequence > older && store.journal.message(changeSequence).receivedAt >= since,
  }));
}
