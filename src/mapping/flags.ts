import type { Herkunft, Profiltyp, Richtung, Status } from "../canonical/types.js";
import { codeTable } from "../common/collections.js";
import type { Interval } from "./intervals.js";

/**
 * All that a stored value carries besides its time and number, as bits. The lowest seven are what a canonical line
 * needs. Every number in this file is part of the store's format.
 */
export type ValueFlags = number;

/** Some neighbouring bits that hold one of several names. */
class Field<Name extends string> {
  readonly mask: number;
  private readonly table: ReturnType<typeof codeTable<Name>>;

  constructor(
    private readonly lowestBit: number,
    bits: number,
    codes: Record<Name, number>,
  ) {
    this.mask = (2 ** bits - 1) << lowestBit;
    this.table = codeTable(codes);
  }

  of(flags: ValueFlags): Name {
    return this.table.names[(flags & this.mask) >> this.lowestBit] as Name;
  }

  set(flags: ValueFlags, name: Name): ValueFlags {
    return (flags & ~this.mask) | (this.table.codes[name] << this.lowestBit);
  }
}

export const STATUS = new Field<Status>(0, 2, { wahr: 0, vorlaeufig: 1, ersatzwert: 2, fehlend: 3 });
export const PROFILTYP = new Field<Profiltyp>(2, 2, { haushalt: 0, gewerbe: 1, industrie: 2, unbekannt: 3 });
export const RICHTUNG = new Field<Richtung>(4, 1, { bezug: 0, einspeisung: 1 });
export const EXPORTED = 1 << 5;
export const HERKUNFT = new Field<Herkunft>(6, 1, { fremd: 0, mqa: 1 });
export const LINE_FLAGS = 0x7f;

/** The status is the sender's own quality. */
export const HAS_QUALITY = 1 << 7;
/** The interval is certain, as the sender stated it or we computed the value. */
export const STATED_INTERVAL = 1 << 8;
/** It came from a broker and may have been retained, so a retained message can be its correction. */
export const MAYBE_RETAINED = 1 << 9;
export const STAMPED_AT_END = 1 << 10;
/** It was sent as mean power, and is stored as the energy of a quarter hour at that power. */
export const FROM_POWER = 1 << 11;
/** No plausibility rule applies. */
export const TRUSTED = 1 << 12;
export const LOOKS_LIKE_UPTIME = 1 << 13;

export const INTERVAL = new Field<Interval | "unknown">(14, 3, {
  unknown: 0,
  "1m": 1,
  "3m": 2,
  "5m": 3,
  "15m": 4,
  "30m": 5,
  "1h": 6,
  "1d": 7,
});

export const ROLE = new Field(17, 3, {
  /** What a sender said. */
  reading: 0,
  /** Only the time of a reading that was off the raster. It can show that values come more often than is mapped. */
  stamp: 1,
  /** A quarter hour added up from its parts. */
  sum: 2,
  /** A quarter hour derived from a register. */
  derived: 3,
  /** A register reading just outside its mapping's validity. It is the far end of the first or last quarter hour. */
  edge: 4,
  /** What a person has set, or without a value withdrawn. */
  repair: 5,
});
export type Role = ReturnType<typeof ROLE.of>;

export const VERDICT = new Field(20, 4, {
  /** Not judged yet. */
  new: 0,
  row: 1,
  /** A row with which a register starts a new course. */
  reset: 2,
  coarse: 3,
  /** Other values stand for its time, such as the sum that it is part of. */
  unused: 4,
  // The rest are held.
  interval_unknown: 5,
  interval_misfit: 6,
  interval_finer: 7,
  parts_missing: 8,
  over_max_kw: 9,
  over_household: 10,
  spike: 11,
  uptime: 12,
  glitch: 13,
  too_fast: 14,
  like_day_total: 15,
});
export type Verdict = ReturnType<typeof VERDICT.of>;
export type HeldVerdict = Exclude<Verdict, "new" | "row" | "reset" | "coarse" | "unused">;

/** How far the tolerance moved a stamp, in fifteenths of the raster: -7 to 7, in four bits with a sign. */
const SHIFT_BIT = 24;
export const SHIFTS_PER_RASTER = 15;

export function shiftOf(flags: ValueFlags): number {
  return (flags << (28 - SHIFT_BIT)) >> 28;
}

export function withShift(flags: ValueFlags, shift: number): ValueFlags {
  return (flags & ~(15 << SHIFT_BIT)) | ((shift & 15) << SHIFT_BIT);
}

/** It came from a file, and no sender has confirmed it. */
export const IMPORTED = 1 << 28;
/** It was imported without `--replace`, so it gives way to whatever else is there. */
export const FILLS_ONLY = 1 << 29;
/** It is later than the repair of its place, but only repeats the value that the repair overruled. */
export const REPEATS_REPAIRED = 1 << 30;

export interface LineFields {
  status: Status;
  profiltyp: Profiltyp;
  richtung: Richtung;
  exported: boolean;
}

export function lineFlags({ status, profiltyp, richtung, exported }: LineFields): ValueFlags {
  return RICHTUNG.set(PROFILTYP.set(STATUS.set(exported ? EXPORTED : 0, status), profiltyp), richtung);
}

export function isExported(flags: ValueFlags): boolean {
  return (flags & EXPORTED) !== 0;
}

/** Best first. */
const STATUS_BY_QUALITY: readonly Status[] = ["wahr", "ersatzwert", "vorlaeufig"];

/** Undefined if the quality is not 1, 2 or 3. */
export function withQuality(flags: ValueFlags, quality: number): ValueFlags | undefined {
  const status = STATUS_BY_QUALITY[quality - 1];
  return status && STATUS.set(flags, status) | HAS_QUALITY;
}

/** Positive if the first is of better quality; 0 if they are equal, or one has none. */
export function compareQuality(one: ValueFlags, other: ValueFlags): number {
  if (!(one & other & HAS_QUALITY)) return 0;
  return STATUS_BY_QUALITY.indexOf(STATUS.of(other)) - STATUS_BY_QUALITY.indexOf(STATUS.of(one));
}
