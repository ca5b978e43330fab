import { firstIndex, groupBy } from "../common/collections.js";
import { ALL_TIME, contains, type Millis } from "../common/time.js";
import { nearestMapping, toRuns } from "../mapping/entered.js";
import { type Entry, isRepair } from "../mapping/entry.js";
import { IMPORTED, isExported, ROLE, TRUSTED, VERDICT } from "../mapping/flags.js";
import { readingOf, type Salvaged } from "../mapping/salvaged.js";
import type { FeedMapping, SeriesName } from "../mapping/types.js";
import type { Located, SegmentHead } from "../store/located.js";
import { recordOf } from "../store/records.js";
import { Sorter } from "../store/sorter.js";
import type { Store } from "../store/store.js";

/** Finds the values of lost messages in a store's blocks, and makes messages of them again. */
export class Salvage {
  /** The damaged segments in order, and for each of their places whether its message is there. */
  private readonly segments: { first: number; isThere: Uint8Array }[] = [];
  private readonly parts = new Sorter();

  constructor(private readonly store: Store) {}

  /** Returns how many of the segment's messages are missing. */
  noteMissing({ first, count }: SegmentHead, found: Located[]): number {
    const isThere = new Uint8Array(count);
    for (const { sequence } of found) isThere[sequence - first] = 1;
    this.segments.push({ first, isThere });
    return count - found.length;
  }

  /** Reads every block, and adds to `malos`. Returns the number of lost messages that have values there. */
  collect(malos: Set<string>): number {
    const { series, blocks, mappings, meta } = this.store;
    for (const one of series.list()) {
      const siblings = mappings.get(one.malo).mappings;
      const timezone = siblings[0]?.feed.timezone ?? meta.get("entered_timezone") ?? "UTC";
      for (const { entries } of blocks.within(one, ALL_TIME)) {
        const lost = entries.filter((entry) => this.isMissing(entry.sequence) && !isComputed(entry));
        for (const same of groupBy(
          lost,
          (entry) => `${entry.sequence} ${JSON.stringify(headOf(one, entry, siblings))}`,
        ).values()) {
          const [first] = same as [Entry];
          const head = headOf(one, first, siblings);
          const flags = same.map((entry) => entry.flags & ~VERDICT.mask & ~(head.canonical ? 0 : TRUSTED));
          const runs = toRuns(
            same.map(({ time }) => time),
            flags,
            same.map(({ value }) => value),
          );
          this.parts.add(first.sequence, JSON.stringify({ ...head, timezone, runs } satisfies Salvaged));
          malos.add(one.malo);
        }
      }
    }
    return this.parts.countKeys();
  }

  /** In order. Their buckets are yet to be given. */
  messagesIn({ first, count }: SegmentHead, receivedAt: Millis): Located[] {
    return this.parts.joined(first, first + count).map(([sequence, parts]) => {
      const records = recordOf("salvaged", receivedAt, `[${parts}]`);
      return { sequence, bucket: 0, records, offset: 0 };
    });
  }

  close(): void {
    this.parts.close();
  }

  private isMissing(sequence: number): boolean {
    const segment = this.segments[firstIndex(this.segments, ({ first }) => first > sequence) - 1];
    return segment?.isThere[sequence - segment.first] === 0;
  }
}

function isComputed({ flags }: Entry): boolean {
  return ROLE.of(flags) === "sum" || ROLE.of(flags) === "derived";
}

function headOf(
  { malo, kind, obis }: SeriesName,
  entry: Entry,
  siblings: FeedMapping[],
): Omit<Salvaged, "runs" | "timezone"> {
  const own = siblings.map(({ mapping }) => mapping).filter((one) => one.kind === kind && one.obis === obis);
  const mapping = entry.flags & IMPORTED || isRepair(entry) ? undefined : nearestMapping(own, entry.time);
  const bound = ROLE.of(entry.flags) !== "edge" && own.some(({ valid }) => contains(valid, entry.time));
  const exported = isExported(entry.flags);
  return { malo, kind, obis, exported, bound, canonical: !mapping, readAs: mapping && readingOf(mapping) };
}
