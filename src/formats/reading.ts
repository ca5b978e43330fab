import { ABSENT, type Json, type JsonNode, NULL, NUMBER, REPEATED, ROOT, STRING } from "../common/json.js";

export const REJECT_CODES = [
  "not_json",
  "bad_shape",
  "no_timestamp",
  "bad_timestamp",
  "off_raster",
  "no_value",
  "bad_value",
  "out_of_range",
  "bad_unit",
  "bad_interval",
  "retained_conflict",
  "too_large",
  "decoder_failed",
] as const;
export type RejectCode = (typeof REJECT_CODES)[number];

export interface Reject {
  code: RejectCode;
  message: string;
}

/** A member as sent: the text of a number or string, undefined for null or absent, else what it is instead. */
export type Sent = string | undefined | { is: string };

/** A plain number stays one, as making and reading its text would take a fifth of a message's time. */
export type SentNumber = Sent | number;

/** One value as its sender gave it. Nothing is checked yet, because a source without a mapping is never a reject. */
export interface Reading {
  /** The topic, in the EnerChart format. */
  device: string;
  /** Empty in the EnerChart format. */
  key: string;
  ts: SentNumber;
  value: SentNumber;
  /** What only a format that describes its values says. `sentAt` is when the sender made the message. */
  record: { end: Sent; unit: Sent; quality: Sent; sentAt: Sent } | undefined;
}

export interface ReadingSink {
  reading(reading: Reading): void;
  /** A part of the message has no readable form. `device` is undefined if it is not known whose part it is. */
  unreadable(device: string | undefined, reject: Reject): void;
}

/** Whom the topic or the token says a message is from, and the time in its topic. */
export interface MessageContext {
  device: string | undefined;
  ts: string | undefined;
}

export function sent(json: Json, node: JsonNode): Sent {
  if (node === ABSENT) return undefined;
  if (node === REPEATED) return { is: "given twice" };
  const kind = json.kind(node);
  if (kind === NUMBER || kind === STRING) return json.text(node);
  return kind === NULL ? undefined : { is: json.describe(node) };
}

export function sentNumber(json: Json, node: JsonNode): SentNumber {
  return (node < ROOT ? undefined : json.plainNumber(node)) ?? sent(json, node);
}

/** A reading as it was sent, for people. */
export function showReading({ ts, value }: Reading): string {
  const show = (member: SentNumber): string => (typeof member === "object" ? member.is : String(member ?? "none"));
  return `ts ${show(ts)}: ${show(value)}`;
}

export function badShape(message: string): Reject {
  return { code: "bad_shape", message };
}
