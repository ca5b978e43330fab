import type { Kind, Messwert, Zaehlerstand } from "../canonical/types.js";
import { getOrAdd } from "../common/collections.js";
import { Failure } from "../common/errors.js";
import { parseInstant, type Seconds } from "../common/time.js";
import {
  HAS_QUALITY,
  HERKUNFT,
  INTERVAL,
  lineFlags,
  RICHTUNG,
  STATED_INTERVAL,
  TRUSTED,
  type ValueFlags,
} from "../mapping/flags.js";
import { OF_REGISTER } from "../mapping/mapping-table.js";
import type { FileReading } from "./file-reading.js";
import { type Target, targetAt } from "./targets.js";

/** Takes canonical rows, from JSON lines or from our own tables. They were rows once, so none is held. */
export class CanonicalRows {
  private readonly known = new Map<string, Target[]>();

  constructor(private readonly reading: FileReading) {
    const { column, unit, stamped, factor, status } = reading.options;
    for (const [flag, given] of Object.entries({ column, unit, stamped, factor, status }))
      if (given !== undefined)
        throw new Failure(`--${flag} is for load profiles, and these are canonical rows; leave it out`);
    reading.facts.push("canonical rows", "kWh", "stamped at the start");
  }

  add(row: Messwert | Zaehlerstand, line: number, obis?: string): void {
    const { staging } = this.reading;
    const [time, flags] = [parseInstant(row.timestamp) as Seconds, this.flagsOf(row)];
    if (row.value === null) {
      staging.skip("fehlend");
      return;
    }
    const target = targetAt(this.targetsOf(row.malo, kindOf(row), flags, obis), time);
    if (target) staging.add(staging.seriesOf(target), time, row.value, flags, line);
    else staging.skip("of other MaLos");
  }

  flagsOf(row: Messwert | Zaehlerstand): ValueFlags {
    const marks = TRUSTED | this.reading.marks;
    if (!("status" in row)) return lineFlags({ ...OF_REGISTER, exported: false }) | marks;
    const line = HERKUNFT.set(lineFlags({ ...row, exported: false }), row.herkunft ?? "fremd");
    return INTERVAL.set(line | marks | HAS_QUALITY | STATED_INTERVAL, "15m");
  }

  /** None for a MaLo that `--malo` leaves out. */
  targetsOf(malo: string, kind: Kind, flags: ValueFlags, obis = this.reading.options.obis): Target[] {
    const { targets, options } = this.reading;
    const richtung = kind === "messwert" ? RICHTUNG.of(flags) : undefined;
    return getOrAdd(this.known, `${malo} ${richtung} ${obis}`, () =>
      options.malos?.includes(malo) === false
        ? []
        : targets.find({ kind, malos: [malo], obis, richtung, canonical: true }),
    );
  }
}

function kindOf(row: Messwert | Zaehlerstand): Kind {
  return "status" in row ? "messwert" : "zaehlerstand";
}
