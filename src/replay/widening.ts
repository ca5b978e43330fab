import { setImmediate as nextTurn } from "node:timers/promises";
import { type Seconds, type Span, toSeconds } from "../common/time.js";
import { type Arrival, isPart, NO_VALUE } from "../mapping/entry.js";
import { LINE_FLAGS, ROLE } from "../mapping/flags.js";
import { Interpreter } from "../mapping/interpreter.js";
import { flagsOf, MappingTable, type ResolvedMapping } from "../mapping/mapping-table.js";
import { type FeedMapping, feedKey, seriesKey } from "../mapping/types.js";
import { Exact, toCanonical } from "../mapping/values.js";
import { latestArrivals } from "../store/clock-gaps.js";
import { messageAt } from "../store/journal.js";
import type { Store } from "../store/store.js";
import type { Counts } from "./compare.js";
import { type Edit, sourceName } from "./edits.js";
import type { Locator } from "./locator.js";

/** The groups of edits under which every journalled reading that counts today would still count, in just the same way. */
export async function findWidening(store: Store, locator: Locator, groups: Edit[][]): Promise<Edit[][]> {
  const doubtful = new Map<string, Edit[]>();
  for (const group of groups)
    if (group.some(({ before, after }) => !before.mappings.every((old) => after.some((next) => covers(next, old)))))
      for (const { malo } of group) doubtful.set(malo, group);
  const edits = [...new Set(doubtful.values())].flat();
  const [before, after] = [
    new ReadingLog(
      store,
      edits.map(({ malo, before }) => [malo, before.mappings]),
    ),
    new ReadingLog(
      store,
      edits.map(({ malo, after }) => [malo, after]),
    ),
  ];
  const altering = new Set<Edit[]>();
  let buckets: number[] = [];
  for (let position = 0, open = -1; position < store.journal.head() && doubtful.size > 0; await nextTurn()) {
    if (open < 0 || doubtful.size < open / 2) {
      open = doubtful.size;
      buckets = locator.bucketsOf(edits.flatMap((edit) => (doubtful.has(edit.malo) ? edit.before.mappings : [])));
    }
    const { found, upTo } = store.journal.read(position, { buckets, stampedFrom: 0 });
    position = upTo;
    for (const located of found) {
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
export function altersVerdicts({ before, after }: Edit, { changed, withdrawn }: Counts): boolean {
  const rulesOf = (mappings: FeedMapping[]): Set<string> =>
    new Set(
      mappings.map(({ feed, mapping }) => {
        const { interval, plausibility, maxKw, profiltyp, derivedFrom } = mapping;
        const derived = derivedFrom && [mapping.toleranceSeconds, flagsOf(mapping), mapping.valid];
        return JSON.stringify([seriesKey(mapping), feed.timezone, interval, plausibility, maxKw, profiltyp, derived]);
      }),
    );
  const kept = rulesOf(after);
  return before.verified && changed + withdrawn > 0 && [...rulesOf(before.mappings)].some((rule) => !kept.has(rule));
}

/** Tells what counts of a message under some mappings. */
class ReadingLog {
  private readonly interpreter: Interpreter;
  private readonly latestArrival: ReturnType<typeof latestArrivals>;
  private readings = new Map<string, string>();

  constructor(store: Store, mappings: [string, FeedMapping[]][]) {
    const ignore = (): void => {};
    const outcomes = { entry: this.add.bind(this), reject: ignore, unmapped: ignore };
    this.interpreter = new Interpreter(new MappingTable([], mappings), outcomes);
    this.latestArrival = latestArrivals(store.meta.get("clock_review"));
  }

  /** Each reading as a text that is equal for two that count alike, with its MaLo. */
  read(located: Parameters<typeof messageAt>[0]): Map<string, string> {
    const message = messageAt(located);
    this.readings = new Map();
    this.interpreter.interpret(
      message,
      located.sequence,
      toSeconds(this.latestArrival(located.sequence, message.receivedAt)),
    );
    return this.readings;
  }

  private add({ mapping }: ResolvedMapping, entry: Arrival, stamp: Seconds): void {
    if (entry.value === NO_VALUE || ROLE.of(entry.flags) === "edge") return;
    const value = isPart(entry) ? toCanonical(new Exact(entry.value)) : entry.value;
    const reading = `${seriesKey(mapping)} ${stamp} ${mapping.stamped === "end"} ${entry.flags & LINE_FLAGS} ${value}`;
    this.readings.set(reading, mapping.malo);
  }
}
