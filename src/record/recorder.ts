import { getOrAdd } from "../common/collections.js";
import { floorTo, formatInstant, HOUR, type Millis, QUARTER_HOUR, type Seconds, toSeconds } from "../common/time.js";
import type { Message } from "../formats/message.js";
import type { Reject } from "../formats/reading.js";
import { boundsOf } from "../mapping/areas.js";
import type { ValueFlags } from "../mapping/flags.js";
import { Interpreter, type Outcomes, type Resolved, type Stray } from "../mapping/interpreter.js";
import { recipeOf } from "../mapping/recipes.js";
import { countMappings, type Feed, type UnmappedSource } from "../mapping/types.js";
import { type Entry, GEOMETRY } from "../store/entries.js";
import type { Use } from "../store/recipes.js";
import type { Store } from "../store/store.js";
import { Arrivals, type Chain, END_OF_CHAIN } from "./arrivals.js";
import { Leftovers } from "./leftovers.js";
import { emptyTally, type FeedTally, type Tally } from "./tally.js";
import { upsert } from "./upsert.js";

/** A mapping's place in the store. */
interface Target {
  feed: string;
  series: number;
  span: Seconds;
  step: Seconds;
  recipe: number;
  use: Use;
  touched: boolean;
  latest: PendingBlock | undefined;
}

interface PendingBlock extends Chain {
  series: number;
  start: Seconds;
  lowestSlot: number;
}

/** Enough for every hour until the year 2448. */
const HOURS_PER_SERIES = 2 ** 22;

/**
 * Turns messages into rows, rejects and unmapped sources. Values are gathered by block first, so that a transaction
 * reads and writes each block once, in whichever order they arrive.
 */
export class Recorder implements Outcomes {
  private readonly interpreter: Interpreter;
  private readonly mappingCount: number;
  private targets: (Target | undefined)[] = [];
  private generation = -1;
  private touched: Target[] = [];
  private readonly arrivals = new Arrivals();
  private pending = new Map<number, PendingBlock>();
  /** The arrival times of this transaction's retained messages. */
  private retained = new Map<number, Millis>();
  private feeds = new Map<string, FeedTally>();
  private leftovers!: Leftovers;
  private message!: Message;
  private sequence = 0;

  constructor(
    private readonly store: Store,
    feeds: Feed[],
  ) {
    this.interpreter = new Interpreter(feeds, this);
    this.mappingCount = countMappings(feeds);
  }

  /** Call it inside a write transaction. `deliver` passes the messages in their order. */
  record(deliver: (take: (message: Message, sequence: number, latestArrival: Millis) => void) => void): Tally {
    if (this.generation !== this.store.generation) this.targets = new Array(this.mappingCount).fill(undefined);
    this.generation = this.store.generation;
    this.leftovers = new Leftovers(this.store);
    this.feeds = new Map();
    try {
      deliver((message, sequence, latestArrival) => {
        this.message = message;
        this.sequence = sequence;
        if (message.retain === "replayed") this.retained.set(sequence, message.receivedAt);
        this.interpreter.interpret(message, toSeconds(latestArrival));
      });
      for (const block of this.pending.values()) if (block.length > 0) this.apply(block);
      for (const target of this.touched) {
        this.store.recipes.save(target.recipe, target.use);
        target.touched = false;
        target.latest = undefined;
      }
      return { feeds: this.feeds, rejects: this.leftovers.finish() };
    } finally {
      this.touched = [];
      this.pending = new Map();
      this.arrivals.clear();
      this.retained.clear();
    }
  }

  row(by: Resolved, time: Seconds, value: string, flags: ValueFlags, received: Seconds): void {
    const target = this.targetOf(by);
    const { use, series } = target;
    if (time < use.firstTime) use.firstTime = time;
    if (time > use.lastTime) use.lastTime = time;
    if (received < use.firstReceived) use.firstReceived = received;
    if (received > use.lastReceived) use.lastReceived = received;
    const start = floorTo(time, target.span);
    if (target.latest?.start !== start) {
      target.latest = getOrAdd(this.pending, series * HOURS_PER_SERIES + start / HOUR, () => ({
        series,
        start,
        lowestSlot: target.span,
        first: END_OF_CHAIN,
        last: END_OF_CHAIN,
        length: 0,
      }));
    }
    const slot = (time - start) / target.step;
    if (slot < target.latest.lowestSlot) target.latest.lowestSlot = slot;
    this.arrivals.add(target.latest, slot, value, flags, this.sequence, by.index);
    // A block that may be full gains nothing by waiting, and its values are still young and in the processor's cache.
    if (target.latest.length * target.step >= target.span) this.apply(target.latest);
  }

  offRaster(by: Resolved, time: Seconds): void {
    const { use } = this.targetOf(by);
    use.offRasterMinutes |= 1 << (Math.round((time % QUARTER_HOUR) / 60) % 15);
    use.offRasterTime = Math.max(use.offRasterTime, time);
  }

  reject(feed: string, reject: Reject): void {
    this.leftovers.reject(this.sequence, this.message.receivedAt, feed, reject);
  }

  unmapped(source: UnmappedSource, stray?: Stray): void {
    this.tallyOf(source.feed).unmapped++;
    this.leftovers.unmapped(this.message, source, stray);
  }

  private apply(pending: PendingBlock): void {
    const { series, start, lowestSlot, first } = pending;
    pending.length = 0;
    const block = this.store.blocks.open(series, start, lowestSlot);
    const superseded: Entry[] = [];
    let changed = 0;
    for (let index = first; index !== END_OF_CHAIN; index = this.arrivals.next(index)) {
      const arrival = this.arrivals.take(index);
      const target = this.targets[this.arrivals.owner(index)] as Target;
      const { sequence } = arrival;
      const retainedAt = this.retained.size > 0 ? this.retained.get(sequence) : undefined;
      const outcome = upsert(block.entries, arrival, retainedAt !== undefined, superseded);
      if (typeof outcome === "string") {
        this.tallyOf(target.feed)[outcome]++;
        if (outcome === "added") target.use.added++;
        if (outcome !== "unchanged") changed = sequence;
      } else {
        const values = `${arrival.value} kWh for ${formatInstant(start + arrival.slot * target.step)}, but ${outcome.conflictsWith.value} is stored and stays`;
        const reject: Reject = {
          code: "retained_conflict",
          message: `a retained message, whose age is unknown, says ${values}`,
        };
        this.leftovers.reject(sequence, retainedAt as Millis, target.feed, reject);
      }
    }
    if (changed > 0) this.store.blocks.save(block, superseded, changed);
  }

  private targetOf(by: Resolved): Target {
    const target = this.targets[by.index] ?? this.openTarget(by);
    if (!target.touched) this.touched.push(target);
    target.touched = true;
    return target;
  }

  private openTarget({ feed, mapping, index }: Resolved): Target {
    const series = this.store.series.ensure(mapping);
    const { id, use } = this.store.recipes.open(series, recipeOf(feed, mapping), boundsOf(mapping));
    const { span, step } = GEOMETRY[mapping.kind];
    const target = { feed: feed.name, series, span, step, recipe: id, use, touched: false, latest: undefined };
    this.targets[index] = target;
    return target;
  }

  private tallyOf(feed: string): FeedTally {
    return getOrAdd(this.feeds, feed, emptyTally);
  }
}
