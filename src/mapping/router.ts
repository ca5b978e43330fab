import { decodeEnerchart } from "../feeds/enerchart.js";
import type { Message } from "../feeds/message.js";
import type { Decoder, Origin } from "../feeds/reading.js";
import { DEVICE_TOPICS, decodeDevice, decodeGateway, GATEWAY_TOPIC, isNotTelemetry } from "../feeds/thingsboard.js";
import { TopicPattern } from "../feeds/topic-pattern.js";
import { decodeWebhook } from "../feeds/webhook.js";
import type { Feed, UnmappedSource } from "./types.js";

export interface Route {
  feed: Feed;
  decode: Decoder;
  origin: Origin;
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

  route(message: Message): Route | typeof NOT_TELEMETRY | undefined {
    if (message.input === "broker") return this.routeByTopic(message);
    const feed = this.direct.get(message.feed);
    if (feed?.input !== message.input) return undefined;
    const unnamed: Origin = { device: undefined, ts: undefined };
    if (feed.input === "webhook") return { feed, decode: decodeWebhook, origin: unnamed };
    if (DEVICE_TOPICS.includes(message.topic)) {
      return { feed, decode: decodeDevice, origin: { device: message.sender, ts: undefined } };
    }
    // A device's token must not be able to write for other devices by using the gateway's topic.
    if (message.topic === GATEWAY_TOPIC && feed.format === "thingsboard-gateway") {
      return { feed, decode: decodeGateway, origin: unnamed };
    }
    return isNotTelemetry(message.topic) ? NOT_TELEMETRY : undefined;
  }

  private routeByTopic({ topic, sender }: Message): Route | typeof NOT_TELEMETRY | undefined {
    for (const { feed, pattern } of this.subscribed) {
      const origin = pattern.match(topic);
      if (!origin) continue;
      if (feed.format === "enerchart") {
        origin.device = topic;
        return { feed, decode: decodeEnerchart, origin };
      }
      if (isNotTelemetry(pattern.leftOpen(topic))) return NOT_TELEMETRY;
      if (feed.format === "thingsboard-gateway") return { feed, decode: decodeGateway, origin };
      origin.device ??= sender || feed.device;
      return { feed, decode: decodeDevice, origin };
    }
    return undefined;
  }
}

export function sourceOf({ name: feed, format }: Feed, device: string, key: string): UnmappedSource {
  return format === "enerchart" ? { feed, topic: device, device: "", key } : { feed, topic: "", device, key };
}
