import type { Status } from "../canonical/types.js";
import { groupBy } from "../common/collections.js";
import { UsageError } from "../common/errors.js";
import { formatInstant, formatMillis, type Span } from "../common/time.js";
import { statusOf } from "../mapping/flags.js";
import { Router } from "../mapping/router.js";
import { type Entry, GEOMETRY, NO_VALUE } from "../store/entries.js";
import type { Series } from "../store/series.js";
import { type Context, type Filters, parseTime, select, storedSeries } from "./selection.js";

export interface HistoryFilters extends Filters {
  /** One timestamp, in place of `from` and `to`. */
  at?: string;
  /** Only values that have more than one version. */
  changed?: boolean;
}

export interface Version {
  malo: string;
  obis: string;
  timestamp: string;
  /** Null if a replay withdrew the value. */
  value: string | null;
  status: Status | null;
  received_at: string;
  input: string;
  feed: string | null;
  topic: string | null;
  sender: string | null;
  sequence: number;
  /** When a replay put this version in place, if one did. */
  replayed_at: string | null;
}

/** Every version of the selected values: by series, then time, then oldest first. */
export function history(context: Context, filters: HistoryFilters): Iterable<Version> {
  const selection = select(context, filters);
  if (filters.at !== undefined) {
    if (filters.from !== undefined || filters.to !== undefined)
      throw new UsageError("at names one timestamp, so it does not go with from or to");
    const from = parseTime(context, "at", filters.at);
    selection.span = { from, to: from + 1 };
  }
  const router = new Router(context.config.feeds);
  return (function* () {
    for (const series of storedSeries(context, selection)) {
      for (const { time, versions } of versionsOf(context, series, selection.span, filters.changed === true)) {
        for (const entry of versions) yield describe(context, router, series, time, entry);
      }
    }
  })();
}

export function* versionsOf(
  { store }: Context,
  series: Series,
  span: Span,
  onlyChanged: boolean,
): Generator<{ time: number; versions: Entry[] }> {
  const starts = onlyChanged
    ? store.blocks.revised(series, span)
    : store.blocks.slots(series, span).map(({ start }) => start);
  for (const start of starts) {
    const block = store.blocks.open(series.id, start);
    const bySlot = groupBy([...store.blocks.superseded(block, 0), ...block.entries], ({ slot }) => slot);
    for (const [slot, versions] of [...bySlot].sort(([a], [b]) => a - b)) {
      const time = start + slot * GEOMETRY[series.kind].step;
      if (time >= span.from && time < span.to && (versions.length > 1 || !onlyChanged)) yield { time, versions };
    }
  }
}

function describe(
  { store }: Context,
  router: Router,
  { malo, obis, kind }: Series,
  time: number,
  entry: Entry,
): Version {
  const message = store.journal.message(entry.sequence);
  const route = router.route(message);
  const byReplay = entry.changed !== entry.sequence || entry.value === NO_VALUE;
  return {
    malo,
    obis,
    timestamp: formatInstant(time),
    value: entry.value === NO_VALUE ? null : entry.value,
    status: kind === "messwert" ? statusOf(entry.flags) : null,
    received_at: formatMillis(message.receivedAt),
    input: message.input,
    feed: typeof route === "object" ? route.feed.name : message.feed || null,
    topic: message.topic || null,
    sender: message.sender || null,
    sequence: entry.sequence,
    replayed_at: byReplay ? formatMillis(store.journal.message(entry.changed).receivedAt) : null,
  };
}
