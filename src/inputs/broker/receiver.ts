import type { Duplex } from "node:stream";
import type { BrokerSettings } from "../../config/types.js";
import { TopicPattern } from "../../formats/topic-pattern.js";
import type { InputContext } from "../context.js";
import type { Publish } from "../mqtt/framer.js";
import { HeldAcks } from "../mqtt/held-acks.js";
import type { Receiver } from "./link.js";

/** Names the sender of a topic that belongs to a feed with `device`, so that the journal can keep the name. */
export function senderLookup(topics: BrokerSettings["topics"]): (topic: Uint8Array) => string {
  const named = topics
    .filter(({ device }) => device !== "")
    .map(({ pattern, device }) => ({ pattern: new TopicPattern(pattern), device }));
  if (named.length === 0) return () => "";
  return (bytes) => {
    const topic = Buffer.from(bytes).toString();
    return named.find(({ pattern }) => pattern.match(topic))?.device ?? "";
  };
}

export interface Subscription {
  senderOf(topic: Uint8Array): string;
  sawQos0(topic: Uint8Array): void;
}

/** Passes one connection's messages to the intake, and reads on while they wait, for as long as there is room. */
export class IntakeReceiver implements Receiver {
  private readonly acks: HeldAcks;
  private receivedAt: number | undefined;

  constructor(
    private readonly socket: Duplex,
    private readonly context: InputContext,
    private readonly subscription: Subscription,
  ) {
    this.acks = new HeldAcks(context.intake, socket);
  }

  publish({ qos, retained, id, topic, payload, truncated }: Publish): void {
    this.receivedAt ??= Date.now();
    const sender = this.subscription.senderOf(topic);
    this.context.intake.add(
      {
        input: "broker",
        qos,
        retain: retained ? "replayed" : "unknown",
        duplicate: false,
        connection: 0,
        truncated,
        feed: "",
        sender,
      },
      this.receivedAt,
      topic,
      payload,
    );
    this.context.counters.received.broker++;
    this.acks.acknowledge(qos, id);
    if (qos === 0) this.subscription.sawQos0(topic);
  }

  endOfRead(): void {
    this.receivedAt = undefined;
    this.acks.releaseAfterCommit();
    if (this.context.intake.hasRoom) return;
    this.socket.pause();
    this.context.intake.whenRoom(() => this.socket.resume());
  }
}
