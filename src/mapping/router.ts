import type { Format } from "../formats/format.js";
import { FORMATS } from "../formats/index.js";
import type { Message } from "../formats/message.js";
import type { MessageContext } from "../formats/reading.js";
import { TopicPattern } from "../formats/topic-pattern.js";
import type { FeedSettings, UnmappedSource } from "./types.js";

/** The way that a message came by, which is all that decides which feed it belongs to. */
export type Address = Pick<Message, "input" | "feed" | "sender" | "topic">;

export interface Match {
  format: Format;
  context: MessageContext;
}

/** The message belongs to its feed's protocol but carries no values. */
export const NOT_TELEMETRY = "not telemetry";

/** Tells whether a message belongs to one feed, in which format it is, and whom it speaks for. */
export class Router {
  readonly pattern: TopicPattern | undefined;
  private readonly format: Format;

  constructor(readonly feed: FeedSettings) {
    this.pattern = feed.input === "broker" ? new TopicPattern(feed.topic) : undefined;
    this.format = FORMATS[feed.format];
  }

  match(address: Address): Match | typeof NOT_TELEMETRY | undefined {
    const { feed, pattern } = this;
    if (address.input !== feed.input) return undefined;
    if (pattern) return this.matchTopic(pattern, address);
    if (address.feed !== feed.name && !feed.formerNames.includes(address.feed)) return undefined;
    const format = feed.input === "listen" ? this.format.formatOnListener?.(address.topic) : this.format;
    if (!format) return this.format.isSideTopic?.(address.topic) ? NOT_TELEMETRY : undefined;
    return { format, context: { device: format.meterIn === "sender" ? address.sender : undefined, ts: undefined } };
  }

  private matchTopic(pattern: TopicPattern, { topic, sender }: Address): Match | typeof NOT_TELEMETRY | undefined {
    const { format } = this;
    const context = pattern.match(topic);
    if (!context) return undefined;
    if (format.isSideTopic?.(pattern.leftOpen(topic))) return NOT_TELEMETRY;
    if (format.meterIn === "topic") context.device = topic;
    if (format.meterIn === "sender") context.device ??= sender || this.feed.device;
    return { format, context };
  }
}

export function sourceOf({ name: feed, format }: FeedSettings, device: string, key: string): UnmappedSource {
  return FORMATS[format].meterIn === "topic"
    ? { feed, topic: device, device: "", key }
    : { feed, topic: "", device, key };
}
