import type { Kind } from "../canonical/types.js";

/** kWh for one of each unit. A power is the mean over a quarter hour. */
export const KWH_PER_UNIT = { Wh: "0.001", kWh: "1", MWh: "1000", W: "0.00025", kW: "0.25", MW: "250" } as const;
export type Unit = keyof typeof KWH_PER_UNIT;

const UNITS = Object.keys(KWH_PER_UNIT) as Unit[];
const BY_LOWER_CASE = new Map(UNITS.map((unit) => [unit.toLowerCase(), unit]));

export function isPower(unit: Unit | undefined): boolean {
  return unit?.endsWith("W") === true;
}

export function unitsFor(kind: Kind): Unit[] {
  return kind === "messwert" ? UNITS : UNITS.filter((unit) => !isPower(unit));
}

/** Letter case is free, except that a small m could as well mean milli. */
export function parseUnit(text: string): Unit | undefined {
  return text.startsWith("m") ? undefined : BY_LOWER_CASE.get(text.toLowerCase());
}
