import type { Format } from "../formats/format.js";
import { FORMATS } from "../formats/index.js";
import type { Message } from "../formats/message.js";
import type { MessageContext } from "../formats/reading.js";
import { TopicPattern } from "../formats/topic-pattern.js";
import type { Feed, UnmappedSource } from "./types.js";

export interface Match {
  feed: Feed;
  format: Format;
  context: MessageContext;
}

/** The message belongs to its feed's protocol but carries no values. */
export const NOT_TELEMETRY = "not telemetry";

/** Finds the feed that a message belongs to, and whom it speaks for. */
export class Router {
  private readonly subscribed: { feed: Feed; pattern: TopicPattern }[];
  private readonly direct = new Map<string, Feed>();

  constructor(feeds: Feed[]) {
    this.subscribed = feeds
      .filter((feed) => feed.input === "broker")
      .map((feed) => ({ feed, pattern: new TopicPattern(feed.topic) }));
    for (const feed of feeds) for (const name of [...feed.formerNames, feed.name]) this.direct.set(name, feed);
  }

  route(message: Message): Match | typeof NOT_TELEMETRY | undefined {
    if (message.input === "broker") return this.routeByTopic(message);
    const feed = this.direct.get(message.feed);
    if (feed?.input !== message.input) return undefined;
    const own = FORMATS[feed.format];
    const format = feed.input === "listen" ? own.formatOnListener?.(message.topic) : own;
    if (!format) return own.isSideTopic?.(message.topic) ? NOT_TELEMETRY : undefined;
    return {
      feed,
      format,
      context: { device: format.meterIn === "sender" ? message.sender : undefined, ts: undefined },
    };
  }

  private routeByTopic({ topic, sender }: Message): Match | typeof NOT_TELEMETRY | undefined {
    for (const { feed, pattern } of this.subscribed) {
      const context = pattern.match(topic);
      if (!context) continue;
      const format = FORMATS[feed.format];
      if (format.isSideTopic?.(pattern.leftOpen(topic))) return NOT_TELEMETRY;
      if (format.meterIn === "topic") context.device = topic;
      if (format.meterIn === "sender") context.device ??= sender || feed.device;
      return { feed, format, context };
    }
    return undefined;
  }
}

export function sourceOf({ name: feed, format }: Feed, device: string, key: string): UnmappedSource {
  return FORMATS[format].meterIn === "topic"
    ? { feed, topic: device, device: "", key }
    : { feed, topic: "", device, key };
}
