import { getOrAdd } from "../common/collections.js";
import { ALL_TIME, type Span } from "../common/time.js";
import { type FeedMapping, type FeedSettings, feedKey, type Mapping } from "../mapping/types.js";
import { checked } from "./checksums.js";
import type { Database } from "./database.js";

/** The mappings by which one MaLo's messages are read. */
export interface InForce {
  malo: string;
  /** Rises with every change, over all MaLos. */
  version: number;
  /** False after a conversion from an earlier format, until a replay has compared the values with the journal. */
  verified: boolean;
  mappings: FeedMapping[];
}

/** A field with this value is not stored. These values are part of the store's format, unlike the config's defaults. */
const USUAL = {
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
const OPTIONAL = Object.keys(USUAL) as (keyof typeof USUAL)[];
const NONE = "[]";

type StoredSpan = [from: number | null, to: number | null] | undefined;
type Row = [malo: string, version: number, verified: number, list: string];

/** All of a mapping but its MaLo, in a form that is equal for equal mappings. */
export function describeMapping(mapping: Mapping): Record<string, unknown> {
  const span = ({ from, to }: Span): number[] | undefined =>
    from === ALL_TIME.from && to === ALL_TIME.to ? undefined : [from, to];
  const { device, obis, valid, received } = mapping;
  const described: Record<string, unknown> = { device, obis, valid: span(valid), received: span(received) };
  for (const field of OPTIONAL) if (mapping[field] !== USUAL[field]) described[field] = mapping[field];
  return described;
}

/** The mappings in force. They differ from the config's while an edit has not taken effect. */
export class MappingsInForce {
  private readonly feedsById = new Map<number, FeedSettings>();
  private readonly idsByFeed = new Map<string, number | undefined>();

  constructor(private readonly db: Database) {}

  forget(): void {
    this.feedsById.clear();
    this.idsByFeed.clear();
  }

  version(): number {
    return this.db.value<number>("SELECT coalesce(max(version), 0) FROM mappings") as number;
  }

  get(malo: string): InForce {
    const [row] = this.db.tuples<Row>("SELECT * FROM mappings WHERE malo = ?", malo);
    return this.decode(row ?? [malo, 0, 1, NONE]);
  }

  *changedAfter(version: number): Generator<[malo: string, mappings: FeedMapping[]]> {
    for (const row of this.db.tuples<Row>("SELECT * FROM mappings WHERE version > ?", version))
      yield [row[0], this.decode(row).mappings];
  }

  /** The MaLos that are not verified to follow the wanted mappings. Without `malos`, it looks at all. */
  differingFrom(wanted: Map<string, FeedMapping[]>, malos?: readonly string[]): InForce[] {
    const sql = "SELECT * FROM mappings WHERE malo IN (SELECT value FROM json_each(?))";
    const rows = malos
      ? this.db.tuples<Row>(sql, JSON.stringify(malos))
      : this.db.tuples<Row>("SELECT * FROM mappings");
    const stored = new Set(rows.map(([malo]) => malo));
    for (const malo of malos ?? wanted.keys()) if (!stored.has(malo)) rows.push([malo, 0, 1, NONE]);
    return rows
      .filter(([malo, , verified, list]) => !verified || list !== this.encode(wanted.get(malo) ?? []))
      .map((row) => this.decode(row));
  }

  set(malo: string, mappings: FeedMapping[], verified = true): void {
    for (const { feed } of mappings)
      if (this.idOf(feed) === undefined) this.db.run("INSERT INTO feeds VALUES (NULL, ?)", feedKey(feed));
    const row: Row = [malo, this.version() + 1, Number(verified), this.encode(mappings)];
    this.db.run("INSERT OR REPLACE INTO mappings VALUES (?, ?, ?, ?)", ...row);
  }

  private idOf(feed: FeedSettings): number | undefined {
    const key = feedKey(feed);
    return getOrAdd(this.idsByFeed, key, () => this.db.value<number>("SELECT id FROM feeds WHERE settings = ?", key));
  }

  /** Sorted, as the order of the lines in a config means nothing. */
  private encode(mappings: FeedMapping[]): string {
    const texts = mappings.map(({ feed, mapping }) => JSON.stringify([this.idOf(feed), describeMapping(mapping)]));
    return `[${texts.sort()}]`;
  }

  /** A row that stands in for a missing one has no checksum. */
  private decode(row: Row): InForce {
    const [malo, version, verified, list] = row.length > 4 ? checked("mappings", row) : row;
    const span = (stored: StoredSpan): Span =>
      stored ? { from: stored[0] ?? ALL_TIME.from, to: stored[1] ?? ALL_TIME.to } : ALL_TIME;
    const mappings = (JSON.parse(list) as [number, Mapping & Record<"valid" | "received", StoredSpan>][]).map(
      ([id, stored]): FeedMapping => ({
        feed: getOrAdd(this.feedsById, id, () =>
          JSON.parse(
            checked("feeds", this.db.tuples<string[]>("SELECT * FROM feeds WHERE id = ?", id)[0] ?? [])[1] as string,
          ),
        ),
        mapping: { ...USUAL, ...stored, malo, valid: span(stored.valid), received: span(stored.received) },
      }),
    );
    return { malo, version, verified: verified === 1, mappings };
  }
}
