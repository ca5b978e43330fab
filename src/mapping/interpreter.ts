import { messageOf } from "../common/errors.js";
import { Json } from "../common/json.js";
import { lengthOf, textOf, withoutByteOrderMark } from "../common/slice.js";
import { clip, quote } from "../common/text.js";
import { type Seconds, toSeconds } from "../common/time.js";
import type { Format } from "../formats/format.js";
import { isEntered, type Message } from "../formats/message.js";
import type { Reading, ReadingSink, Reject } from "../formats/reading.js";
import { readEntered } from "./entered.js";
import type { Arrival } from "./entry.js";
import type { EntryMapping, FeedTable, MappingTable, ResolvedMapping } from "./mapping-table.js";
import { type Delivery, Normaliser } from "./normaliser.js";
import { type Address, type Match, NOT_TELEMETRY, sourceOf } from "./router.js";
import { readSalvaged } from "./salvaged.js";
import { readStamp } from "./stamps.js";
import type { UnmappedSource } from "./types.js";

/** What is known of a reading that no mapping covers. */
export interface UnmappedReading {
  reading: Reading;
  hasGoodStamp: boolean;
  /** Its source has a mapping for other times. */
  isMapped: boolean;
}

/** All that a message can turn into. These methods must not throw, so they may only take notes. */
export interface Outcomes {
  /** The object is used again for the next entry. */
  entry(by: EntryMapping, entry: Arrival, stamp: Seconds): void;
  /** `malo` and `stamp` are given if they are known. */
  reject(feed: string, reject: Reject, malo?: string, stamp?: Seconds): void;
  unmapped(source: UnmappedSource, details?: UnmappedReading): void;
}

/** A way that messages come by, and the feeds that take them. It is worked out once, for all that come that way. */
export interface Path extends Address {
  /** The format of the first feed; empty if none reads values from it. */
  format: string;
  /** With `+` for a level that holds the time, which would make every topic a new one. */
  generalTopic: string;
  /** For the journal's index to fill in. */
  channel: number;
  readers: Reader[];
}

interface Reader {
  table: FeedTable;
  match: Match | typeof NOT_TELEMETRY;
}

/** What the journal's index keeps of a message. It is valid until the next one is read. */
export interface Contents {
  path: Path;
  /** The devices that its payload names. */
  devices: string[];
  latestStamp: Seconds;
}

/** One payload can hold many sources, so the message of a reject starts with the one that it concerns. */
export function namedSource({ meterIn }: Format, { device, key }: Reading): string {
  return meterIn === "topic" ? "" : `device ${quote(device)}, key ${quote(key)}: `;
}

/** Besides two for each mapping. A flood of unknown topics must not fill the memory. */
const REMEMBERED_PATHS = 20_000;

/** Decodes a message, and finds each reading's mappings. Intake and replay both come through here, so they agree. */
export class Interpreter implements ReadingSink, Delivery {
  message!: Message;
  sequence = 0;
  now: Seconds = 0;
  format!: Format;
  private readonly normaliser: Normaliser;
  private readonly json = new Json();
  private readonly contents = { path: undefined as unknown as Path, devices: [] as string[], latestStamp: 0 };
  private reader!: Reader;
  /** The first feed that takes a message tells its contents. If configured, it lists what is unreadable or unmapped. */
  private isFirstFeed = true;
  /** The last path that had each hash. */
  private readonly paths = new Map<number, Path>();
  private remembered = 0;
  private version = -1;

  constructor(
    private readonly mappings: MappingTable,
    private readonly outcomes: Outcomes,
  ) {
    this.normaliser = new Normaliser(mappings.converters, outcomes);
  }

  forget(): void {
    this.paths.clear();
    this.remembered = 0;
  }

  /** `now` is the latest that the message can truly have arrived. */
  interpret(message: Message, sequence: number, now: Seconds): Contents {
    const { contents } = this;
    contents.path = this.pathOf(message);
    const { readers } = contents.path;
    if (contents.devices.length > 0) contents.devices = [];
    contents.latestStamp = 0;
    if (isEntered(message.input)) {
      if (message.sender === "") return contents;
      contents.latestStamp = readEntered(
        message.sender,
        JSON.parse(textOf(message.payload)),
        sequence,
        this.mappings.of(message.sender),
        this.outcomes,
      );
      return contents;
    }
    if (message.input === "salvaged")
      return Object.assign(contents, readSalvaged(message, sequence, this.mappings, this.outcomes));
    this.message = message;
    this.sequence = sequence;
    this.now = now;
    if (message.truncated) {
      const cause = "the payload is over max_payload_bytes; only its start was kept";
      this.outcomes.reject(readers[0]?.table.feed.name ?? message.feed, { code: "too_large", message: cause });
    } else if (lengthOf(message.payload) > 0) {
      if (!readers[0]?.table.isConfigured)
        this.outcomes.unmapped({ feed: message.feed, topic: message.topic, device: "", key: "" });
      for (const reader of readers)
        if (reader.match !== NOT_TELEMETRY) this.decode(reader, reader.match, reader === readers[0]);
    }
    return contents;
  }

