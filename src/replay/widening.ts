import { setImmediate as nextTurn } from "node:timers/promises";
import { type Seconds, type Span, toSeconds } from "../common/time.js";
import { type Arrival, isPart, NO_VALUE } from "../mapping/entry.js";
import { EXPORTED, LINE_FLAGS, ROLE, STAMPED_AT_END } from "../mapping/flags.js";
import { Interpreter } from "../mapping/interpreter.js";
import { type EntryMapping, flagsOf, MappingTable } from "../mapping/mapping-table.js";
import { type FeedMapping, feedKey, seriesKey } from "../mapping/types.js";
import { Exact, toCanonical } from "../mapping/values.js";
import { latestArrivals } from "../store/clock-gaps.js";
import { messageAt } from "../store/journal.js";
import { MessageReader } from "../store/records.js";
import type { Store } from "../store/store.js";
import { type Edit, sourceName } from "./edits.js";
import type { Locator } from "./locator.js";

/** The groups of edits under which every journalled reading that counts today would still count, in just the same way. */
export async function findWidening(
  store: Store,
  locator: Locator,
  groups: Edit[][],
  upToSequence: number,
): Promise<Edit[][]> {
  const doubtful = new Map<string, Edit[]>();
  const isPlain = ({ malo, before, after }: Edit): boolean => {
    // Entered values follow their MaLo's mappings, so a new series can move them, or take their place in the export.
    const isKnown = ({ mapping }: FeedMapping): boolean =>
      before.mappings.some((old) => seriesKey(old.mapping) === seriesKey(mapping));
    if (!after.every(isKnown) && locator.enteredBuckets([malo]).length > 0) return false;
    return before.mappings.every((old) => after.some((next) => covers(next, old)));
  };
  for (const group of groups) if (!group.every(isPlain)) for (const { malo } of group) doubtful.set(malo, group);
  const edits = [...new Set(doubtful.values())].flat();
  const unmapped = new Set(edits.filter(({ before }) => before.mappings.length === 0).map(({ malo }) => malo));
  const [before, after] = [
    new ReadingLog(
      store,
      edits.map(({ malo, before }) => [malo, before.mappings]),
      unmapped,
    ),
    new ReadingLog(
      store,
      edits.map(({ malo, after }) => [malo, after]),
      unmapped,
    ),
  ];
  const altering = new Set<Edit[]>();
  let buckets: number[] = [];
  for (let position = 0, open = -1; position < upToSequence && doubtful.size > 0; await nextTurn()) {
    if (open < 0 || doubtful.size < open / 2) {
      open = doubtful.size;
      const mappings = edits.flatMap((edit) => (doubtful.has(edit.malo) ? edit.before.mappings : []));
      buckets = locator.bucketsOf(mappings, locator.enteredBuckets(doubtful.keys()));
    }
    const { found, upTo } = store.journal.read(position, { buckets, stampedFrom: 0 });
    position = upTo;
    for (const located of found) {
      if (located.sequence > upToSequence) break;
      const counted = before.read(located);
      const kept = counted.size > 0 ? after.read(located) : counted;
      for (const [reading, malo] of counted) {
        const group = kept.has(reading) ? undefined : doubtful.get(malo);
        if (group) altering.add(group);
        for (const member of group ?? []) doubtful.delete(member.malo);
      }
    }
  }
  return groups.filter((group) => !altering.has(group));
}

/** Whether it is plain that one mapping reads all that another does, and alike. */
function covers(wider: FeedMapping, narrower: FeedMapping): boolean {
  const [a, b] = [wider.mapping, narrower.mapping];
  const essence = (one: FeedMapping): string => {
    const { mapping } = one;
    const reading = [mapping.unit, mapping.factor, mapping.stamped, flagsOf(mapping) & LINE_FLAGS];
    return [feedKey(one.feed), sourceName(one), seriesKey(mapping), ...reading].join();
  };
  const includes = (outer: Span, inner: Span): boolean => outer.from <= inner.from && outer.to >= inner.to;
  const isWider =
    includes(a.valid, b.valid) && includes(a.received, b.received) && a.toleranceSeconds >= b.toleranceSeconds;
  return isWider && essence(wider) === essence(narrower);
}

/**
 * An edit of how readings are judged, such as of `interval` or `max_kw`, leaves the readings alone. It alters if it
 * changes or takes away a row. The new rules always apply to a store that was converted from an earlier format.
 */
export function changesRules({ before, after }: Edit): boolean {
  const rulesOf = (mappings: FeedMapping[]): Set<string> =>
    new Set(
      mappings.map(({ feed, mapping }) => {
        const { interval, plausibility, maxKw, profiltyp, derivedFrom } = mapping;
        const derived = derivedFrom && [mapping.toleranceSeconds, flagsOf(mapping), mapping.valid];
        return JSON.stringify([seriesKey(mapping), feed.timezone, interval, plausibility, maxKw, profiltyp, derived]);
      }),
    );
  const kept = rulesOf(after);
  return before.verified && [...rulesOf(before.mappings)].some((rule) => !kept.has(rule));
}

/** Tells what counts of a message under some mappings. */
class ReadingLog {
  private readonly interpreter: Interpreter;
  private readonly latestArrival: ReturnType<typeof latestArrivals>;
  private readonly reader = new MessageReader();
  private readings = new Map<string, string>();

  /** The first mapping of an `unmapped` MaLo may give its entered values a code and a `profiltyp`. */
  constructor(
    store: Store,
    mappings: [string, FeedMapping[]][],
    private readonly unmapped: Set<string>,
  ) {
    const ignore = (): void => {};
    const outcomes = { entry: this.add.bind(this), reject: ignore, unmapped: ignore };
    this.interpreter = new Interpreter(new MappingTable([], mappings), outcomes);
    this.latestArrival = latestArrivals(store.meta.get("clock_review"));
  }

  /** Each reading as a text that is equal for two that count alike, with its MaLo. */
  read(located: Parameters<typeof messageAt>[0]): Map<string, string> {
    const message = messageAt(located, this.reader);
    this.readings = new Map();
    this.interpreter.interpret(
      message,
      located.sequence,
      toSeconds(this.latestArrival(located.sequence, message.receivedAt)),
    );
    return this.readings;
  }

  private add({ mapping }: EntryMapping, entry: Arrival, stamp: Seconds): void {
    if (entry.value === NO_VALUE || ROLE.of(entry.flags) === "edge") return;
    const value = isPart(entry) ? toCanonical(new Exact(entry.value)) : entry.value;
    const reading = this.unmapped.has(mapping.malo)
      ? `${stamp} ${entry.flags & EXPORTED}`
      : `${seriesKey(mapping)} ${stamp} ${entry.flags & STAMPED_AT_END} ${entry.flags & LINE_FLAGS} ${value}`;
    this.readings.set(reading, mapping.malo);
  }
}
