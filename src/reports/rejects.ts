import { textOf } from "../common/slice.js";
import { clip } from "../common/text.js";
import { formatMillis } from "../common/time.js";
import { REJECT_CODES, type RejectCode } from "../formats/reading.js";
import { Locator } from "../replay/locator.js";
import type { RejectFilter, StoredReject } from "../store/rejects.js";
import type { Context } from "./context.js";
import { locatePage, PAGE_SIZE, type Page } from "./paging.js";
import { RefusedReadings } from "./refused-readings.js";
import { type Filters, parseChoice, parseCount, select } from "./selection.js";

export interface RejectFilters extends Omit<Filters, "obis" | "kind"> {
  code?: string;
  feed?: string;
  /** Only this many of the newest. */
  limit?: string;
}

export interface RejectRow {
  received_at: string;
  feed: string | null;
  topic: string;
  code: RejectCode;
  message: string;
  payload: string;
  sequence: number;
  /** Null if it is not known whose reading it was. */
  malo: string | null;
  /** The refused reading, or the text around a fault in the JSON. */
  excerpt: string | null;
}

export interface RejectSummaryRow {
  feed: string | null;
  code: RejectCode;
  count: number;
  last_received_at: string;
  last_message: string;
}

/** One large message can have thousands of rejects, and each would repeat it. */
const PAYLOAD_SHOWN = 4096;

/** Oldest first. */
export function rejects(context: Context, filters: RejectFilters): Iterable<RejectRow> {
  const limit = parseCount("limit", filters.limit, 1, 100_000);
  return described(context, context.store.rejects.list(filterOf(context, filters), limit));
}

function* described({ store, config }: Context, found: Iterable<StoredReject>): Generator<RejectRow> {
  const readings = new RefusedReadings(config.feeds);
  for (const reject of found) {
    const { sequence, received, feed, code, message, malo } = reject;
    const source = store.journal.message(sequence);
    yield {
      received_at: formatMillis(received),
      feed: feed || null,
      topic: source.topic,
      code,
      message,
      payload: clip(textOf(source.payload), PAYLOAD_SHOWN),
      sequence,
      malo: malo || null,
      excerpt: readings.find(reject, source),
    };
  }
}

/** Its rows are newest first. */
export interface RejectsPage extends Page<RejectRow> {
  /** Of all causes and feeds, within the other filters. */
  summary: RejectSummaryRow[];
  timezone: string;
}

export function rejectsPage(context: Context, filters: RejectFilters & { page?: string }): RejectsPage {
  const filter = filterOf(context, filters);
  const summary = rejectSummary(context, { ...filters, code: undefined, feed: undefined });
  const total = summary
    .filter(({ code, feed }) => (filter.code ?? code) === code && (filter.feed ?? feed) === feed)
    .reduce((sum, { count }) => sum + count, 0);
  const { offset, ...place } = locatePage(total, filters.page);
  const rows = [...described(context, context.store.rejects.list(filter, PAGE_SIZE, offset))].reverse();
  return { ...place, rows, summary, timezone: context.config.timezone };
}

/** By cause, most frequent first. */
export function rejectSummary(context: Context, filters: RejectFilters): RejectSummaryRow[] {
  return context.store.rejects
    .totals(filterOf(context, filters))
    .map(({ feed, code, count, lastReceived, lastMessage }) => ({
      feed: feed || null,
      code,
      count,
      last_received_at: formatMillis(lastReceived),
      last_message: lastMessage,
    }));
}

function filterOf(context: Context, filters: RejectFilters): RejectFilter {
  const { span, malos } = select(context, filters);
  const of = malos && { malos, buckets: bucketsOf(context, new Set(malos)) };
  return { span, code: parseChoice("code", filters.code, REJECT_CODES), feed: filters.feed, of };
}

/** An unreadable message names no MaLo, but it came by a topic or token that does. */
function bucketsOf({ store, config }: Context, malos: Set<string>): number[] {
  const mappings = config.feeds.flatMap((feed) =>
    feed.mappings.filter(({ malo }) => malos.has(malo)).map((mapping) => ({ feed, mapping })),
  );
  return new Locator(store).bucketsOf(mappings);
}