  unreadable(device: string | undefined, reject: Reject): void {
    const { table } = this.reader;
    if (!this.isFirstFeed) return;
    if (device !== undefined) this.noteDevice(device);
    if (!table.isConfigured) return;
    if (device === undefined || table.hasDevice(device)) this.outcomes.reject(table.feed.name, reject);
    else this.outcomes.unmapped(sourceOf(table.feed, device, ""));
  }

  reading(reading: Reading): void {
    const { reader, message, contents } = this;
    const { device, key } = reading;
    const stamp = readStamp(reading.ts);
    const first = reader.table.byKey.get(key)?.get(device);
    let isCovered = false;
    for (let by = first; by; by = by.next) {
      const result = this.normaliser.normalise(by, reading, stamp, this);
      // Without a good time, every mapping of the source refuses the reading. Once is enough.
      if (typeof result === "object" && !isCovered) this.refuse(by, reading, result, stamp);
      isCovered ||= result !== false;
    }
    if (!this.isFirstFeed) return;
    this.noteDevice(device);
    const time = typeof stamp === "number" ? stamp : reading.ts === undefined ? toSeconds(message.receivedAt) : 0;
    if (time > contents.latestStamp) contents.latestStamp = time;
    if (isCovered || !reader.table.isConfigured) return;
    const details = { reading, hasGoodStamp: typeof stamp === "number", isMapped: first !== undefined };
    this.outcomes.unmapped(sourceOf(reader.table.feed, device, key), details);
  }

  private pathOf({ input, feed, sender, topic, pathHash }: Message): Path {
    if (this.version !== this.mappings.version || this.remembered > REMEMBERED_PATHS + 2 * this.mappings.size)
      this.forget();
    this.version = this.mappings.version;
    const known = this.paths.get(pathHash);
    if (known?.input === input && known.feed === feed && known.sender === sender && known.topic === topic) return known;
    const path: Path = { input, feed, sender, topic, format: "", generalTopic: topic, channel: 0, readers: [] };
    for (const table of this.mappings.feeds) {
      const match = table.match(path);
      if (match) path.readers = path.readers.concat({ table, match });
    }
    const [first] = path.readers;
    if (first && first.match !== NOT_TELEMETRY) {
      path.format = first.match.format.name;
      if (first.match.context.ts !== undefined) path.generalTopic = first.table.pattern?.withoutTime(topic) ?? topic;
    }
    if (path.generalTopic === topic) this.paths.set(pathHash, path);
    // A long topic takes the memory of many short ones.
    this.remembered += 1 + (topic.length >> 7);
    return path;
  }

  private decode(reader: Reader, { format, context }: Match, isFirstFeed: boolean): void {
    const { table } = reader;
    this.reader = reader;
    this.format = format;
    this.isFirstFeed = isFirstFeed;
    try {
      const fault = this.json.parse(withoutByteOrderMark(this.message.payload));
      if (fault) {
        const code = fault.overLimit ? "too_large" : "not_json";
        this.unreadable(context.device, { code, message: `the payload is not readable JSON: ${fault.message}` });
      } else format.decode(this.json, context, this);
    } catch (error) {
      // Were it to fail the commit, this one message would stop all intake for ever.
      const remedy = "this is a fault in messwertd; once it is mended, messwertd replay --all --apply reads it again";
      const message = `the ${format.name} decoder failed (${clip(messageOf(error), 200)}); ${remedy}`;
      this.outcomes.reject(table.feed.name, { code: "decoder_failed", message });
    }
  }

  private noteDevice(device: string): void {
    const { devices } = this.contents;
    if (this.format.meterIn === "payload" && devices.at(-1) !== device) devices.push(device);
  }

  private refuse(by: ResolvedMapping, reading: Reading, reject: Reject, stamp: Seconds | Reject): void {
    const named = { code: reject.code, message: namedSource(this.format, reading) + reject.message };
    this.outcomes.reject(by.feed.name, named, by.mapping.malo, typeof stamp === "number" ? stamp : undefined);
  }
}
