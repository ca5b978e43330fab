import { quote } from "../common/text.js";
import { formatInstant, parseInstant, QUARTER_HOUR } from "../common/time.js";
import { maloFault } from "./malo.js";
import { HERKUENFTE, type Messwert, PROFILTYPEN, RICHTUNGEN, STATUSES, type Zaehlerstand } from "./types.js";
import { ValidationError } from "./validation-error.js";

export type Members = Record<string, unknown>;

export const MAX_INTEGER_DIGITS = 12;
export const MAX_DECIMALS = 6;
const CANONICAL_VALUE = shortestDecimal(`{0,${MAX_INTEGER_DIGITS - 1}}`, `{0,${MAX_DECIMALS - 1}}`);
export const MESSWERT_KEYS = [
  "malo",
  "timestamp",
  "resolution",
  "value",
  "status",
  "herkunft",
  "profiltyp",
  "richtung",
];
export const ZAEHLERSTAND_KEYS = ["malo", "timestamp", "value"];

export function toMesswert(members: Members): Messwert {
  checkKeys(members, MESSWERT_KEYS);
  const row: Messwert = {
    malo: malo(members),
    timestamp: timestamp(members, QUARTER_HOUR),
    resolution: oneOf(members, "resolution", ["PT15M"] as const),
    value: members.value === null ? null : value(members),
    status: oneOf(members, "status", STATUSES),
    herkunft: members.herkunft === null ? null : oneOf(members, "herkunft", HERKUENFTE),
    profiltyp: oneOf(members, "profiltyp", PROFILTYPEN),
    richtung: oneOf(members, "richtung", RICHTUNGEN),
  };
  for (const field of ["value", "herkunft"] as const) {
    if ((row[field] === null) !== (row.status === "fehlend")) {
      throw new ValidationError(
        field,
        "null_iff_fehlend",
        `must be null exactly when status is fehlend, not ${row.status}`,
      );
    }
  }
  if (row.status === "wahr" && row.herkunft !== "fremd") {
    throw new ValidationError("herkunft", "wahr_needs_fremd", "must be fremd when status is wahr");
  }
  return row;
}

export function toZaehlerstand(members: Members): Zaehlerstand {
  checkKeys(members, ZAEHLERSTAND_KEYS);
  return { malo: malo(members), timestamp: timestamp(members, 1), value: value(members) };
}

export function unknownKey(key: string): ValidationError {
  return new ValidationError(key, "unknown_key", "is not a key of this kind of row");
}

function checkKeys(members: Members, keys: string[]): void {
  for (const key of Object.keys(members)) if (!keys.includes(key)) throw unknownKey(key);
  for (const key of keys) {
    if (members[key] === undefined)
      throw new ValidationError(key, "missing_key", "is missing; null must be written too");
  }
}

function text(members: Members, field: string): string {
  const member = members[field];
  if (typeof member !== "string") throw new ValidationError(field, "type", "must be a string");
  return member;
}

function oneOf<T extends string>(members: Members, field: string, allowed: readonly T[]): T {
  const member = text(members, field) as T;
  if (allowed.includes(member)) return member;
  throw new ValidationError(field, "enum", `${quote(member)} is not one of ${allowed.join(", ")}`);
}

function malo(members: Members): string {
  const member = text(members, "malo");
  const fault = maloFault(member);
  if (fault) throw fault;
  return member;
}

function timestamp(members: Members, step: number): string {
  const member = text(members, "timestamp");
  if (!/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/.test(member)) {
    throw new ValidationError("timestamp", "format", `${quote(member)} is not of the form YYYY-MM-DDTHH:MM:SSZ`);
  }
  const time = parseInstant(member);
  if (time === undefined || member < "1900") {
    throw new ValidationError("timestamp", "range", `${member} is not a real date and time in 1900 to 9999`);
  }
  if (time % step !== 0) throw new ValidationError("timestamp", "raster", `${member} does not start a quarter hour`);
  return member;
}

export function isCanonicalValue(text: string): boolean {
  return CANONICAL_VALUE.test(text);
}

function value(members: Members): string {
  const member = text(members, "value");
  if (isCanonicalValue(member)) return member;
  if (!shortestDecimal("*", "*").test(member)) {
    throw new ValidationError("value", "format", `${quote(member)} is not a decimal in its shortest form, such as 1.5`);
  }
  const limits = `${MAX_INTEGER_DIGITS} integer digits or ${MAX_DECIMALS} decimals`;
  throw new ValidationError("value", "range", `${quote(member)} has more than ${limits}`);
}

/** The arguments say how many digits may follow the first, and precede the last. */
function shortestDecimal(integerDigits: string, decimals: string): RegExp {
  return new RegExp(`^(?!-0$)-?(?:0|[1-9]\\d${integerDigits})(?:\\.\\d${decimals}[1-9])?$`);
}

/** Respells what code may pass in other forms. Whatever would need rounding is left as it is, and so refused. */
export function respell(draft: object): Members {
  const members: Members = { ...draft };
  if (members.timestamp instanceof Date) members.timestamp = members.timestamp.toJSON() ?? "Invalid Date";
  if (typeof members.timestamp === "string" && !/[.,]\d*[1-9]/.test(members.timestamp)) {
    const time = parseInstant(members.timestamp);
    if (time !== undefined) members.timestamp = formatInstant(time);
  }
  if (typeof members.value === "string") {
    const [, integer, decimals] = /^(-?\d+)(?:\.(?=\d)(\d*[1-9])?0*)?$/.exec(members.value) ?? [];
    if (integer !== undefined) members.value = decimals ? `${integer}.${decimals}` : integer.replace(/^-0$/, "0");
  }
  return members;
}
