import type { Millis, Span } from "../common/time.js";
import type { Reject, RejectCode } from "../formats/reading.js";
import type { Database } from "./database.js";

export interface StoredReject extends Reject {
  sequence: number;
  /** Its place among the rejects of its message. */
  position: number;
  received: Millis;
  feed: string;
}

export interface RejectTotal {
  feed: string;
  code: RejectCode;
  count: number;
  lastReceived: Millis;
  lastMessage: string;
}

export interface RejectFilter {
  /** By arrival. */
  span: Span;
  code: string | undefined;
  feed: string | undefined;
}

const MATCHING = "received >= ? AND received < ? AND code = coalesce(?, code) AND feed = coalesce(?, feed)";

/** What was refused, and why. Topic and payload stay in the journal. */
export class Rejects {
  constructor(private readonly db: Database) {}

  add({ sequence, position, received, feed, code, message }: StoredReject): void {
    this.db.run("INSERT INTO rejects VALUES (?, ?, ?, ?, ?, ?)", sequence, position, received, feed, code, message);
  }

  addToTotals({ feed, code, count, lastReceived, lastMessage }: RejectTotal): void {
    const sql = `INSERT INTO reject_totals VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
      SET count = count + excluded.count, last_received = excluded.last_received, last_message = excluded.last_message`;
    this.db.run(sql, feed, code, count, lastReceived, lastMessage);
  }

  /** Oldest first. With `limit`, only that many of the newest. */
  list(filter: RejectFilter, limit: number | undefined): Iterable<StoredReject> {
    const select = `SELECT * FROM rejects WHERE ${MATCHING}`;
    if (limit === undefined) return this.db.iterate(`${select} ORDER BY sequence, position`, ...parameters(filter));
    return this.db
      .all<StoredReject>(`${select} ORDER BY sequence DESC, position DESC LIMIT ?`, ...parameters(filter), limit)
      .reverse();
  }

  count(): number {
    return this.totals().reduce((sum, { count }) => sum + count, 0);
  }

  /** Most frequent first. */
  totals(filter?: RejectFilter): RejectTotal[] {
    if (filter && (Number.isFinite(filter.span.from) || Number.isFinite(filter.span.to))) {
      const sql = `SELECT feed, code, count(*) AS count, max(received) AS lastReceived, message AS lastMessage
        FROM rejects WHERE ${MATCHING} GROUP BY feed, code ORDER BY count DESC, feed, code`;
      return this.db.all(sql, ...parameters(filter));
    }
    const sql = `SELECT feed, code, count, last_received AS lastReceived, last_message AS lastMessage
      FROM reject_totals WHERE code = coalesce(?, code) AND feed = coalesce(?, feed) ORDER BY count DESC, feed, code`;
    return this.db.all(sql, filter?.code ?? null, filter?.feed ?? null);
  }

  /** The sequence number of the message that holds the nth reject after `sequence`, if there are that many. */
  sequenceAhead(sequence: number, nth: number): number | undefined {
    return this.db.value(
      "SELECT sequence FROM rejects WHERE sequence > ? ORDER BY sequence LIMIT 1 OFFSET ?",
      sequence,
      nth - 1,
    );
  }

  /** Takes another store's rejects for the messages `(after, upTo]` in place of ours. */
  copyRange(from: Rejects, after: number, upTo: number): void {
    this.db.run("DELETE FROM rejects WHERE sequence > ? AND sequence <= ?", after, upTo);
    for (const reject of from.db.iterate<StoredReject>(
      "SELECT * FROM rejects WHERE sequence > ? AND sequence <= ?",
      after,
      upTo,
    )) {
      this.add(reject);
    }
  }

  copyTotals(from: Rejects): void {
    this.db.run("DELETE FROM reject_totals");
    for (const total of from.totals()) this.addToTotals(total);
  }
}

function parameters({ span, code, feed }: RejectFilter): unknown[] {
  return [span.from * 1000, span.to * 1000, code ?? null, feed ?? null];
}
