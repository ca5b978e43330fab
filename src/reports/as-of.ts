import { groupBy } from "../common/collections.js";
import { Failure, UsageError } from "../common/errors.js";
import { formatMillis, HOUR, type Millis, widen } from "../common/time.js";
import { allMappings, type ConfiguredMapping, type Feed } from "../mapping/types.js";
import { timesLostToRestores } from "../store/backup.js";
import { meterOf } from "../store/former-mappings.js";
import { pastStore } from "../store/past.js";
import type { Store } from "../store/store.js";
import { refuseStale } from "./caveats.js";
import type { Context } from "./context.js";
import { type Filters, parseTime, type Selection, select, selectedMalos, storedSeries } from "./selection.js";

/** What a report reads, and which part of it. */
export interface Selected {
  context: Context;
  selection: Selection;
}

/**
 * The present, or with `asOf` the instant that it names. It refuses a MaLo that is stale. A meter stands for the MaLos
 * that it had then, and for those that it had at `since`.
 */
export function selectAsOf(context: Context, filters: Filters & { asOf?: string }, since?: Millis): Selected {
  const asOf = filters.asOf === undefined ? undefined : parsePast(context, "as-of", filters.asOf);
  const { malo = [], meter = [] } = filters;
  const ofMeters =
    meter.length === 0 ? [] : [...new Set([asOf, since ?? asOf])].flatMap((time) => malosOf(context, meter, time));
  const resolved = { ...filters, malo: [...malo, ...ofMeters], meter: undefined };
  const selection = select(context, resolved);
  refuseStale(context, selection);
  if (asOf === undefined) return { context, selection };
  const past = selectPast(context, asOf, resolved);
  if (past.context.config.feeds.length === 0 && context.store.commits.sequenceAt(asOf) === 0)
    throw new Failure(
      `as-of: the store held nothing yet at ${formatMillis(asOf)}; give the time of the bill, not of the values`,
    );
  return past;
}

/** Without a time, or for a name that was not in use then, those of today. */
function malosOf({ store, config }: Context, meters: string[], time: Millis | undefined): string[] {
  const then = groupBy(time === undefined ? [] : allMappings(feedsAt(store, time, undefined)), ({ meter }) => meter);
  const malos = meters.flatMap((name) => then.get(name) ?? []).map(({ malo }) => malo);
  return [...malos, ...(selectedMalos(config, { meter: meters.filter((name) => !then.has(name)) }) ?? [])];
}

/** The store, the mappings and the clock as they were at an instant, as far as the filters reach. */
export function selectPast(present: Context, now: Millis, filters: Filters): Selected {
  const { store, config } = present;
  const malos = selectedMalos(config, filters);
  const then = { ...present, now, config: { ...config, feeds: feedsAt(store, now, malos) } };
  const selection = select(then, { ...filters, malo: malos, meter: undefined });
  const past = pastStore(store, {
    sequence: store.commits.sequenceAt(now),
    series: storedSeries(then, selection),
    // A register's state rests on the readings beside it.
    span: widen(selection.span, HOUR),
    timezone: config.timezone,
  });
  return { context: { ...then, store: past }, selection };
}

/** Keeps the parts of a second, as they decide which commits had been made. */
export function parsePast(context: Context, name: string, text: string): Millis {
  const [, fraction = "0"] = /:\d\d:\d\d[.,](\d{1,3})/.exec(text) ?? [];
  const time = parseTime(context, name, text) * 1000 + Number(fraction.padEnd(3, "0"));
  if (time > context.now) throw new UsageError(`${name}: ${formatMillis(time)} has not come yet`);
  const lost = timesLostToRestores(context.store.meta).find(({ from, to }) => time > from && time < to);
  if (lost) {
    const between = `between ${formatMillis(lost.from)} and ${formatMillis(lost.to)}`;
    throw new Failure(`${name}: a backup was restored, so it is not known what the store held ${between}`);
  }
  return time;
}

function feedsAt(store: Store, time: Millis, malos: string[] | undefined): Feed[] {
  const all = store.formerMappings.at(time, malos).flatMap((stored) =>
    store.mappings.read(stored.malo, stored.list).map(({ feed, mapping }) => {
      const { meter = mapping.device, expectWithinHours = 0 } = meterOf(stored, mapping) ?? {};
      return { feed, mapping: { ...mapping, meter, expectWithinHours } satisfies ConfiguredMapping };
    }),
  );
  return [...groupBy(all, ({ feed }) => feed)].map(([feed, own]) => ({
    ...feed,
    mappings: own.map(({ mapping }) => mapping),
  }));
}
