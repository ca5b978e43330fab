import type { Kind, Richtung } from "../canonical/types.js";

export interface Obis {
  /** The one spelling under which the series is stored. */
  code: string;
  /** Undefined where the code does not make it certain. */
  kind: Kind | undefined;
  richtung: Richtung | undefined;
}

const OBIS = /^(?:(\d{1,3})-(\d{1,3}):)?(\d{1,3})\.(\d{1,3})\.(\d{1,3})(?:\*(\d{1,3}))?(?:[ _]*([A-Z]\.\d\d[A-Z]?))?$/i;
const NAMED = new Map([
  ["consumption", "1-1:1.9.0"],
  ["feed_in", "1-1:2.9.0"],
]);
const KIND_BY_D: Record<number, Kind> = { 8: "zaehlerstand", 9: "messwert", 29: "messwert" };
const RICHTUNG_BY_C: Record<number, Richtung> = { 1: "bezug", 2: "einspeisung" };
/** The other Austrian suffixes are community shares, where C = 2 can belong to a consumer. */
const PHYSICAL_SUFFIXES = ["", "G.01", "P.01"];
const ELECTRICITY = 1;

/** Reads `A-B:C.D.E*F` with an optional Austrian suffix, or the short form `C.D.E`. */
export function parseObis(text: string): Obis | undefined {
  const match = OBIS.exec(text);
  if (!match) return undefined;
  const group = (index: number, absent: number): number => Number(match[index] ?? absent);
  const [a, b, c, d, e, f] = [group(1, 1), group(2, 0), group(3, 0), group(4, 0), group(5, 0), group(6, 255)];
  if (Math.max(a, b, c, d, e, f) > 255) return undefined;
  const suffix = match[7]?.toUpperCase() ?? "";
  return {
    code: `${a}-${b}:${c}.${d}.${e}${f === 255 ? "" : `*${f}`}${suffix && ` ${suffix}`}`,
    kind: KIND_BY_D[d],
    richtung: a === ELECTRICITY && PHYSICAL_SUFFIXES.includes(suffix) ? RICHTUNG_BY_C[c] : undefined,
  };
}

/** The code that a key or a topic's last level stands for, if any. */
export function impliedObis(name: string): Obis | undefined {
  return parseObis(NAMED.get(name) ?? name);
}

/** Whether the code is that of an import or export register, which never falls. A net register may. */
export function onlyRises(code: string): boolean {
  return /:[12]\./.test(code);
}

/** The code of the quarter hours that are derived from a register. */
export function derivedCode(code: string): string {
  return code.replace(/(?<=:\d+\.)\d+/, "9");
}
