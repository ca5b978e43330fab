import type { Kind, Profiltyp, Richtung, Status } from "../canonical/types.js";
import type { Span } from "../common/time.js";
import type { FormatName } from "../formats/index.js";
import type { Input } from "../formats/message.js";
import type { Unit } from "./units.js";

export type ValueStatus = Exclude<Status, "fehlend">;

/** How the readings of one source become rows of one series. */
export interface Mapping {
  /** The topic, in the EnerChart format. */
  device: string;
  /** Empty in the EnerChart format. */
  key: string;
  malo: string;
  obis: string;
  kind: Kind;
  richtung: Richtung;
  profiltyp: Profiltyp;
  /** Undefined only where each record states its own. */
  unit: Unit | undefined;
  /** An exact decimal. */
  factor: string;
  status: ValueStatus;
  stamped: "start" | "end";
  toleranceSeconds: number;
  /** By the row's timestamp. */
  valid: Span;
  /** By the message's arrival. */
  received: Span;
  expectWithinHours: number;
  exported: boolean;
}

/** All of a feed that decides what its messages become. It is plain data and holds no secret. */
export interface Feed {
  name: string;
  /** The journal names the feed of a direct delivery, so a renamed feed must still answer to these. */
  formerNames: string[];
  input: Input;
  format: FormatName;
  /** The topic pattern on the broker; empty for the other inputs. */
  topic: string;
  /** The sender, where neither topic nor payload names one; else empty. */
  device: string;
  mappings: Mapping[];
}

export function countMappings(feeds: Feed[]): number {
  return feeds.reduce((sum, { mappings }) => sum + mappings.length, 0);
}

export interface SeriesName {
  malo: string;
  obis: string;
  kind: Kind;
}

export function seriesKey({ malo, obis, kind }: SeriesName): string {
  return `${malo} ${kind} ${obis}`;
}

/** A source as its user would name it: by topic in the EnerChart format, else by device and key. */
export interface UnmappedSource {
  /** Empty if no feed claims the message. */
  feed: string;
  topic: string;
  device: string;
  key: string;
}
