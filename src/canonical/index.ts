import { Json, OBJECT, ROOT, STRING } from "../common/json.js";
import {
  MESSWERT_KEYS,
  type Members,
  respell,
  toMesswert,
  toZaehlerstand,
  unknownKey,
  ZAEHLERSTAND_KEYS,
} from "./fields.js";
import type { Draft, Messwert, Zaehlerstand } from "./types.js";
import { ValidationError } from "./validation-error.js";

export { isMalo, maloCheckDigit } from "./malo.js";
export type { Draft, Herkunft, Messwert, Profiltyp, Richtung, Status, Zaehlerstand } from "./types.js";
export { type Rule, ValidationError } from "./validation-error.js";

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const json = new Json();

/** Reads one Messwert strictly. @throws {ValidationError} */
export function parseMesswert(input: string | Uint8Array): Messwert {
  return toMesswert(readMembers(input, MESSWERT_KEYS));
}

/** Reads one Zaehlerstand strictly. @throws {ValidationError} */
export function parseZaehlerstand(input: string | Uint8Array): Zaehlerstand {
  return toZaehlerstand(readMembers(input, ZAEHLERSTAND_KEYS));
}

/** The one canonical spelling of a Messwert, without a line break. @throws {ValidationError} */
export function serializeMesswert(row: Draft<Messwert>): string {
  return JSON.stringify(toMesswert(respell(row)));
}

/** The one canonical spelling of a Zaehlerstand, without a line break. @throws {ValidationError} */
export function serializeZaehlerstand(row: Draft<Zaehlerstand>): string {
  return JSON.stringify(toZaehlerstand(respell(row)));
}

function readMembers(input: string | Uint8Array, keys: string[]): Members {
  const fault = json.parse(decode(input));
  if (fault) throw new ValidationError(null, "json", `not JSON: ${fault.message}`);
  if (json.kind(ROOT) !== OBJECT)
    throw new ValidationError(null, "not_an_object", `${json.describe(ROOT)}, not an object`);
  const members: Members = {};
  for (let key = json.first(ROOT); key < json.after(ROOT); key = json.nextKey(key)) {
    const name = keys[keys.indexOf(json.text(key))];
    if (name === undefined) throw unknownKey(json.text(key));
    if (members[name] !== undefined) throw new ValidationError(name, "duplicate_key", "is given twice");
    const value = json.after(key);
    members[name] = json.kind(value) === STRING ? json.text(value) : JSON.parse(json.raw(value));
  }
  return members;
}

function decode(input: string | Uint8Array): string {
  let text: string;
  try {
    text = typeof input === "string" ? input : utf8.decode(input);
  } catch {
    throw new ValidationError(null, "encoding", "not valid UTF-8");
  }
  if (text.startsWith("\ufeff")) throw new ValidationError(null, "encoding", "starts with a byte order mark");
  if (text.includes("\0"))
    throw new ValidationError(null, "encoding", "holds NUL bytes, as UTF-16 does; it must be UTF-8");
  return text;
}
