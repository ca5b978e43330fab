import { getOrAdd } from "../common/collections.js";
import type { Millis, Seconds, Span } from "../common/time.js";
import type { Reject, RejectCode } from "../formats/reading.js";
import type { Database } from "./database.js";

export interface StoredReject extends Reject {
  sequence: number;
  /** Empty if it is not known whose reading was refused. */
  malo: string;
  /** Its place among the rejects of its message. */
  position: number;
  bucket: number;
  received: Millis;
  stamp: Seconds | null;
  feed: string;
}

export interface RejectTotal {
  feed: string;
  code: RejectCode;
  count: number;
  lastSequence: number;
  lastReceived: Millis;
  lastMessage: string;
}

export interface RejectFilter {
  /** By arrival. */
  span: Span;
  code: string | undefined;
  feed: string | undefined;
  /** Only those of these MaLos, and those in these buckets that belong to no MaLo. */
  of?: { malos: string[]; buckets: number[] };
}

const MATCHING = `received >= @from AND received < @to AND code = coalesce(@code, code) AND feed = coalesce(@feed, feed)
  AND (@malos IS NULL OR malo IN (SELECT value FROM json_each(@malos))
    OR (malo = '' AND bucket IN (SELECT value FROM json_each(@buckets))))`;
const PORTION = 1000;

/** What was refused, and why. Topic and payload stay in the journal. */
export class Rejects {
  constructor(private readonly db: Database) {}

  /** Returns their totals. */
  add(rejects: StoredReject[]): RejectTotal[] {
    const insert = `INSERT INTO rejects
      VALUES (@sequence, @malo, @position, @bucket, @received, @stamp, @feed, @code, @message)`;
    const addToTotal = `INSERT INTO reject_totals VALUES (@feed, @code, @count, @lastSequence, @lastReceived, @lastMessage)
      ON CONFLICT DO UPDATE SET count = count + @count, last_sequence = max(last_sequence, @lastSequence),
        last_received = iif(@lastSequence >= last_sequence, @lastReceived, last_received),
        last_message = iif(@lastSequence >= last_sequence, @lastMessage, last_message)`;
    for (const reject of rejects) this.db.run(insert, reject);
    const totals = totalsOf(rejects);
    for (const total of totals) this.db.run(addToTotal, total);
    return totals;
  }

  /** Oldest first. With `limit`, only that many of the newest, after `offset` newer ones. */
  list(filter: RejectFilter, limit: number | undefined, offset = 0): Iterable<StoredReject> {
    const select = `SELECT * FROM rejects WHERE ${MATCHING}`;
    if (limit === undefined) return this.db.iterate(`${select} ORDER BY sequence, position`, parameters(filter));
    return this.db
      .all<StoredReject>(
        `${select} ORDER BY sequence DESC, position DESC LIMIT ? OFFSET ?`,
        parameters(filter),
        limit,
        offset,
      )
      .reverse();
  }

  count(): number {
    return this.totals().reduce((sum, { count }) => sum + count, 0);
  }

  /** Most frequent first. */
  totals(filter?: RejectFilter): RejectTotal[] {
    if (filter && (filter.of || Number.isFinite(filter.span.from) || Number.isFinite(filter.span.to))) {
      const sql = `SELECT feed, code, count(*) AS count, max(sequence) AS lastSequence, received AS lastReceived,
        message AS lastMessage
        FROM rejects WHERE ${MATCHING} GROUP BY feed, code ORDER BY count DESC, feed, code`;
      return this.db.all(sql, parameters(filter));
    }
    const sql = `SELECT feed, code, count, last_sequence AS lastSequence, last_received AS lastReceived,
      last_message AS lastMessage
      FROM reject_totals WHERE code = coalesce(?, code) AND feed = coalesce(?, feed) ORDER BY count DESC, feed, code`;
    return this.db.all(sql, filter?.code ?? null, filter?.feed ?? null);
  }

  /** The MaLos with a reading that was refused for lying in the future, and whose stamp is before a time. */
  malosRefusedAhead(before: Seconds): string[] {
    const sql = "SELECT DISTINCT malo FROM rejects WHERE code = 'bad_timestamp' AND stamp IS NOT NULL AND stamp < ?";
    return this.db.values<string>(sql, before);
  }

  /** The rejects of a bucket that belong to one of some MaLos, or to none. */
  countIn(bucket: number, malos: Set<string>): number {
    const rows = this.db.tuples<[string, number]>(
      "SELECT malo, count(*) FROM rejects WHERE bucket = ? GROUP BY malo",
      bucket,
    );
    return rows.reduce((sum, [malo, count]) => (malo === "" || malos.has(malo) ? sum + count : sum), 0);
  }

  /** Takes another store's rejects in place of ours, for what `countIn` counts. It pauses after each portion. */
  *replaceBucket(bucket: number, malos: Set<string>, from: Rejects): Generator<void> {
    const ahead = `SELECT sequence FROM rejects WHERE bucket = ? AND sequence > ? ORDER BY sequence LIMIT 1 OFFSET ${PORTION}`;
    const select = "SELECT * FROM rejects WHERE bucket = ? AND sequence > ? AND sequence <= ?";
    for (let after = 0; after !== Number.POSITIVE_INFINITY; ) {
      const upTo = Math.min(
        ...[this, from].map(({ db }) => db.value<number>(ahead, bucket, after) ?? Number.POSITIVE_INFINITY),
      );
      const [ours = [], theirs = []] = [this, from].map(({ db }) =>
        db.all<StoredReject>(select, bucket, after, upTo).filter(({ malo }) => malo === "" || malos.has(malo)),
      );
      this.replace(ours, theirs);
      after = upTo;
      yield;
    }
  }

  private replace(rejects: StoredReject[], replacements: StoredReject[]): void {
    for (const { sequence, malo, position } of rejects)
      this.db.run("DELETE FROM rejects WHERE (sequence, malo, position) = (?, ?, ?)", sequence, malo, position);
    this.add(replacements);
    const isSame = "(feed, code) = (@feed, @code)";
    for (const total of totalsOf(rejects)) {
      this.db.run(`UPDATE reject_totals SET count = count - @count WHERE ${isSame}`, total);
      this.db.run(`DELETE FROM reject_totals WHERE ${isSame} AND count = 0`, total);
      const newest = `SELECT sequence, received, message FROM rejects WHERE sequence <= @lastSequence AND ${isSame}
        ORDER BY sequence DESC LIMIT 1`;
      this.db.run(
        `UPDATE reject_totals SET (last_sequence, last_received, last_message) = (${newest})
        WHERE ${isSame} AND last_sequence = @lastSequence`,
        total,
      );
    }
  }
}

function totalsOf(rejects: StoredReject[]): RejectTotal[] {
  const totals = new Map<string, RejectTotal>();
  for (const { feed, code, sequence, received, message } of rejects) {
    const last = { lastSequence: sequence, lastReceived: received, lastMessage: message };
    const total = getOrAdd(totals, `${code} ${feed}`, () => ({ feed, code, count: 0, ...last }));
    total.count++;
    if (sequence >= total.lastSequence) Object.assign(total, last);
  }
  return [...totals.values()];
}

function parameters({ span, code, feed, of }: RejectFilter): object {
  const [malos, buckets] = of ? [JSON.stringify(of.malos), JSON.stringify(of.buckets)] : [null, "[]"];
  return { from: span.from * 1000, to: span.to * 1000, code: code ?? null, feed: feed ?? null, malos, buckets };
}
