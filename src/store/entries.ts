import type { Kind } from "../canonical/types.js";
import { DAY, HOUR, QUARTER_HOUR, type Seconds } from "../common/time.js";
import type { Traits } from "../mapping/traits.js";

/** How long a block is, and how far apart its slots are. */
export const GEOMETRY: Record<Kind, { span: Seconds; step: Seconds }> = {
  messwert: { span: DAY, step: QUARTER_HOUR },
  zaehlerstand: { span: HOUR, step: 1 },
};

/** Stands for a value that was withdrawn or is missing. */
export const NO_VALUE = "";

export interface Entry {
  /** Steps from the start of the block. */
  slot: number;
  /** Canonical kWh, or `NO_VALUE`. */
  value: string;
  traits: Traits;
  /** The message that it came from. */
  sequence: number;
  /** When it took effect: its message, or the mark of the replay that put it here. */
  changed: number;
}

/** Entries as they are stored: as text, so that the SQL views can read them and export can copy them. */
export interface Packed {
  count: number;
  /** One character for each slot; null if the slots are 0, 1, 2 and so on. */
  slots: string | null;
  /** One character for each entry, or one for all. */
  traits: string;
  /** Separated by commas. */
  vals: string;
}

/** Added to a slot or to traits to make a character that SQLite takes as text. */
const CHARACTER_BASE = 32;

export function slotAt({ slots }: Pick<Packed, "slots">, index: number): number {
  return slots === null ? index : slots.charCodeAt(index) - CHARACTER_BASE;
}

export function traitsAt({ traits }: Pick<Packed, "traits">, index: number): Traits {
  return traits.charCodeAt(traits.length === 1 ? 0 : index) - CHARACTER_BASE;
}

export function pack(entries: Entry[]): Packed {
  const firstTraits = entries[0]?.traits ?? 0;
  const values: string[] = [];
  let consecutive = true;
  let uniform = true;
  for (const { slot, traits, value } of entries) {
    consecutive &&= slot === values.length;
    uniform &&= traits === firstTraits;
    values.push(value);
  }
  return {
    count: entries.length,
    slots: consecutive ? null : characters(entries.map(({ slot }) => slot + CHARACTER_BASE)),
    traits: characters(uniform ? [firstTraits + CHARACTER_BASE] : entries.map(({ traits }) => traits + CHARACTER_BASE)),
    vals: values.join(","),
  };
}

function characters(codes: number[]): string {
  const atOnce = 4096;
  if (codes.length <= atOnce) return String.fromCharCode(...codes);
  let text = "";
  for (let at = 0; at < codes.length; at += atOnce) text += characters(codes.slice(at, at + atOnce));
  return text;
}

/** Without `origins`, each entry's `sequence` and `changed` are 0. */
export function unpack(packed: Packed, origins?: Uint8Array): Entry[] {
  if (packed.count === 0) return [];
  const entries = packed.vals.split(",").map((value, index): Entry => {
    return { slot: slotAt(packed, index), value, traits: traitsAt(packed, index), sequence: 0, changed: 0 };
  });
  if (origins) readOrigins(origins, entries);
  return entries;
}

/*
 * Origins are varints, one for each entry: four times the distance from the previous entry's sequence number, plus 2
 * if that distance is negative, plus 1 if a second varint follows with the distance from `sequence` to `changed`.
 * They use arithmetic rather than bit operations, because sequence numbers outgrow 32 bits.
 */
const MAX_ENTRY_BYTES = 16;
const reusedBytes = new Uint8Array(4096 * MAX_ENTRY_BYTES);

/** The result is only valid until the next call. */
export function packOrigins(entries: Entry[]): Uint8Array {
  const needed = entries.length * MAX_ENTRY_BYTES;
  const bytes = needed <= reusedBytes.length ? reusedBytes : new Uint8Array(needed);
  let at = 0;
  let previous = 0;
  for (const { sequence, changed } of entries) {
    const distance = sequence - previous;
    at = writeVarint(bytes, at, (distance < 0 ? 2 - 4 * distance : 4 * distance) + (changed === sequence ? 0 : 1));
    if (changed !== sequence) at = writeVarint(bytes, at, changed - sequence);
    previous = sequence;
  }
  return bytes.subarray(0, at);
}

function writeVarint(bytes: Uint8Array, offset: number, value: number): number {
  let at = offset;
  let rest = value;
  for (; rest >= 128; rest = Math.floor(rest / 128)) bytes[at++] = rest | 128;
  bytes[at] = rest;
  return at + 1;
}

function readOrigins(bytes: Uint8Array, entries: Entry[]): void {
  let at = 0;
  const varint = (): number => {
    let value = 0;
    for (let weight = 1; ; weight *= 128) {
      const byte = bytes[at++] ?? 0;
      value += (byte & 127) * weight;
      if (byte < 128) return value;
    }
  };
  let sequence = 0;
  for (const entry of entries) {
    const code = varint();
    sequence += code & 2 ? -Math.floor(code / 4) : Math.floor(code / 4);
    entry.sequence = sequence;
    entry.changed = code & 1 ? sequence + varint() : sequence;
  }
}
