import { getOrAdd } from "../common/collections.js";
import { Json } from "../common/json.js";
import { quote } from "../common/text.js";
import { formatInstant, QUARTER_HOUR, type Seconds, toSeconds } from "../common/time.js";
import type { Message } from "../formats/message.js";
import { badShape, type Reading, type ReadingSink, type Reject, type Sent } from "../formats/reading.js";
import { packFlags, type ValueFlags, withQuality } from "./flags.js";
import { NOT_TELEMETRY, Router, sourceOf } from "./router.js";
import type { Feed, Mapping, UnmappedSource } from "./types.js";
import { parseUnit, type Unit, unitsFor } from "./units.js";
import { type Convert, Converters, MAX_AHEAD, toTime } from "./values.js";

/** A mapping made ready for use. */
export interface Resolved {
  feed: Feed;
  mapping: Mapping;
  flags: ValueFlags;
  /** Its place among all mappings, for callers that keep state for each. */
  index: number;
  convert: Convert | undefined;
  /** The same source's mapping for another time. */
  next: Resolved | undefined;
}

/** What is known of a reading that no mapping covers. */
export interface Stray {
  reading: Reading;
  /** Its timestamp, if that is a good one. */
  stamp: Seconds | undefined;
  /** The first of its source's mappings for other times. */
  others: Resolved | undefined;
}

/** All that a message can turn into. */
export interface Outcomes {
  row(by: Resolved, time: Seconds, value: string, flags: ValueFlags, arrival: Seconds): void;
  reject(feed: string, reject: Reject): void;
  /** Precedes the reject of a Messwert that lies this many seconds into its quarter hour. */
  offRaster(by: Resolved, time: Seconds): void;
  unmapped(source: UnmappedSource, stray?: Stray): void;
}

/** By key and then device, as a feed has few keys and many devices. */
type Sources = Map<string, Map<string, Resolved>>;

const UNKNOWN_ARRIVAL: Reject = {
  code: "bad_timestamp",
  message:
    "this machine's clock was wrong, so it is not known on which side of received_from or received_to the message came; ask for it again",
};

/** Decodes, resolves and normalises. Live intake and replay both come through here, which is why they agree. */
export class Interpreter implements ReadingSink {
  private readonly router: Router;
  private readonly sourcesByFeed = new Map<Feed, Sources>();
  private readonly devicesByFeed = new Map<Feed, Set<string>>();
  private readonly converters = new Converters();
  private readonly json = new Json();
  private message!: Message;
  private feed!: Feed;
  private sources!: Sources;
  private now: Seconds = 0;
  private readonly found: { feed?: Feed; device?: string; key?: string; first?: Resolved } = {};

  constructor(
    feeds: Feed[],
    private readonly outcomes: Outcomes,
  ) {
    this.router = new Router(feeds);
    let index = 0;
    for (const feed of feeds) {
      const sources: Sources = new Map();
      this.sourcesByFeed.set(feed, sources);
      for (const mapping of feed.mappings.toReversed()) {
        const convert = mapping.unit && this.converters.for(mapping.unit, mapping.factor);
        const devices = getOrAdd(sources, mapping.key, () => new Map<string, Resolved>());
        const next = devices.get(mapping.device);
        devices.set(mapping.device, { feed, mapping, flags: packFlags(mapping), index: index++, convert, next });
      }
    }
  }

  /**
   * `now` is the latest that the message can truly have arrived. No message makes this throw. Errors are not caught
   * here, because those of the store must fail the commit rather than pass for a reject.
   */
  interpret(message: Message, now: Seconds): void {
    if (message.input === "replay" || (message.payload === "" && !message.truncated)) return;
    const route = this.router.route(message);
    if (message.truncated) {
      const feed = typeof route === "object" ? route.feed.name : message.feed;
      this.outcomes.reject(feed, {
        code: "too_large",
        message: "the payload is over max_payload_bytes; only its start was kept",
      });
      return;
    }
    if (route === NOT_TELEMETRY) return;
    if (!route) {
      this.outcomes.unmapped({ feed: message.feed, topic: message.topic, device: "", key: "" });
      return;
    }
    this.message = message;
    this.now = now;
    this.feed = route.feed;
    this.sources = this.sourcesByFeed.get(route.feed) as Sources;
    const fault = this.json.parse(
      message.payload.charCodeAt(0) === 0xfeff ? message.payload.slice(1) : message.payload,
    );
    if (fault) {
      const code = fault.overLimit ? "too_large" : "not_json";
      this.unreadable(route.context.device, { code, message: `the payload is not readable JSON: ${fault.message}` });
      return;
    }
    route.format.decode(this.json, route.context, this);
  }

  unreadable(device: string | undefined, reject: Reject): void {
    const mapped = getOrAdd(this.devicesByFeed, this.feed, () => new Set(this.feed.mappings.map((one) => one.device)));
    if (device === undefined || mapped.has(device)) this.outcomes.reject(this.feed.name, reject);
    else this.outcomes.unmapped(sourceOf(this.feed, device, ""));
  }

