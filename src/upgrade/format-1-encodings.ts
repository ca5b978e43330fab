import { brotliDecompressSync } from "node:zlib";
import { type Slice, textOf } from "../common/slice.js";
import type { Millis, Seconds } from "../common/time.js";
import type { Envelope } from "../formats/message.js";
import { type Entry, NO_VALUE } from "../mapping/entry.js";
import { HAS_QUALITY, VERDICT } from "../mapping/flags.js";
import { writeRecord } from "../store/records.js";

// How format 1 wrote records and values. None of this may change.

const INPUTS = ["broker", "listen", "webhook", "replay"] as const;
const [RETAINED, TRUNCATED, NAMED] = [16, 32, 64];
const LINE_TRAITS = 63;
const QUALITY_TRAIT = 64;

/** A row of `blocks` or `revisions`. */
export interface OldValues {
  count: number;
  slots: string | null;
  traits: string;
  vals: string;
  origins: string;
}

/** A chunk of the journal, as today's records. `onReplay` is told the place and time of each mark of a replay. */
export function convertRecords(stored: Buffer, packed: boolean, onReplay: (place: number, at: Millis) => void): Buffer {
  const old = packed ? brotliDecompressSync(stored) : stored;
  // A record grows by 7 bytes, and had at least 13.
  const records = Buffer.allocUnsafe(2 * old.length);
  let [at, length] = [0, 0];
  const field = (lengthBytes: 2 | 4): Slice => {
    const from = at + lengthBytes;
    at = from + (lengthBytes === 2 ? old.readUInt16LE(at) : old.readUInt32LE(at));
    return { bytes: old, from, to: at };
  };
  for (let place = 0; at < old.length; place++) {
    const flags = old[at] as number;
    const receivedAt = old.readUIntLE(at + 1, 6);
    at += 7;
    const topic = field(2);
    const [feed, sender] = flags & NAMED ? [textOf(field(2)), textOf(field(2))] : ["", ""];
    const input = INPUTS[flags & 3] as Envelope["input"];
    if (input === "replay") onReplay(place, receivedAt);
    const retain = flags & RETAINED ? "replayed" : input === "broker" ? "unknown" : "no";
    const truncated = (flags & TRUNCATED) !== 0;
    const envelope = {
      input,
      qos: (flags >> 2) & 3,
      retain,
      duplicate: false,
      connection: 0,
      truncated,
      feed,
      sender,
    } as const;
    length = writeRecord(records, length, envelope, receivedAt, topic, field(4));
  }
  return records.subarray(0, length);
}

/** Each value was a row. */
export function convertValues(
  { count, slots, traits, vals, origins }: OldValues,
  start: Seconds,
  step: Seconds,
): Entry[] {
  if (count === 0) return [];
  let [at, sequence, pace] = [0, 0, 0];
  const number = (): number => {
    let value = 0;
    for (let weight = 1; ; weight *= 32) {
      const code = origins.charCodeAt(at++);
      value += (code & 31) * weight;
      if (!(code >= 64)) return value;
    }
  };
  return vals.split(",").map((value, index) => {
    const code = number();
    const distance = pace + (code & 2 ? -Math.floor(code / 4) : Math.floor(code / 4));
    pace = sequence === 0 ? 0 : distance;
    sequence += distance;
    const bits = traits.charCodeAt(traits.length === 1 ? 0 : index) - 32;
    const flags = (bits & LINE_TRAITS) | (bits & QUALITY_TRAIT ? HAS_QUALITY : 0);
    return {
      time: start + step * (slots === null ? index : slots.charCodeAt(index) - 32),
      value,
      flags: VERDICT.set(flags, value === NO_VALUE ? "unused" : "row"),
      sequence,
      changeSequence: sequence + (code & 1 ? number() : 0),
      order: 0,
    };
  });
}
