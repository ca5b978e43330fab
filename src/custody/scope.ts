import { groupBy } from "../common/collections.js";
import { contains, QUARTER_HOUR, type Seconds } from "../common/time.js";
import { MappingTable } from "../mapping/mapping-table.js";
import { meteringPointIn } from "../mapping/metering-point.js";
import {
  allMappings,
  type Feed,
  type FeedMapping,
  type Mapping,
  type SeriesName,
  seriesKey,
  settingsOf,
} from "../mapping/types.js";
import { findEdits } from "../replay/edits.js";
import { meterOf } from "../store/former-mappings.js";
import type { Store } from "../store/store.js";

/** What is to be erased. With neither MaLos nor meters, it is everyone's. */
export interface Erasure {
  malos: string[];
  meters: string[];
  /** A local midnight, or infinite. */
  to: Seconds;
}

/** Tells whose a reading is, by every mapping that the customer ever had and all that others have now. */
export class Scope {
  readonly isEveryone: boolean;
  /** To read messages by. The same MaLo can be in it several times. */
  readonly table: MappingTable;
  /** The customer's, past and present. */
  readonly mappings: FeedMapping[] = [];
  readonly malos: Set<string>;
  /** The customer's devices and meters. */
  readonly names: Set<string>;
  private readonly own = new Set<Mapping>();
  private readonly byDevice: Map<string, Mapping[]>;
  private readonly bySeries: Map<string, Mapping[]>;

  constructor(
    store: Store,
    feeds: Feed[],
    readonly erasure: Erasure,
  ) {
    const { malos, meters } = erasure;
    this.isEveryone = malos.length + meters.length === 0;
    const current = [...store.mappings.changedAfter(0)].map(([, mappings]) => mappings);
    const versions = [...current, ...findEdits(store, feeds).map(({ after }) => after)];
    this.names = new Set(meters);
    const sources = new Set<string>();
    const sourceOf = ({ malo, device }: Mapping): string => `${malo} ${device}`;
    const claim = (mapping: Mapping, meter: string | undefined): boolean => {
      const isOwn = malos.includes(mapping.malo) || this.isMeter(mapping.device) || meters.includes(meter ?? "");
      if (isOwn) for (const name of [mapping.device, meter ?? mapping.device]) this.names.add(name);
      if (isOwn) sources.add(sourceOf(mapping));
      return isOwn;
    };
    for (const mapping of allMappings(feeds)) claim(mapping, mapping.meter);
    for (const stored of this.isEveryone ? [] : store.formerMappings.all()) {
      const all = store.mappings.read(stored.malo, stored.list);
      versions.push(all.filter(({ mapping }) => claim(mapping, meterOf(stored, mapping)?.meter)));
    }
    this.table = new MappingTable(
      feeds.map(settingsOf),
      versions.map((mappings, index) => [String(index), mappings]),
    );
    this.mappings = versions.flat().filter(({ mapping }) => sources.has(sourceOf(mapping)));
    for (const { mapping } of this.mappings) this.own.add(mapping);
    this.malos = new Set([...malos, ...this.mappings.map(({ mapping }) => mapping.malo)]);
    this.byDevice = groupBy(
      this.isEveryone ? [] : versions.flat().map(({ mapping }) => mapping),
      ({ device }) => device,
    );
    this.bySeries = groupBy(this.own, seriesKey);
  }

  /** Whether an entry that a mapping makes of a sender's reading is to go. */
  takes(mapping: Mapping, time: Seconds): boolean {
    return this.isOld(mapping, time) && (this.isEveryone || this.own.has(mapping));
  }

  /** The same for a value of a series, wherever it came from. `slack` is how far outside a validity it may lie. */
  takesValue(series: SeriesName, time: Seconds, slack: Seconds = 0): boolean {
    if (!this.isOld(series, time)) return false;
    if (this.isEveryone || this.erasure.malos.includes(series.malo)) return true;
    const own = this.bySeries.get(seriesKey(series)) ?? [];
    return own.some(({ valid }) => time >= valid.from - slack && time < valid.to + slack);
  }

  /** The same for what a device has sent and no mapping makes an entry of. It stays while it may be another MaLo's. */
  takesUnread(device: string | undefined, key: string | undefined, time: Seconds): boolean {
    if (time >= this.erasure.to) return false;
    if (this.isEveryone || device === undefined) return this.isEveryone;
    if (this.isMeter(device)) return true;
    const valid = (this.byDevice.get(device) ?? []).filter((mapping) => contains(mapping.valid, time));
    const keyed = valid.filter((mapping) => mapping.key === key);
    return valid.length > 0 && (keyed.length > 0 ? keyed : valid).every((mapping) => this.own.has(mapping));
  }

  private isMeter(device: string): boolean {
    const { meters } = this.erasure;
    return meters.length > 0 && (meters.includes(device) || meters.includes(meteringPointIn(device) ?? device));
  }

  /** A register's state at `to` can rest on a reading of the quarter hour before. */
  private isOld({ kind }: SeriesName, time: Seconds): boolean {
    return kind === "messwert" ? time < this.erasure.to : time <= this.erasure.to - QUARTER_HOUR;
  }
}
