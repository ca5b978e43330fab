import type { Kind, Profiltyp, Richtung, Status } from "../canonical/types.js";
import type { Span } from "../common/time.js";
import type { FormatName } from "../formats/index.js";
import type { Input } from "../formats/message.js";
import type { Interval } from "./intervals.js";
import type { Unit } from "./units.js";

export type ValueStatus = Exclude<Status, "fehlend">;

/** How the readings of one source become rows of one series. The store keeps it, by these field names. */
export interface Mapping {
  /** The topic, in a format whose topic names the meter. */
  device: string;
  /** Empty in such a format. */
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
  stamped: "start" | "end" | "arrival";
  toleranceSeconds: number;
  /** By the row's timestamp. */
  valid: Span;
  /** By the message's arrival. */
  received: Span;
  exported: boolean;
  interval: Interval | undefined;
  plausibility: boolean;
  maxKw: number | undefined;
  /** The code of the register that this series is derived from. Such a mapping reads no messages itself. */
  derivedFrom: string | undefined;
}

/** A field with this value is not stored. These values are part of the store's format, unlike the config's defaults. */
export const USUAL_MAPPING = {
  key: "",
  kind: "messwert",
  richtung: "bezug",
  profiltyp: "unbekannt",
  unit: undefined,
  factor: "1",
  status: "vorlaeufig",
  stamped: "start",
  toleranceSeconds: 0,
  exported: true,
  interval: undefined,
  plausibility: true,
  maxKw: undefined,
  derivedFrom: undefined,
} satisfies Record<Exclude<keyof Mapping, "malo" | "device" | "obis" | "valid" | "received">, unknown> &
  Partial<Mapping>;

/** A mapping as the config file has it. What it adds changes no row. */
export interface ConfiguredMapping extends Mapping {
  /** The meter as its sender knows it. */
  meter: string;
  expectWithinHours: number;
}

/** All of a feed, apart from its mappings, that decides what its messages become. It holds no secret. */
export interface FeedSettings {
  name: string;
  /** The journal names the feed of a direct delivery, so a renamed feed must still answer to these. */
  formerNames: string[];
  input: Input;
  format: FormatName;
  /** The topic pattern on the broker; empty for the other inputs. */
  topic: string;
  /** The sender, where neither topic nor payload names one; else empty. */
  device: string;
  /** Values are judged by local days. */
  timezone: string;
}

export interface Feed extends FeedSettings {
  mappings: ConfiguredMapping[];
}

export interface FeedMapping {
  feed: FeedSettings;
  mapping: Mapping;
}

export function settingsOf({ name, formerNames, input, format, topic, device, timezone }: FeedSettings): FeedSettings {
  return { name, formerNames, input, format, topic, device, timezone };
}

const feedKeys = new WeakMap<FeedSettings, string>();

/** Equal for feeds with equal settings. */
export function feedKey(feed: FeedSettings): string {
  if (!feedKeys.has(feed)) feedKeys.set(feed, JSON.stringify(settingsOf(feed)));
  return feedKeys.get(feed) as string;
}

export function allMappings(feeds: Feed[]): ConfiguredMapping[] {
  return feeds.flatMap(({ mappings }) => mappings);
}

export function countMappings(feeds: Feed[]): number {
  return feeds.reduce((sum, { mappings }) => sum + mappings.filter((one) => !one.derivedFrom).length, 0);
}

export interface SeriesName {
  malo: string;
  obis: string;
  kind: Kind;
}

/** Joined, as a template's result keeps its pieces, and takes three times the memory. */
export function seriesKey({ malo, obis, kind }: SeriesName): string {
  return [malo, kind, obis].join(" ");
}

export function mappingsOfSeries(all: FeedMapping[], name: SeriesName): Mapping[] {
  return all
    .map(({ mapping }) => mapping)
    .filter(({ malo, kind, obis }) => malo === name.malo && kind === name.kind && obis === name.obis);
}

/** A source as its user would name it: by topic if that names the meter, else by device and key. */
export interface UnmappedSource {
  /** Empty if no feed claims the message. */
  feed: string;
  topic: string;
  device: string;
  key: string;
}
