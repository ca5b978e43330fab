import type { Calendar } from "../common/calendar.js";
import type { Seconds } from "../common/time.js";
import type { ValueFlags } from "../mapping/flags.js";
import type { ValueStatus } from "../mapping/types.js";
import type { Unit } from "../mapping/units.js";
import type { Staging } from "./staging.js";
import type { Targets } from "./targets.js";

/** What a person says of a file that the file does not say itself. */
export interface FileOptions {
  malos?: string[];
  meter?: string;
  obis?: string;
  column?: string;
  unit?: Unit;
  stamped?: "start" | "end";
  factor?: string;
  status?: ValueStatus;
  decimal?: "comma" | "point";
  encoding?: string;
}

/** What a reader of one file is given, and where it puts what it finds. */
export interface FileReading {
  options: FileOptions;
  calendar: Calendar;
  now: Seconds;
  targets: Targets;
  staging: Staging;
  /** Flags that every value gets. */
  marks: ValueFlags;
  /** How the file was read, in words. */
  facts: string[];
}
