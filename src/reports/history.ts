import type { Status } from "../canonical/types.js";
import { getOrAdd, groupBy } from "../common/collections.js";
import { UsageError } from "../common/errors.js";
import { textOf } from "../common/slice.js";
import { disjoint, formatInstant, formatMillis, type Span, sharedSpan } from "../common/time.js";
import { isEntered } from "../formats/message.js";
import type { Entered } from "../mapping/entered.js";
import {
  compareEntries,
  type Entry,
  isCoarse,
  isRepair,
  isRow,
  isSameValue,
  layerOf,
  NO_VALUE,
} from "../mapping/entry.js";
import { INTERVAL, ROLE, STATUS } from "../mapping/flags.js";
import { Router } from "../mapping/router.js";
import { amountOf } from "../rows/amounts.js";
import type { Series } from "../store/series.js";
import { refuseStale, refuseUnknown } from "./caveats.js";
import type { Context } from "./context.js";
import { causeOf, type HeldCause } from "./held.js";
import { type Filters, parseTime, select, storedSeries } from "./selection.js";

export interface HistoryFilters extends Filters {
  /** One timestamp, in place of `from` and `to`. */
  at?: string;
  /** Only values that have more than one version. */
  changed?: boolean;
}

/** What a version keeps of its message. */
interface MessageFields {
  received_at: string;
  input: string;
  feed: string | null;
  topic: string | null;
  sender: string | null;
  /** The number of the import that it came from. */
  import: number | null;
  /** The reason for a `set` or `withdraw`, or an import's note. */
  reason: string | null;
}

export interface Version extends MessageFields {
  malo: string;
  obis: string;
  timestamp: string;
  /** Null if the value was withdrawn. */
  value: string | null;
  status: Status | null;
  sequence: number;
  /** When a replay put this version in place, if one did. */
  replayed_at: string | null;
  /** How long the value lasts; null for a register reading, and where it is not known. */
  interval: string | null;
  /** Set if the value is not as it was sent, but a `sum` of parts or `derived` from a register. */
  computed: "sum" | "derived" | null;
  held: HeldCause | null;
}

const REMEMBERED_MESSAGES = 10_000;

/** Every version of the selected values: by series, then time, then oldest first. */
export function history(context: Context, filters: HistoryFilters): Iterable<Version> {
  const selection = select(context, filters);
  if (filters.at !== undefined) {
    if (filters.from !== undefined || filters.to !== undefined)
      throw new UsageError("at names one timestamp, so it does not go with from or to");
    const from = parseTime(context, "at", filters.at);
    selection.span = { from, to: from + 1 };
  }
  refuseUnknown(context, selection);
  refuseStale(context, selection);
  const messageOf = messageReader(context);
  return (function* () {
    for (const series of storedSeries(context, selection))
      for (const versions of versionsOf(context, series, selection.span, filters.changed === true))
        for (const entry of versions) yield describe(context, series, entry, messageOf);
  })();
}

/** The versions of each value in a span, oldest first. A new verdict on a value makes no new version of it. */
export function* versionsOf(
  { store }: Context,
  series: Series,
  span: Span,
  onlyCorrected: boolean,
): Generator<Entry[]> {
  const revised = store.revisions.spans(series, span);
  for (const block of disjoint(onlyCorrected ? revised : [...revised, ...store.blocks.spans(series, span)])) {
    const part = sharedSpan(block, span);
    const stored = [...store.blocks.entries(series, part)];
    const all = [...store.revisions.within(series, part).flatMap(({ entries }) => entries), ...stored];
    const shown = all
      .filter(({ flags }) => ROLE.of(flags) !== "stamp" && ROLE.of(flags) !== "edge")
      .sort(compareEntries);
    const repaired = new Set(shown.filter(isRepair).map(({ time }) => time));
    const placeOf = (entry: Entry): string =>
      repaired.has(entry.time) && (ROLE.of(entry.flags) !== "reading" || layerOf(entry) === 0)
        ? `${entry.time}`
        : `${entry.time} ${layerOf(entry)}`;
    const current = new Set(stored);
    // A repair that stands is the newest version, even if the value beneath it has had a new quality since.
    const ageOf = (entry: Entry): number =>
      current.has(entry) && isRow(entry) ? Number.MAX_SAFE_INTEGER : sequenceOf(entry);
    for (const same of groupBy(shown, placeOf).values()) {
      if (same.some(isRepair)) same.sort((a, b) => ageOf(a) - ageOf(b));
      const versions = same.filter((entry, i) => {
        const next = same[i + 1];
        return !next || !isSameValue(entry, next);
      });
      if (versions.length > 1 || !onlyCorrected) yield versions;
    }
  }
}

/** The message that a version came by. A withdrawal has none but the one that made the change. */
function sequenceOf({ value, sequence, changeSequence }: Entry): number {
  return value === NO_VALUE ? changeSequence : sequence;
}

/** Remembers what it has read, as one large message can hold a year of values. */
function messageReader({ store, config }: Context): (sequence: number) => MessageFields {
  const routers = config.feeds.map((feed) => new Router(feed));
  const notes = new Map(store.imports.list().map(({ id, details }) => [id, details.note]));
  const known = new Map<number, MessageFields>();
  return (sequence) => {
    if (known.size > REMEMBERED_MESSAGES) known.clear();
    return getOrAdd(known, sequence, () => {
      const message = store.journal.message(sequence);
      const { input } = message;
      const received = { received_at: formatMillis(message.receivedAt), input };
      if (isEntered(input)) {
        const id = input === "import" ? Number(message.topic) : null;
        const reason = id === null ? (JSON.parse(textOf(message.payload)) as Entered).reason : notes.get(id);
        return { ...received, feed: null, topic: null, sender: null, import: id, reason: reason ?? null };
      }
      return {
        ...received,
        feed: routers.find((router) => router.match(message))?.feed.name ?? (message.feed || null),
        topic: message.topic || null,
        sender: message.sender || null,
        import: null,
        reason: null,
      };
    });
  };
}

function describe(
  { calendar }: Context,
  { malo, obis, kind }: Series,
  entry: Entry,
  messageOf: (sequence: number) => MessageFields,
): Version {
  const isWithdrawal = entry.value === NO_VALUE;
  const sequence = sequenceOf(entry);
  const [message, change] = [messageOf(sequence), messageOf(entry.changeSequence)];
  const hasOwnLength = kind === "messwert" && (isCoarse(entry) || layerOf(entry) !== 0);
  const amount = hasOwnLength && !isWithdrawal ? amountOf(entry, calendar.dayOf(entry.time)) : undefined;
  const [role, held] = [ROLE.of(entry.flags), causeOf(entry)];
  const isKnown = kind === "messwert" && !held?.startsWith("interval_");
  return {
    malo,
    obis,
    timestamp: formatInstant(amount?.from ?? entry.time),
    value: isWithdrawal ? null : (amount?.kwh ?? entry.value),
    status: kind === "messwert" ? STATUS.of(entry.flags) : null,
    ...message,
    sequence,
    replayed_at: change.input === "replay" && message.input !== "import" ? change.received_at : null,
    interval: hasOwnLength ? INTERVAL.of(entry.flags) : isKnown ? "15m" : null,
    computed: role === "sum" || role === "derived" ? role : null,
    held,
  };
}
