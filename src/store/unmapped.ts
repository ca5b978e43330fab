import type { Millis } from "../common/time.js";
import type { UnmappedSource } from "../mapping/interpreter.js";
import type { Database } from "./database.js";
import type { Meta, MetaValues } from "./meta.js";

export const MAX_UNMAPPED_SOURCES = 100_000;

export interface Sighting extends UnmappedSource {
  count: number;
  /** How many of `count` had a mapping, but not for their time. */
  outsideValidity: number;
  firstSeen: Millis;
  lastSeen: Millis;
  sample: string;
}

const SELECT = `SELECT feed, topic, device, key, count, outside_validity AS outsideValidity,
  first_seen AS firstSeen, last_seen AS lastSeen, sample FROM unmapped`;

/** The sources that no mapping covers. */
export class Unmapped {
  constructor(
    private readonly db: Database,
    private readonly meta: Meta,
  ) {}

  /** Past the limit, new sources are only counted. Their messages are in the journal all the same. */
  add(sightings: Iterable<Sighting>): void {
    const before = this.totals();
    const totals = { ...before };
    for (const { feed, topic, device, key, count, outsideValidity, firstSeen, lastSeen, sample } of sightings) {
      const sql = `UPDATE unmapped SET count = count + ?, outside_validity = outside_validity + ?, last_seen = ?
        WHERE feed = ? AND topic = ? AND device = ? AND key = ?`;
      if (this.db.run(sql, count, outsideValidity, lastSeen, feed, topic, device, key).changes > 0) continue;
      if (totals.listed >= MAX_UNMAPPED_SOURCES) totals.unlistedReadings += count;
      else {
        this.db.run(
          "INSERT INTO unmapped VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
          feed,
          topic,
          device,
          key,
          count,
          outsideValidity,
          firstSeen,
          lastSeen,
          sample,
        );
        totals.listed++;
      }
    }
    if (totals.listed > before.listed || totals.unlistedReadings > before.unlistedReadings)
      this.meta.set("unmapped_totals", totals);
  }

  totals(): MetaValues["unmapped_totals"] {
    return this.meta.get("unmapped_totals") ?? { listed: 0, unlistedReadings: 0 };
  }

  list(): Iterable<Sighting> {
    return this.db.iterate(`${SELECT} ORDER BY feed, topic, device, key`);
  }

  /** The sources that were seen while they had no mapping at all. */
  unknownSources(): UnmappedSource[] {
    const rows = this.db.tuples<[string, string, string, string]>(
      "SELECT feed, topic, device, key FROM unmapped WHERE count > outside_validity",
    );
    return rows.map(([feed, topic, device, key]) => ({ feed, topic, device, key }));
  }

  /** Takes another store's list in place of ours. */
  copy(from: Unmapped): void {
    this.db.run("DELETE FROM unmapped");
    this.meta.set("unmapped_totals", { ...from.totals(), listed: 0 });
    this.add(from.list());
  }
}
