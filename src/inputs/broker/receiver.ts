import type { Duplex } from "node:stream";
import { type Slice, textOf } from "../../common/slice.js";
import type { BrokerSettings } from "../../config/types.js";
import type { Retain } from "../../formats/message.js";
import { TopicPattern } from "../../formats/topic-pattern.js";
import type { InputContext } from "../context.js";
import { nextConnectionNumber } from "../mqtt/connection-number.js";
import type { Publish } from "../mqtt/framer.js";
import { HeldAcks } from "../mqtt/held-acks.js";
import type { Condition } from "./condition.js";
import type { ProtocolVersion, Receiver } from "./link.js";
import { OUT_OF_ORDER, smallWindow } from "./risks.js";
import { WindowGauge } from "./window-gauge.js";

/** Names the sender of a topic that belongs to a feed with `device`, so that the journal can keep the name. */
export function senderLookup(topics: BrokerSettings["topics"]): (topic: Slice) => string {
  const named = topics
    .filter(({ device }) => device !== "")
    .map(({ pattern, device }) => ({ pattern: new TopicPattern(pattern), device }));
  if (named.length === 0) return () => "";
  return (bytes) => {
    const topic = textOf(bytes);
    return named.find(({ pattern }) => pattern.match(topic))?.device ?? "";
  };
}

export interface Subscription {
  readonly condition: Condition;
  senderOf(topic: Slice): string;
  /** Whether a clear retain flag under MQTT 5 proves that the sender did not retain the message. */
  readonly showsRetain: boolean;
  sawQos0(topic: Slice, at: number): void;
}

/** Passes one connection's messages to the intake, and reads on while they wait, for as long as there is room. */
export class IntakeReceiver implements Receiver {
  private readonly acks: HeldAcks;
  private readonly connection = nextConnectionNumber();
  private readonly window = new WindowGauge();
  private receivedAt: number | undefined;
  /** The messages of this read that need an ack. */
  private toAcknowledge = 0;
  /** A broker that keeps the order has resent all before the first new message. */
  private hasSeenNew = false;

  constructor(
    private readonly socket: Duplex,
    private readonly version: ProtocolVersion,
    private readonly context: InputContext,
    private readonly subscription: Subscription,
  ) {
    this.acks = new HeldAcks(context.intake, socket);
  }

  publish({ qos, retained, duplicate, id, topic, payload, truncated }: Publish): void {
    this.receivedAt ??= Date.now();
    const sender = this.subscription.senderOf(topic);
    this.context.intake.add(
      {
        input: "broker",
        qos,
        retain: this.retainOf(retained),
        duplicate,
        connection: this.connection,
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
    if (qos === 0) this.subscription.sawQos0(topic, this.receivedAt);
    else this.toAcknowledge++;
    if (duplicate && this.hasSeenNew) this.subscription.condition.addRisk(OUT_OF_ORDER);
    this.hasSeenNew ||= qos > 0 && !duplicate && !retained;
  }

  endOfRead(): void {
    this.receivedAt = undefined;
    this.acks.releaseAfterCommit();
    if (this.toAcknowledge > 0) this.gaugeWindow(this.toAcknowledge);
    this.toAcknowledge = 0;
    if (this.context.intake.hasRoom) return;
    this.socket.pause();
    this.context.intake.whenRoom(() => this.socket.resume());
  }

  private retainOf(flag: boolean): Retain {
    if (this.version === 4) return flag ? "replayed" : "unknown";
    if (flag) return "published";
    return this.subscription.showsRetain ? "no" : "unknown";
  }

  private gaugeWindow(messages: number): void {
    const small = this.window.received(messages, performance.now());
    if (small) this.subscription.condition.addRisk(smallWindow(small));
    this.context.intake.afterCommit(() => this.window.acknowledged(messages, performance.now()));
  }
}
