import { groupBy } from "../common/collections.js";
import { Failure, UsageError } from "../common/errors.js";
import { formatMillis, HOUR, type Millis, widen } from "../common/time.js";
import type { ConfiguredMapping, Feed } from "../mapping/types.js";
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

/** The present, or with `asOf` the instant that it names. It refuses a MaLo that is stale. */
export function selectAsOf(context: Context, filters: Filters & { asOf?: string }): Selected {
  const selection = select(context, filters);
  refuseStale(context, selection);
  if (filters.asOf === undefined) return { context, selection };
  return selectPast(context, parsePast(context, "as-of", filters.asOf), filters);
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
  const lost = context.store.meta.get("restored");
  if (lost && time > lost.from && time < lost.to) {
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
