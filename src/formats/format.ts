import type { Json } from "../common/json.js";
import type { IsErased } from "./cutting.js";
import type { Input } from "./message.js";
import type { MessageContext, ReadingSink } from "./reading.js";

/** All that is particular to one payload format. */
export interface Format {
  /** As written in the config. The store keeps it too. */
  readonly name: string;
  readonly inputs: readonly Input[];
  /**
   * What names the meter. With `topic`, a mapping names a whole topic. Otherwise it names a device and a key, and the
   * device is the message's `sender` (by token, or by `{device}` in the topic) or is named in the `payload`.
   */
  readonly meterIn: "topic" | "sender" | "payload";
  /** Each value comes with its own unit, start and end. */
  readonly describesValues?: boolean;
  /** Senders are meant to write `ts` in milliseconds, so one in seconds could be a device's uptime. */
  readonly stampsInMilliseconds?: boolean;
  decode(json: Json, context: MessageContext, sink: ReadingSink): void;
  /** For a format with many readings in a payload: the payload without some. The others stay as they are written. */
  without?(json: Json, context: MessageContext, isErased: IsErased): string;
  /** Whether a topic belongs to the format's protocol but carries no values. */
  isSideTopic?(topic: string): boolean;
  /** On the `listen` input, the format of a topic; undefined if the topic is not for values. */
  formatOnListener?(topic: string): Format | undefined;
  /** On the `webhook` input, what to journal in place of a body that may hold personal data. */
  redact?(body: string, truncated: boolean, json: Json): string;
}
