import { messageOf } from "../common/errors.js";
import { Json } from "../common/json.js";
import { clip, quote } from "../common/text.js";
import { type Seconds, toSeconds } from "../common/time.js";
import type { Format } from "../formats/format.js";
import type { Message } from "../formats/message.js";
import type { Reading, ReadingSink, Reject } from "../formats/reading.js";
import type { Entry } from "./entry.js";
import type { FeedTable, MappingTable, ResolvedMapping } from "./mapping-table.js";
import { type Delivery, Normaliser } from "./normaliser.js";
import { type Match, NOT_TELEMETRY, sourceOf } from "./router.js";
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
  entry(by: ResolvedMapping, entry: Entry, stamp: Seconds): void;
  /** `malo` and `stamp` are given if they are known. */
  reject(feed: string, reject: Reject, malo?: string, stamp?: Seconds): void;
  unmapped(source: UnmappedSource, details?: UnmappedReading): void;
}

/** What the journal's index keeps of a message. */
export interface Contents {
  /** The format that it was read in; empty if none. */
  format: string;
  /** With `+` for a level that holds the time, which would make every topic a new one. */
  topic: string;
  /** The devices that its payload names. */
  devices: string[];
  latestStamp: Seconds;
}

const NO_MAPPINGS: ResolvedMapping[] = [];

/** Decodes a message, and finds each reading's mappings. Intake and replay both come through here, so they agree. */
export class Interpreter implements ReadingSink, Delivery {
  message!: Message;
  sequence = 0;
  now: Seconds = 0;
  format!: Format;
  private readonly normaliser: Normaliser;
  private readonly json = new Json();
  private contents!: Contents;
  private table!: FeedTable;
  /** Only the first feed that takes a message lists what is unreadable or unmapped, and tells its contents. */
  private isFirstFeed = true;

  constructor(
    private readonly mappings: MappingTable,
    private readonly outcomes: Outcomes,
  ) {
    this.normaliser = new Normaliser(outcomes);
  }

  /** `now` is the latest that the message can truly have arrived. */
  interpret(message: Message, sequence: number, now: Seconds): Contents {
    const contents: Contents = { format: "", topic: message.topic, devices: [], latestStamp: 0 };
    if (message.input === "replay" || (message.payload === "" && !message.truncated)) return contents;
    this.message = message;
    this.sequence = sequence;
    this.now = now;
    this.contents = contents;
    this.isFirstFeed = true;
    for (const table of this.mappings.feeds) {
      const match = table.match(message);
      if (!match) continue;
      if (message.truncated) return this.refuseTruncated(table.feed.name);
      if (match !== NOT_TELEMETRY) this.decode(table, match);
      this.isFirstFeed = false;
    }
    if (message.truncated) return this.refuseTruncated(message.feed);
    if (this.isFirstFeed) this.outcomes.unmapped({ feed: message.feed, topic: message.topic, device: "", key: "" });
    return contents;
  }

  unreadable(device: string | undefined, reject: Reject): void {
    const { table } = this;
    if (!this.isFirstFeed) return;
    if (device !== undefined) this.noteDevice(device);
    if (device === undefined || table.hasDevice(device)) this.outcomes.reject(table.feed.name, reject);
    else this.outcomes.unmapped(sourceOf(table.feed, device, ""));
  }

  reading(reading: Reading): void {
    const { table, message, contents } = this;
    const { device, key } = reading;
    const stamp = readStamp(reading.ts);
    const mappings = table.byKey.get(key)?.get(device);
    let isCovered = false;
    for (const by of mappings ?? NO_MAPPINGS) {
      const result = this.normaliser.normalise(by, reading, stamp, this);
      // Without a good time, every mapping of the source refuses the reading. Once is enough.
      if (typeof result === "object" && !isCovered) this.refuse(by, reading, result, stamp);
      isCovered ||= result !== false;
    }
    if (!this.isFirstFeed) return;
    this.noteDevice(device);
    const time = typeof stamp === "number" ? stamp : reading.ts === undefined ? toSeconds(message.receivedAt) : 0;
    if (time > contents.latestStamp) contents.latestStamp = time;
    if (isCovered) return;
    const details = { reading, hasGoodStamp: typeof stamp === "number", isMapped: mappings !== undefined };
    this.outcomes.unmapped(sourceOf(table.feed, device, key), details);
  }

  private decode(table: FeedTable, { format, context }: Match): void {
    const { payload, topic } = this.message;
    this.table = table;
    this.format = format;
    if (this.isFirstFeed) {
      this.contents.format = format.name;
      if (context.ts !== undefined) this.contents.topic = table.pattern?.withoutTime(topic) ?? topic;
    }
    try {
      const fault = this.json.parse(payload.charCodeAt(0) === 0xfeff ? payload.slice(1) : payload);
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

  /** One payload can hold many sources, so a reject says which it concerns. */
  private refuse(by: ResolvedMapping, { device, key }: Reading, reject: Reject, stamp: Seconds | Reject): void {
    const source = this.format.meterIn === "topic" ? "" : `device ${quote(device)}, key ${quote(key)}: `;
    const named = { code: reject.code, message: source + reject.message };
    this.outcomes.reject(by.feed.name, named, by.mapping.malo, typeof stamp === "number" ? stamp : undefined);
  }

  private refuseTruncated(feed: string): Contents {
    const message = "the payload is over max_payload_bytes; only its start was kept";
    this.outcomes.reject(feed, { code: "too_large", message });
    return this.contents;
  }
}
