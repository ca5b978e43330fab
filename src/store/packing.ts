import type { Kind } from "../canonical/types.js";
import { Calendar } from "../common/calendar.js";
import { floorTo, HOUR, QUARTER_HOUR, type Seconds, type Span } from "../common/time.js";
import { type Entry, isRow, type Row } from "../mapping/entry.js";
import { LINE_FLAGS, type ValueFlags } from "../mapping/flags.js";
import { type Expectation, readDetails, writeDetails } from "./details.js";

/** How far apart the possible times of rows are. */
export const STEP: Record<Kind, Seconds> = { messwert: QUARTER_HOUR, zaehlerstand: 1 };
/** No block is longer. */
export const LONGEST_BLOCK = 26 * HOUR;
/** An SQL condition for the blocks or revisions that touch the span from `@from` to `@to`. */
export const TOUCHES_SPAN = `start > @from - ${LONGEST_BLOCK} AND start + seconds > @from AND start < @to`;
/** Added to a slot or to flags to make a character that SQLite takes as text. */
const CHARACTER_BASE = 32;

/** The block that a time belongs to: its local day, or for a register an hour of that. */
export function blockSpan(kind: Kind, timezone: string, time: Seconds): Span {
  const day = Calendar.of(timezone).dayOf(time);
  if (kind === "messwert") return day;
  const from = day.from + floorTo(time - day.from, HOUR);
  return { from, to: Math.min(from + HOUR, day.to) };
}

/** A block's rows as text, so that the SQL views can read them and export can copy them. */
export interface PackedRows {
  start: Seconds;
  count: number;
  /** One character for each row's number of steps from the start; only the first row's if the others follow it. */
  slots: string;
  /** One character for each row, or one for all. */
  flags: string;
  /** Separated by commas. */
  vals: string;
}

/** Any entries. The values of the rows stand apart from those of the others. */
export interface PackedEntries {
  vals: string;
  otherVals: string;
  details: string;
}

export function slotAt({ slots }: Pick<PackedRows, "slots">, index: number): number {
  return (slots.length === 1 ? slots.charCodeAt(0) + index : slots.charCodeAt(index)) - CHARACTER_BASE;
}

export function flagsAt({ flags }: Pick<PackedRows, "flags">, index: number): ValueFlags {
  return flags.charCodeAt(flags.length === 1 ? 0 : index) - CHARACTER_BASE;
}

export function packRows(rows: Row[], start: Seconds, step: Seconds): PackedRows {
  const flags = (rows[0]?.flags ?? 0) & LINE_FLAGS;
  const isUniform = rows.every((row) => (row.flags & LINE_FLAGS) === flags);
  return {
    start,
    count: rows.length,
    slots: appendSlots({ start, count: 0, slots: "" }, rows, step),
    flags: characters(isUniform ? [flags] : rows.map((row) => row.flags & LINE_FLAGS)),
    vals: joinValues(rows),
  };
}

/** The slots of packed rows, and of more behind them. */
export function appendSlots(packed: Omit<PackedRows, "flags" | "vals">, rows: Row[], step: Seconds): string {
  const { start, count, slots } = packed;
  const slotOf = ({ time }: Row): number => (time - start) / step;
  if (rows.length === 0) return slots;
  const first = count === 0 ? slotOf(rows[0] as Row) : slotAt(packed, 0);
  if (slotOf(rows.at(-1) as Row) === first + count + rows.length - 1) return slots || characters([first]);
  return characters([...Array.from({ length: count }, (_, index) => slotAt(packed, index)), ...rows.map(slotOf)]);
}

export function packEntries(
  entries: Entry[],
  expected: Expectation,
  vals = joinValues(entries.filter(isRow)),
): PackedEntries {
  return {
    vals,
    otherVals: joinValues(entries.filter((entry) => !isRow(entry))),
    details: writeDetails(entries, expected),
  };
}

/** `resolve` turns the change of a replay, which is negative, into its sequence number. */
export function unpackEntries(packed: PackedEntries, start: Seconds, resolve: (change: number) => number): Entry[] {
  const entries = readDetails(packed.details, start);
  const [vals, otherVals] = [packed.vals.split(","), packed.otherVals.split(",")];
  let [row, other] = [0, 0];
  for (const entry of entries) {
    entry.value = (isRow(entry) ? vals[row++] : otherVals[other++]) as string;
    if (entry.changeSequence < 0) entry.changeSequence = resolve(entry.changeSequence);
  }
  return entries;
}

export function joinValues(rows: Row[]): string {
  return rows.map(({ value }) => value).join(",");
}

/** A block has at most an hour of seconds, which is few enough for one call. */
function characters(numbers: number[]): string {
  return String.fromCharCode(...numbers.map((number) => number + CHARACTER_BASE));
}
