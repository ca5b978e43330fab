import type { Slice } from "../common/slice.js";
import type { Millis } from "../common/time.js";

export const INPUTS = ["broker", "listen", "webhook", "pull"] as const;
export type Input = (typeof INPUTS)[number];

/** The commands by which a person enters values. Their messages belong to a MaLo, not to a feed. */
export type EnteredBy = "import" | "set" | "withdraw";

export function isEntered(input: Envelope["input"]): input is EnteredBy {
  return input === "import" || input === "set" || input === "withdraw";
}

/** What a broker's retain flag tells about a message. */
export type Retain =
  /** Its sender did not retain it. */
  | "no"
  /** The flag is clear, but this broker would also clear it for a retained message that it passes on at once. */
  | "unknown"
  /** Its sender retained it. It may be new, or a repeat by the broker or a bridge. */
  | "published"
  /** The broker sent it from its retained messages because we subscribed, so its age is unknown. */
  | "replayed";

/** What is known of a message apart from its topic and payload. */
export interface Envelope {
  /**
   * `replay` is no delivery: it marks the place in the sequence at which a replay changed rows. `gone` stands for a
   * message that was erased or lost, and `salvaged` for the values that `rebuild` still found of a lost one.
   */
  input: Input | EnteredBy | "replay" | "gone" | "salvaged";
  qos: number;
  retain: Retain;
  /** MQTT's DUP flag: the message may have been sent before. */
  duplicate: boolean;
  /** Tells MQTT connections apart; 0 for other inputs. */
  connection: number;
  /** The payload was over the limit, and only its start was kept. */
  truncated: boolean;
  /** The feed whose credentials the sender showed; empty for the broker. */
  feed: string;
  /** The name behind the sender's token, or the feed's `device`, or the MaLo of entered values; else empty. */
  sender: string;
}

/** An envelope with nothing special about it, to spread the differences over. */
export const PLAIN_ENVELOPE: Omit<Envelope, "input"> = {
  qos: 1,
  retain: "no",
  duplicate: false,
  connection: 0,
  truncated: false,
  feed: "",
  sender: "",
};

export interface Message extends Envelope {
  receivedAt: Millis;
  topic: string;
  payload: Slice;
  /** Of topic, feed and sender. It is quicker to look up than they are. */
  pathHash: number;
}
