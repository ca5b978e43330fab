import { getOrAdd } from "../common/collections.js";
import { ALL_TIME, type Span } from "../common/time.js";
import { type FeedMapping, type FeedSettings, feedKey, type Mapping, USUAL_MAPPING } from "../mapping/types.js";
import { checked } from "./checksums.js";
import type { Database } from "./database.js";
import type { FormerMappings } from "./former-mappings.js";

/** The mappings by which one MaLo's messages are read. */
export interface InForce {
  malo: string;
  /** Rises with every change, over all MaLos. */
  version: number;
  /** False after a conversion from an earlier format, until a replay has compared the values with the journal. */
  verified: boolean;
  /** An import has been made or undone, and no replay has brought that in yet. */
  awaitsImport: boolean;
  mappings: FeedMapping[];
}

const OPTIONAL = Object.keys(USUAL_MAPPING) as (keyof typeof USUAL_MAPPING)[];
const NONE = "[]";
/** In the column `verified`, beside 0 and 1. */
const AWAITS_IMPORT = 2;

type StoredSpan = [from: number | null, to: number | null] | undefined;
type Row = [malo: string, version: number, verified: number, list: string];

/** All of a mapping but its MaLo, in a form that is equal for equal mappings. */
export function describeMapping(mapping: Mapping): Record<string, unknown> {
  const span = ({ from, to }: Span): number[] | undefined =>
    from === ALL_TIME.from && to === ALL_TIME.to ? undefined : [from, to];
  const { device, obis, valid, received } = mapping;
  const described: Record<string, unknown> = { device, obis, valid: span(valid), received: span(received) };
  for (const field of OPTIONAL) if (mapping[field] !== USUAL_MAPPING[field]) described[field] = mapping[field];
  return described;
}

/** The mappings in force. They differ from the config's while an edit has not taken effect. */
export class MappingsInForce {
  private readonly feedsById = new Map<number, FeedSettings>();
  private readonly idsByFeed = new Map<string, number | undefined>();

  constructor(
    private readonly db: Database,
    private readonly former: FormerMappings,
  ) {}

  forget(): void {
    this.feedsById.clear();
    this.idsByFeed.clear();
  }

  version(): number {
    return this.db.value<number>("SELECT coalesce(max(version), 0) FROM mappings") as number;
  }

  /** 0 for a MaLo that has never had mappings in force. */
  versionOf(malo: string): number {
    return this.db.value<number>("SELECT version FROM mappings WHERE malo = ?", malo) ?? 0;
  }

  /** Those that have mappings in force, or had. */
  malos(): string[] {
    return this.db.values<string>("SELECT malo FROM mappings WHERE malo != ''");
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
      .filter(([malo, , verified, list]) => verified !== 1 || list !== this.encode(wanted.get(malo) ?? []))
      .map((row) => this.decode(row));
  }

  /** The broker's feeds by which some MaLo is still read, apart from those with one of these topics. */
  brokerFeedsBesides(topics: string[]): FeedSettings[] {
    const sql = `SELECT settings FROM feeds WHERE settings ->> 'input' = 'broker'
      AND settings ->> 'topic' NOT IN (SELECT value FROM json_each(?))
      AND EXISTS (SELECT 1 FROM mappings, json_each(list) one WHERE one.value ->> 0 = feeds.id)`;
    return this.db.values<string>(sql, JSON.stringify(topics)).map((settings) => JSON.parse(settings));
  }

  set(malo: string, mappings: FeedMapping[], verified = true): void {
    this.former.keep(malo);
    for (const { feed } of mappings)
      if (this.idOf(feed) === undefined) this.db.run("INSERT INTO feeds VALUES (NULL, ?)", feedKey(feed));
    const row: Row = [malo, this.version() + 1, Number(verified), this.encode(mappings)];
    this.db.run("INSERT OR REPLACE INTO mappings VALUES (?, ?, ?, ?)", ...row);
  }

  /** Leaves no trace of a MaLo but a version under no name, by which a daemon knows to read all mappings again. */
  remove(malo: string): void {
    this.db.run("INSERT OR REPLACE INTO mappings VALUES ('', ?, 1, ?)", this.version() + 1, NONE);
    this.db.run("DELETE FROM mappings WHERE malo = ?", malo);
  }

  wasAnyRemovedAfter(version: number): boolean {
    return this.versionOf("") > version;
  }

  /** They are stale from now on, until a replay has set their mappings again. */
  markAwaitingImport(malos: string[]): void {
    const sql = `INSERT INTO mappings SELECT value, ?, ${AWAITS_IMPORT}, '${NONE}' FROM json_each(?) WHERE true
      ON CONFLICT DO UPDATE SET version = excluded.version, verified = excluded.verified`;
    this.db.run(sql, this.version() + 1, JSON.stringify(malos));
  }

  firstUnverified(malos: string[]): string | undefined {
    const sql = "SELECT malo FROM mappings WHERE malo IN (SELECT value FROM json_each(?)) AND NOT verified";
    return this.db.value(sql, JSON.stringify(malos));
  }

  anyAwaitsImport(): boolean {
    return this.db.value(`SELECT 1 FROM mappings WHERE verified = ${AWAITS_IMPORT}`) !== undefined;
  }

  /** Reads a list that was stored earlier. */
  read(malo: string, list: string): FeedMapping[] {
    return this.decode([malo, 0, 1, list]).mappings;
  }

  private idOf(feed: FeedSettings): number | undefined {
    const key = feedKey(feed);
    return getOrAdd(this.idsByFeed, key, () => this.db.value<number>("SELECT id FROM feeds WHERE settings = ?", key));
  }

  private feedOf(id: number): FeedSettings {
    return getOrAdd(this.feedsById, id, () => {
      const [row = []] = this.db.tuples<string[]>("SELECT * FROM feeds WHERE id = ?", id);
      return JSON.parse(checked("feeds", row)[1] as string);
    });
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
        feed: this.feedOf(id),
        mapping: { ...USUAL_MAPPING, ...stored, malo, valid: span(stored.valid), received: span(stored.received) },
      }),
    );
    return { malo, version, verified: verified > 0, awaitsImport: verified === AWAITS_IMPORT, mappings };
  }
}
