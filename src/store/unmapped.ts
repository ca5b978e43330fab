import type { Millis } from "../common/time.js";
import type { UnmappedSource } from "../mapping/types.js";
import type { Database } from "./database.js";
import type { Meta } from "./meta.js";

export const MAX_UNMAPPED_SOURCES = 100_000;

/** What is known of a source's readings that no mapping covers. */
export interface UnmappedEntry extends UnmappedSource {
  count: number;
  /** 1 if it has a mapping for other times. */
  isMapped: number;
  /** 1 if any of them had a readable timestamp. */
  hasGoodStamp: number;
  firstSeen: Millis;
  lastSeen: Millis;
  sample: string;
}

/** They are kept for each bucket of the journal, so that a replay of some buckets can replace just theirs. */
export interface UnmappedInBucket extends UnmappedEntry {
  bucket: number;
}

const SOURCE = "feed, topic, device, key";
const SELECT = `SELECT ${SOURCE}, sum(count) AS count, max(is_mapped) AS isMapped, max(has_good_stamp) AS hasGoodStamp,
  min(first_seen) AS firstSeen, max(last_seen) AS lastSeen, min(sample) AS sample FROM unmapped GROUP BY ${SOURCE}`;
const IS_SAME = `(bucket, ${SOURCE}) = (@bucket, @feed, @topic, @device, @key)`;
const UPDATE = `UPDATE unmapped SET count = count + @count, is_mapped = @isMapped, last_seen = @lastSeen,
  has_good_stamp = max(has_good_stamp, @hasGoodStamp) WHERE ${IS_SAME}`;
const INSERT = `INSERT INTO unmapped
  VALUES (@bucket, @feed, @topic, @device, @key, @count, @isMapped, @hasGoodStamp, @firstSeen, @lastSeen, @sample)`;
const PORTION = 1000;

/** The sources that no mapping covers. */
export class Unmapped {
  constructor(
    private readonly db: Database,
    private readonly meta: Meta,
  ) {}

  /** Past the limit, new sources are only counted. Their messages are in the journal and its index all the same. */
  add(entries: Iterable<UnmappedInBucket>): void {
    let [listed, unlisted] = [-1, 0];
    for (const entry of entries) {
      if (this.db.run(UPDATE, entry).changes > 0) continue;
      if (listed < 0) listed = this.db.value<number>("SELECT count(*) FROM unmapped") as number;
      if (listed >= MAX_UNMAPPED_SOURCES) unlisted += entry.count;
      else listed += this.db.run(INSERT, entry).changes;
    }
    this.meta.add("unlisted_readings", unlisted);
  }

  count(): number {
    return this.db.value<number>(`SELECT count(*) FROM (SELECT DISTINCT ${SOURCE} FROM unmapped)`) as number;
  }

  list(): Iterable<UnmappedEntry> {
    return this.db.iterate(`${SELECT} ORDER BY ${SOURCE}`);
  }

  /** Those that were first seen after a time. */
  newSince(time: Millis): Iterable<UnmappedEntry> {
    return this.db.iterate(`${SELECT} HAVING firstSeen > ?`, time);
  }

  /** Takes another store's entries for a bucket in place of ours. It pauses after each portion. */
  *replaceBucket(bucket: number, from: Unmapped): Generator<void> {
    const remove = `DELETE FROM unmapped WHERE bucket = ? AND (${SOURCE}) IN (SELECT ${SOURCE} FROM unmapped WHERE bucket = ? LIMIT ${PORTION})`;
    while (this.db.run(remove, bucket, bucket).changes === PORTION) yield;
    const select = `SELECT *, is_mapped AS isMapped, has_good_stamp AS hasGoodStamp, first_seen AS firstSeen,
      last_seen AS lastSeen FROM unmapped WHERE bucket = ? ORDER BY ${SOURCE} LIMIT ${PORTION} OFFSET ?`;
    for (let offset = 0, more = true; more; offset += PORTION) {
      const entries = from.db.all<UnmappedInBucket>(select, bucket, offset);
      // Intake may have listed them anew since the pause.
      for (const entry of entries) this.db.run(`DELETE FROM unmapped WHERE ${IS_SAME}`, entry);
      this.add(entries);
      more = entries.length === PORTION;
      yield;
    }
  }
}
