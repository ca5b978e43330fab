import { getOrAdd, groupBy } from "../common/collections.js";
import { FORMATS, type FormatName } from "../formats/index.js";
import { isEntered } from "../formats/message.js";
import { TopicPattern } from "../formats/topic-pattern.js";
import { NOT_TELEMETRY, Router } from "../mapping/router.js";
import { type FeedMapping, type FeedSettings, feedKey } from "../mapping/types.js";
import type { Channel } from "../store/channels.js";
import type { Store } from "../store/store.js";

/** Messages of the journal that a mapping may read. */
export interface Place {
  channel: Channel;
  buckets: number[];
  /** Equal for two feeds that read these messages alike. */
  readAs: string;
  /** The feed reads them as they were read when they came, so what the index says of their stamps holds. */
  isAsIndexed: boolean;
}

/** The channels that one feed takes. */
interface FeedPlaces {
  /** Where topic or token names the device. */
  byDevice: Map<string, Place[]>;
  /** Where payloads name devices, and the index knows them. */
  byChannel: Map<number, Place>;
  /** Where any device may be, as the messages were read in another way when they came. */
  unindexed: Place[];
}

/** Asks the journal's index where a mapping's messages are. */
export class Locator {
  /** It knows the sources of the messages up to this one. */
  readonly head: number;
  readonly indexSize: number;
  private readonly channels: Channel[];
  private readonly feeds = new Map<string, FeedPlaces>();
  private readonly entered: Map<string, Channel[]>;
  /** Its messages name MaLos as others name devices. */
  private readonly salvaged: Channel | undefined;
  private deviceBuckets: Map<number, number[]> | undefined;

  constructor(private readonly store: Store) {
    this.head = store.journal.head();
    this.indexSize = store.channels.size();
    this.channels = store.channels.list();
    this.salvaged = this.channels.find(({ input }) => input === "salvaged");
    this.entered = groupBy(
      this.channels.filter(({ input, sender }) => isEntered(input) && sender !== ""),
      ({ sender }) => sender,
    );
  }

  /** The MaLos for which values were entered; with a number, by that import. */
  enteredMalos(byImport?: number): string[] {
    const isWanted = ({ topic }: Channel): boolean => byImport === undefined || topic === String(byImport);
    return [...this.entered].filter(([, channels]) => channels.some(isWanted)).map(([malo]) => malo);
  }

  /** Where the values are that were entered or salvaged for some MaLos, and count. */
  enteredBuckets(malos: Iterable<string>): number[] {
    const { imports, channels } = this.store;
    return [...malos].flatMap((malo) => [
      ...(this.entered.get(malo) ?? []).filter((channel) => !imports.isInert(channel)).map(({ id }) => id),
      ...(this.salvaged ? channels.placesOf(malo) : []).map(({ bucket }) => bucket),
    ]);
  }

  placesOf({ feed, mapping }: FeedMapping): Place[] {
    const { byDevice, byChannel, unindexed } = this.placesOfFeed(feed);
    const named = byChannel.size === 0 ? [] : this.store.channels.placesOf(mapping.device);
    const inPayloads = named.flatMap(({ channel, bucket }) => {
      const place = byChannel.get(channel);
      return place ? { ...place, buckets: [bucket] } : [];
    });
    return [...(byDevice.get(mapping.device) ?? []), ...inPayloads, ...unindexed];
  }

  /** Sorted. */
  bucketsOf(mappings: FeedMapping[], more: Iterable<number> = []): number[] {
    const buckets = new Set(more);
    const seen = new Set<Place>();
    for (const mapping of mappings)
      for (const place of this.placesOf(mapping)) {
        if (seen.has(place)) continue;
        seen.add(place);
        for (const bucket of place.buckets) buckets.add(bucket);
      }
    return [...buckets].sort((a, b) => a - b);
  }

  /** The buckets whose messages two lists of feeds would not give to the same feed, or not read alike. */
  bucketsReadDifferently(one: FeedSettings[], other: FeedSettings[]): number[] {
    const readers = [one, other].map((feeds) => feeds.map((feed) => new Router(feed)));
    return this.channels.flatMap((channel) => {
      const [first, second] = readers.map((routers) => {
        const router = routers.find((candidate) => candidate.match(channel));
        return JSON.stringify([router?.feed.name, router?.match(channel)]);
      });
      return first === second ? [] : this.allBucketsOf(channel);
    });
  }

  allBuckets(): number[] {
    return this.channels.flatMap((channel) => this.allBucketsOf(channel));
  }

  private placesOfFeed(feed: FeedSettings): FeedPlaces {
    return getOrAdd(this.feeds, feedKey(feed), () => {
      const router = new Router(feed);
      const places: FeedPlaces = { byDevice: new Map(), byChannel: new Map(), unindexed: [] };
      for (const channel of this.channels) this.sort(channel, router, places);
      return places;
    });
  }

  private sort(channel: Channel, router: Router, { byDevice, byChannel, unindexed }: FeedPlaces): void {
    const match = router.match(channel);
    const place = (readAs: string, isAsIndexed: boolean): Place => ({
      channel,
      buckets: this.allBucketsOf(channel),
      readAs,
      isAsIndexed,
    });
    // The index has a + in place of a time. A feed that takes that level for something else could find any device there.
    const lacksLevel = channel.input === "broker" && channel.topic.split("/").includes("+");
    if (lacksLevel && !(typeof match === "object" && match.context.ts === "+" && match.format.meterIn !== "topic")) {
      if (router.pattern?.overlaps(new TopicPattern(channel.topic))) unindexed.push(place(feedKey(router.feed), false));
      return;
    }
    if (!match || match === NOT_TELEMETRY) return;
    const { format, context } = match;
    const readAs = `${format.name} ${context.ts ?? ""}`;
    const isAsIndexed = format.name === channel.format && (context.ts !== undefined) === lacksLevel;
    if (format.meterIn !== "payload")
      getOrAdd(byDevice, context.device as string, (): Place[] => []).push(place(readAs, isAsIndexed));
    else if (format.name === channel.format) byChannel.set(channel.id, { channel, buckets: [], readAs, isAsIndexed });
    else unindexed.push(place(readAs, false));
  }

  private allBucketsOf({ id, format }: Channel): number[] {
    if (FORMATS[format as FormatName]?.meterIn !== "payload") return [id];
    this.deviceBuckets ??= this.store.channels.deviceBuckets();
    return [id, ...(this.deviceBuckets.get(id) ?? [])];
  }
}
