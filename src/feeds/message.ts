import type { Millis } from "../common/time.js";

export const INPUTS = ["broker", "listen", "webhook"] as const;
export type Input = (typeof INPUTS)[number];

/** What is known of a message apart from its topic and payload. */
export interface Envelope {
  /** `replay` is no delivery: it marks the place in the sequence at which a replay changed rows. */
  input: Input | "replay";
  qos: number;
  retained: boolean;
  /** The payload was over the limit, and only its start was kept. */
  truncated: boolean;
  /** The feed whose credentials the sender showed; empty for the broker. */
  feed: string;
  /** The name behind the sender's token, or the feed's `device`; else empty. */
  sender: string;
}

export interface Message extends Envelope {
  receivedAt: Millis;
  topic: string;
  payload: string;
}
