import { getOrAdd } from "../common/collections.js";
import type { Seconds, Span } from "../common/time.js";
import { FROM_POWER, INTERVAL, lineFlags, STAMPED_AT_END, TRUSTED, type ValueFlags } from "./flags.js";
import { rasterOf } from "./intervals.js";
import { Router } from "./router.js";
import { type FeedMapping, type FeedSettings, feedKey, type Mapping } from "./types.js";
import { isPower } from "./units.js";
import { type Convert, Converters } from "./values.js";

/** The mapping that an entry comes by. */
export interface EntryMapping extends FeedMapping {
  flags: ValueFlags;
  /** All mappings of its MaLo, itself included. */
  siblings: FeedMapping[];
  /** For the one who takes its entries. */
  sink: unknown;
}

/** A mapping made ready for use. What every reading needs is right here, as 10,000 mappings do not fit a processor's cache. */
export interface ResolvedMapping extends EntryMapping {
  valid: Span;
  received: Span;
  stamped: Mapping["stamped"];
  /** 1 for a register. */
  raster: Seconds;
  /** Undefined if each record states its unit. */
  convert: Convert | undefined;
  /** The same source's mapping for another time. */
  next: ResolvedMapping | undefined;
}

/** One feed's mappings, by key and then device, as a feed has few keys and many devices. */
export class FeedTable extends Router {
  readonly byKey = new Map<string, Map<string, ResolvedMapping>>();

  /** False for the old form of a feed. */
  isConfigured = false;

  hasDevice(device: string): boolean {
    for (const devices of this.byKey.values()) if (devices.has(device)) return true;
    return false;
  }
}

/**
 * The mappings by which messages are read. Each MaLo's can be replaced on their own. While an edit of a feed waits for
 * `replay --apply`, the feed is here twice: as configured, and in the old form that some MaLos are still read by.
 */
export class MappingTable {
  /** The configured feeds come first. */
  readonly feeds: FeedTable[] = [];
  readonly converters = new Converters();
  /** Rises with every change. */
  version = 0;
  /** The number of mappings. */
  size = 0;
  private readonly byFeedKey = new Map<string, FeedTable>();
  private readonly byMalo = new Map<string, FeedMapping[]>();

  constructor(configured: FeedSettings[], mappingsByMalo: Iterable<[string, FeedMapping[]]> = []) {
    for (const feed of configured) this.tableOf(feed).isConfigured = true;
    for (const [malo, mappings] of mappingsByMalo) this.set(malo, mappings);
  }

  of(malo: string): FeedMapping[] {
    return this.byMalo.get(malo) ?? [];
  }

  set(malo: string, siblings: FeedMapping[]): void {
    for (const { feed, mapping } of this.byMalo.get(malo) ?? []) this.remove(feed, mapping);
    this.size += siblings.length - (this.byMalo.get(malo)?.length ?? 0);
    this.byMalo.set(malo, siblings);
    this.version++;
    for (const { feed, mapping } of siblings) {
      if (mapping.derivedFrom) continue;
      const devices = getOrAdd(this.tableOf(feed).byKey, mapping.key, () => new Map<string, ResolvedMapping>());
      const { valid, received, stamped, unit, factor } = mapping;
      const raster = mapping.kind === "messwert" ? rasterOf(mapping.interval) : 1;
      const convert = unit && this.converters.for(unit, factor, raster);
      const next = devices.get(mapping.device);
      const flags = flagsOf(mapping);
      devices.set(mapping.device, {
        feed,
        mapping,
        flags,
        valid,
        received,
        stamped,
        raster,
        convert,
        next,
        siblings,
        sink: undefined,
      });
    }
  }

  private remove(feed: FeedSettings, mapping: Mapping): void {
    if (mapping.derivedFrom) return;
    const table = this.tableOf(feed);
    const devices = table.byKey.get(mapping.key) as Map<string, ResolvedMapping>;
    const rest = without(devices.get(mapping.device), mapping);
    if (rest) devices.set(mapping.device, rest);
    else devices.delete(mapping.device);
    if (devices.size === 0) table.byKey.delete(mapping.key);
    if (table.byKey.size > 0 || table.isConfigured) return;
    this.feeds.splice(this.feeds.indexOf(table), 1);
    this.byFeedKey.delete(feedKey(feed));
  }

  private tableOf(feed: FeedSettings): FeedTable {
    return getOrAdd(this.byFeedKey, feedKey(feed), () => {
      const table = new FeedTable(feed);
      this.feeds.push(table);
      return table;
    });
  }
}

function without(first: ResolvedMapping | undefined, mapping: Mapping): ResolvedMapping | undefined {
  if (!first || first.mapping === mapping) return first?.next;
  first.next = without(first.next, mapping);
  return first;
}

export const OF_REGISTER = { status: "vorlaeufig", profiltyp: "unbekannt", richtung: "bezug" } as const;

export function flagsOf(mapping: Mapping): ValueFlags {
  const { interval = "unknown", stamped, unit, plausibility } = mapping;
  const marks = (stamped === "end" ? STAMPED_AT_END : 0) | (isPower(unit) ? FROM_POWER : 0);
  // A register's line has none of these fields, so an edit of them must not change its entries.
  const line = mapping.kind === "messwert" ? mapping : { ...OF_REGISTER, exported: mapping.exported };
  return INTERVAL.set(lineFlags(line) | marks | (plausibility ? 0 : TRUSTED), interval);
}
