import { clip } from "../common/text.js";
import { formatMillis } from "../common/time.js";
import type { Message } from "../formats/message.js";
import { REJECT_CODES, type RejectCode } from "../formats/reading.js";
import type { RejectFilter } from "../store/rejects.js";
import type { Context } from "./context.js";
import { parseChoice, parseCount, select } from "./selection.js";

export interface RejectFilters {
  from?: string;
  to?: string;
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
  const { store } = context;
  const found = store.rejects.list(filterOf(context, filters), parseCount("limit", filters.limit, 1, 100_000));
  return (function* () {
    let source: { sequence: number; message: Message } | undefined;
    for (const { sequence, received, feed, code, message } of found) {
      if (source?.sequence !== sequence) source = { sequence, message: store.journal.message(sequence) };
      const { topic, payload } = source.message;
      yield {
        received_at: formatMillis(received),
        feed: feed || null,
        topic,
        code,
        message,
        payload: clip(payload, PAYLOAD_SHOWN),
        sequence,
      };
    }
  })();
}

/** By cause, most frequent first. */
export function rejectSummary(context: Context, filters: RejectFilters): RejectSummaryRow[] {
  return context.store.rejects
    .totals(filterOf(context, filters))
    .map(({ feed, code, count, lastReceived, lastMessage }) => {
      return {
        feed: feed || null,
        code,
        count,
        last_received_at: formatMillis(lastReceived),
        last_message: lastMessage,
      };
    });
}

function filterOf(context: Context, { from, to, code, feed }: RejectFilters): RejectFilter {
  return { span: select(context, { from, to }).span, code: parseChoice("code", code, REJECT_CODES), feed };
}