  reading(reading: Reading): void {
    const first = this.find(reading);
    const stamp = toTime(reading.ts, this.now);
    let earliest = toSeconds(this.message.receivedAt);
    let latest = earliest;
    // Only in a replay: the timestamp proves that our clock was behind, and the true arrival is known only roughly.
    if (typeof stamp === "number" && stamp - MAX_AHEAD > earliest) [earliest, latest] = [stamp - MAX_AHEAD, this.now];
    for (let by = first; by; by = by.next) {
      const { received, valid } = by.mapping;
      if (latest < received.from || earliest >= received.to) continue;
      const time = typeof stamp === "number" ? rowTime(by.mapping, stamp) : stamp;
      if (typeof time === "number" && (time < valid.from || time >= valid.to)) continue;
      const isCertain = earliest >= received.from && latest < received.to;
      const reject =
        typeof time !== "number"
          ? time
          : isCertain
            ? this.normalise(by, reading, time, stamp as Seconds, latest)
            : UNKNOWN_ARRIVAL;
      if (reject) this.outcomes.reject(this.feed.name, this.naming(reading, reject));
      return;
    }
    const stray = { reading, stamp: typeof stamp === "number" ? stamp : undefined, others: first };
    this.outcomes.unmapped(sourceOf(this.feed, reading.device, reading.key), stray);
  }

  /** A batch names one source many times in a row, and comparing is cheaper than hashing. */
  private find({ device, key }: Reading): Resolved | undefined {
    const { found } = this;
    if (found.feed !== this.feed || found.device !== device || found.key !== key) {
      found.feed = this.feed;
      found.device = device;
      found.key = key;
      found.first = this.sources.get(key)?.get(device);
    }
    return found.first;
  }

  private normalise(
    by: Resolved,
    reading: Reading,
    time: Seconds,
    stamp: Seconds,
    arrival: Seconds,
  ): Reject | undefined {
    const { mapping } = by;
    let { flags, convert } = by;
    if (reading.record) {
      const stated = checkRecord(mapping, reading.record, stamp, flags);
      if ("code" in stated) return stated;
      flags = stated.flags;
      convert = this.converters.for(stated.unit, mapping.factor);
    }
    if (mapping.kind === "messwert" && time % QUARTER_HOUR !== 0) {
      this.outcomes.offRaster(by, time);
      const remedy = "if the sender's clock jitters, set tolerance_seconds";
      return { code: "off_raster", message: `${formatInstant(stamp)} is not on a quarter hour; ${remedy}` };
    }
    const value = (convert as Convert)(reading.value);
    if (typeof value !== "string")
      return { code: value.code, message: `${value.message} (at ${formatInstant(stamp)})` };
    this.outcomes.row(by, time, value, flags, arrival);
    return undefined;
  }

  /** One payload can hold many sources, so a reject says which it concerns. */
  private naming({ device, key }: Reading, reject: Reject): Reject {
    if (this.feed.format === "enerchart") return reject;
    return { code: reject.code, message: `device ${quote(device)}, key ${quote(key)}: ${reject.message}` };
  }
}

/** The row's timestamp. A Messwert outside the tolerance stays off the raster. */
function rowTime(mapping: Mapping, stamp: Seconds): Seconds {
  if (mapping.kind === "zaehlerstand") return stamp;
  const nearest = Math.round(stamp / QUARTER_HOUR) * QUARTER_HOUR;
  const time = Math.abs(stamp - nearest) <= mapping.toleranceSeconds ? nearest : stamp;
  return mapping.stamped === "end" ? time - QUARTER_HOUR : time;
}

function checkRecord(
  mapping: Mapping,
  record: NonNullable<Reading["record"]>,
  start: Seconds,
  flags: ValueFlags,
): { unit: Unit; flags: ValueFlags } | Reject {
  const show = (member: Sent): string => (typeof member === "string" ? quote(member) : (member?.is ?? "absent"));
  const unit = record.unit === undefined ? mapping.unit : typeof record.unit === "string" && parseUnit(record.unit);
  const units = unitsFor(mapping.kind);
  if (!unit || !units.includes(unit)) {
    return { code: "bad_unit", message: `unit is ${show(record.unit)}, not one of ${units.join(", ")}` };
  }
  if (mapping.kind === "messwert" && toTime(record.end, Number.POSITIVE_INFINITY) !== start + QUARTER_HOUR) {
    const span = `it starts at ${formatInstant(start)} and timestamp_end is ${show(record.end)}`;
    return { code: "bad_interval", message: `the record does not span 15 minutes: ${span}` };
  }
  const rated = record.quality === undefined ? flags : withQuality(flags, Number(record.quality));
  return rated === undefined
    ? badShape(`data_quality is ${show(record.quality)}, not 1, 2 or 3`)
    : { unit, flags: rated };
}
