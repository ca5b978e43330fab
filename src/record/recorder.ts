import { getOrAdd } from "../common/collections.js";
import { Damage, isDamage, messageOf } from "../common/errors.js";
import { formatInstant, type Millis, type Seconds, toSeconds } from "../common/time.js";
import type { Message } from "../formats/message.js";
import type { Reject } from "../formats/reading.js";
import { type Arrival, type Entry, NO_VALUE } from "../mapping/entry.js";
import { type Contents, Interpreter, type Outcomes, type UnmappedReading } from "../mapping/interpreter.js";
import type { EntryMapping, MappingTable } from "../mapping/mapping-table.js";
import { type FeedMapping, type Mapping, seriesKey, type UnmappedSource } from "../mapping/types.js";
import type { Redelivery, Upserted } from "../rows/upsert.js";
import { damagedValues } from "../store/checksums.js";
import type { Series } from "../store/series.js";
import type { Store } from "../store/store.js";
import { Arrivals } from "./arrivals.js";
import { Refusals, type RejectedMessage } from "./refusals.js";
import { type CommitWithMessages, SeriesWriter } from "./series-writer.js";
import { emptyTally, type FeedTally, type Tally } from "./tally.js";

/** Takes one message, and keeps nothing of the object. `bucketOf` is asked once the message has been read. */
export type Take = (
  message: Message,
  sequence: number,
  latestArrival: Millis,
  bucketOf: (contents: Contents) => number,
) => void;

export interface RecorderScope {
  /** Whether to record this MaLo's values. */
  values(malo: string): boolean;
  rejects(malo: string): boolean;
  /** Stores no rejects and no unmapped sources. */
  skipsLists?: boolean;
}

const ALL: RecorderScope = { values: () => true, rejects: () => true };

/**
 * Turns messages into stored values, rejects and unmapped sources. Values are gathered by series first, so that a
 * transaction reads and writes each block once, in whichever order they arrive.
 */
export class Recorder implements Outcomes {
  private readonly interpreter: Interpreter;
  private readonly writers = new Map<string, SeriesWriter>();
  private readonly arrivals = new Arrivals();
  private generation = -1;
  private waiting: SeriesWriter[] = [];
  /** Of this transaction's messages that may be older than they seem. */
  private readonly redeliveries = new Map<number, Redelivery & RejectedMessage>();
  private tallies = new Map<string, FeedTally>();
  private refusals!: Refusals;
  private message!: Message;
  private sequence = 0;

  constructor(
    private readonly store: Store,
    mappings: MappingTable,
    private readonly scope = ALL,
  ) {
    this.interpreter = new Interpreter(mappings, this);
  }

  /** Call it inside a write transaction. `deliver` passes the messages in their order. */
  record(deliver: (take: Take) => void): Tally {
    const { store } = this;
    if (this.generation !== store.generation) this.forget();
    this.generation = store.generation;
    this.refusals = new Refusals(store, this.scope.skipsLists);
    this.tallies = new Map();
    let firstSequence = 0;
    try {
      deliver((message, sequence, latestArrival, bucketOf) => {
        firstSequence ||= sequence;
        this.message = message;
        this.sequence = sequence;
        const bucket = bucketOf(this.interpreter.interpret(message, sequence, toSeconds(latestArrival)));
        this.refusals.endOfMessage(sequence, bucket);
        const { retain, duplicate, connection, receivedAt: received } = message;
        if (duplicate || retain === "published" || retain === "replayed")
          this.redeliveries.set(sequence, { retain, duplicate, connection, sequence, bucket, received });
      });
      this.flush(firstSequence);
      return { feeds: this.tallies, rejects: this.refusals.finish() };
    } finally {
      this.waiting = [];
      this.arrivals.clear();
      this.redeliveries.clear();
    }
  }

  /** Drops what it remembers of series and mappings. */
  forget(): void {
    for (const writer of this.writers.values()) writer.isCurrent = false;
    this.writers.clear();
    this.interpreter.forget();
  }

  entry(by: EntryMapping, entry: Arrival): void {
    let writer = by.sink as SeriesWriter | undefined;
    if (!writer?.isCurrent) {
      if (!this.scope.values(by.mapping.malo)) return;
      writer = this.writerOf(by.mapping, by.siblings);
      by.sink = writer;
    }
    if (writer.length === 0) this.waiting.push(writer);
    this.arrivals.add(writer, entry, by.feed.name);
  }

  reject(feed: string, reject: Reject, malo?: string, stamp?: Seconds): void {
    if (malo !== undefined && !this.scope.rejects(malo)) return;
    const message = { sequence: this.sequence, bucket: 0, received: this.message.receivedAt };
    this.refusals.reject(message, feed, reject, malo, stamp);
  }

  unmapped(source: UnmappedSource, details?: UnmappedReading): void {
    getOrAdd(this.tallies, source.feed, emptyTally).unmapped++;
    this.refusals.unmapped(this.message, source, details);
  }

  private flush(firstSequence: number): void {
    const commit: CommitWithMessages = {
      store: this.store,
      firstSequence,
      lastSequence: this.sequence,
      addedRows: 0,
      redeliveryOf: (sequence) => (this.redeliveries.size > 0 ? this.redeliveries.get(sequence) : undefined),
      writerOf: (mapping, siblings) => this.writerOf(mapping, siblings),
      report: (arrival, feed, outcome, series) => this.report(arrival, feed, outcome, series),
    };
    for (const writer of this.waiting) {
      const { entries, feeds } = this.arrivals.take(writer);
      try {
        writer.write(commit, entries, feeds);
      } catch (error) {
        if (error instanceof Damage || !isDamage(error)) throw error;
        throw damagedValues(writer.name, `a page (${messageOf(error)}) with the values`);
      }
    }
    if (commit.addedRows !== 0) this.store.meta.add("rows", commit.addedRows);
  }

  private report({ value, time, sequence }: Entry, feed: string, outcome: Upserted, { malo }: Series): void {
    if (value === NO_VALUE) return;
    if (typeof outcome === "string") {
      const tally = getOrAdd(this.tallies, feed, emptyTally);
      if (outcome === "added") tally.added++;
      else tally[outcome]++;
      return;
    }
    const values = `${value} kWh for ${formatInstant(time)}, but ${outcome.conflictsWith.value} is stored and stays`;
    const reject: Reject = {
      code: "retained_conflict",
      message: `a retained message, whose age is unknown, says ${values}`,
    };
    const { bucket, received } = this.redeliveries.get(sequence) as RejectedMessage;
    this.refusals.reject({ sequence, bucket, received }, feed, reject, malo, time);
  }

  private writerOf(mapping: Mapping, siblings: FeedMapping[]): SeriesWriter {
    return getOrAdd(this.writers, seriesKey(mapping), () => new SeriesWriter(mapping, siblings));
  }
}
