import type { Millis, Seconds } from "../common/time.js";
import type { UnmappedSource } from "../mapping/types.js";
import type { Database } from "./database.js";
import type { Meta, MetaValues } from "./meta.js";

export const MAX_UNMAPPED_SOURCES = 100_000;

export interface UnmappedEntry extends UnmappedSource {
  count: number;
  /** The times that its mappings covered meanwhile; empty if it had none, or they changed. */
  bounds: string;
  /** Of its readings' timestamps; null if none was good. */
  firstTime: Seconds | null;
  lastTime: Seconds | null;
  firstSeen: Millis;
  lastSeen: Millis;
  sample: string;
}

const SELECT = `SELECT feed, topic, device, key, count, bounds, first_time AS firstTime, last_time AS lastTime,
  first_seen AS firstSeen, last_seen AS lastSeen, sample FROM unmapped`;
const UPDATE = `UPDATE unmapped SET count = count + @count, bounds = iif(bounds = @bounds, bounds, ''), last_seen = @lastSeen,
  first_time = coalesce(min(first_time, @firstTime), first_time, @firstTime),
  last_time = coalesce(max(last_time, @lastTime), last_time, @lastTime)
  WHERE topic = @topic AND device = @device AND key = @key AND feed = @feed`;
const INSERT = `INSERT INTO unmapped
  VALUES (@feed, @topic, @device, @key, @count, @bounds, @firstTime, @lastTime, @firstSeen, @lastSeen, @sample)`;

/** The sources that no mapping covers. */
export class Unmapped {
  constructor(
    private readonly db: Database,
    private readonly meta: Meta,
  ) {}

  /** Past the limit, new sources are only counted. Their messages are in the journal all the same. */
  add(sightings: Iterable<UnmappedEntry>): void {
    const before = this.totals();
    const totals = { ...before };
    for (const sighting of sightings) {
      if (this.db.run(UPDATE, sighting).changes > 0) continue;
      if (totals.listed >= MAX_UNMAPPED_SOURCES) totals.unlistedReadings += sighting.count;
      else totals.listed += this.db.run(INSERT, sighting).changes;
    }
    if (totals.listed > before.listed || totals.unlistedReadings > before.unlistedReadings)
      this.meta.set("unmapped_totals", totals);
  }

  totals(): MetaValues["unmapped_totals"] {
    return this.meta.get("unmapped_totals") ?? { listed: 0, unlistedReadings: 0 };
  }

  list(): Iterable<UnmappedEntry> {
    return this.db.iterate(`${SELECT} ORDER BY feed, topic, device, key`);
  }

  /** Under whichever feed. */
  find({ topic, device, key }: UnmappedSource): UnmappedEntry[] {
    return this.db.all(`${SELECT} WHERE topic = ? AND device = ? AND key = ?`, topic, device, key);
  }

  /** Those with a good timestamp that were first seen after a time. */
  newSince(time: Millis): Iterable<UnmappedEntry> {
    return this.db.iterate(`${SELECT} WHERE first_seen > ? AND first_time IS NOT NULL`, time);
  }

  /** Takes another store's list in place of ours. */
  copy(from: Unmapped): void {
    this.db.run("DELETE FROM unmapped");
    this.meta.set("unmapped_totals", { ...from.totals(), listed: 0 });
    this.add(from.list());
  }
}
