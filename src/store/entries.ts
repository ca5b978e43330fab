import type { Kind } from "../canonical/types.js";
import { DAY, HOUR, QUARTER_HOUR, type Seconds } from "../common/time.js";
import type { ValueFlags } from "../mapping/flags.js";
import { type Origin, readOrigins, START_OF_TRAIL, type Trail, writeOrigins } from "./origins.js";

/** How long a block is, and how far apart its slots are. */
export const GEOMETRY: Record<Kind, { span: Seconds; step: Seconds }> = {
  messwert: { span: DAY, step: QUARTER_HOUR },
  zaehlerstand: { span: HOUR, step: 1 },
};

/** Stands for a value that was withdrawn or is missing. */
export const NO_VALUE = "";

export interface Entry extends Origin {
  /** Steps from the start of the block. */
  slot: number;
  /** Canonical kWh, or `NO_VALUE`. */
  value: string;
  flags: ValueFlags;
}

/** Entries as they are stored: as text, so that the SQL views can read them and export can copy them. */
export interface Packed {
  count: number;
  /** One character for each slot; null if the slots are 0, 1, 2 and so on. */
  slots: string | null;
  /** One character for each entry, or one for all. */
  flags: string;
  /** Separated by commas. */
  vals: string;
}

/** With the sequence numbers, which only intake, history and the cursor need. */
export interface PackedWithOrigins extends Packed {
  origins: string;
}

/** All that must be known of a block's first entries to pack more behind them, while their text stays in the store. */
export interface Prefix extends Omit<Packed, "vals"> {
  valsLength: number;
  originsLength: number;
  trail: Trail;
}

/** Added to a slot or to flags to make a character that SQLite takes as text. */
const CHARACTER_BASE = 32;

export const NO_PREFIX: Prefix = {
  count: 0,
  slots: null,
  flags: "",
  valsLength: 0,
  originsLength: 0,
  trail: START_OF_TRAIL,
};

export function slotAt({ slots }: Pick<Packed, "slots">, index: number): number {
  return slots === null ? index : slots.charCodeAt(index) - CHARACTER_BASE;
}

export function traitsAt({ flags }: Pick<Packed, "flags">, index: number): ValueFlags {
  return flags.charCodeAt(flags.length === 1 ? 0 : index) - CHARACTER_BASE;
}

/** The text that goes behind the prefix's, and the two together as the next prefix. */
export function extend(prefix: Prefix, entries: Entry[]): { vals: string; origins: string; whole: Prefix } {
  const { count, slots, flags, vals } = pack(entries, prefix);
  const { text: origins, trail } = writeOrigins(entries, prefix.trail);
  const [valsLength, originsLength] = [prefix.valsLength + vals.length, prefix.originsLength + origins.length];
  return { vals, origins, whole: { count, slots, flags, valsLength, originsLength, trail } };
}

/** With a prefix, `vals` is only what follows it. */
export function pack(entries: Entry[], prefix = NO_PREFIX): Packed {
  const firstFlags = prefix.count > 0 ? traitsAt(prefix, 0) : (entries[0]?.flags ?? 0);
  const values = prefix.count > 0 ? [""] : [];
  let count = prefix.count;
  let consecutive = prefix.slots === null;
  let uniform = prefix.flags.length <= 1;
  for (const { slot, flags, value } of entries) {
    consecutive &&= slot === count;
    uniform &&= flags === firstFlags;
    values.push(value);
    count++;
  }
  const spell = (read: typeof slotAt | typeof traitsAt, field: "slot" | "flags"): string =>
    characters(count, (i) => (i < prefix.count ? read(prefix, i) : (entries[i - prefix.count] as Entry)[field]));
  return {
    count,
    slots: consecutive ? null : spell(slotAt, "slot"),
    flags: uniform ? String.fromCharCode(firstFlags + CHARACTER_BASE) : spell(traitsAt, "flags"),
    vals: values.join(","),
  };
}

function characters(count: number, numberAt: (index: number) => number): string {
  let text = "";
  for (let index = 0; index < count; ) {
    // In portions, as a call takes only so many arguments.
    const codes: number[] = [];
    while (index < count && codes.length < 4096) codes.push(numberAt(index++) + CHARACTER_BASE);
    text += String.fromCharCode(...codes);
  }
  return text;
}

/** Each entry's `sequence` and `changed` are 0. It starts at the entry `first`, whose value starts at `valuesFrom`. */
export function unpack(packed: Packed, first = 0, valuesFrom = 0): Entry[] {
  if (first === packed.count) return [];
  return packed.vals
    .slice(valuesFrom)
    .split(",")
    .map((value, i) => ({
      slot: slotAt(packed, first + i),
      value,
      flags: traitsAt(packed, first + i),
      sequence: 0,
      changed: 0,
    }));
}

/** Unpacks the entries from a slot on. */
export function unpackFrom(packed: PackedWithOrigins, slot: number): { prefix: Prefix; entries: Entry[] } {
  let count = slot === 0 ? 0 : packed.count;
  let valuesEnd = slot === 0 ? -1 : packed.vals.length;
  for (; count > 0 && slotAt(packed, count - 1) >= slot; count--)
    valuesEnd = packed.vals.lastIndexOf(",", valuesEnd - 1);
  const entries = unpack(packed, count, valuesEnd + 1);
  const { length, trail } = readOrigins(packed.origins, count, entries);
  if (count === 0) return { prefix: NO_PREFIX, entries };
  const prefix = {
    count,
    slots: packed.slots === null || slotAt(packed, count - 1) === count - 1 ? null : packed.slots.slice(0, count),
    flags: packed.flags.slice(0, count),
    valsLength: valuesEnd,
    originsLength: length,
    trail,
  };
  if (isUniform(prefix.flags)) prefix.flags = prefix.flags.slice(0, 1);
  return { prefix, entries };
}

function isUniform(flags: string): boolean {
  for (let i = 1; i < flags.length; i++) if (flags[i] !== flags[0]) return false;
  return true;
}
