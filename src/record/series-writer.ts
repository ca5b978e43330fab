import { groupBy } from "../common/collections.js";
import { contains, DAY, HOUR, QUARTER_HOUR, type Seconds, type Span, sharedSpan, widen } from "../common/time.js";
import type { Entry } from "../mapping/entry.js";
import { STAMPED_AT_END, VERDICT } from "../mapping/flags.js";
import { flagsOf } from "../mapping/mapping-table.js";
import { onlyRises } from "../mapping/obis.js";
import { type FeedMapping, type Mapping, mappingsOfSeries } from "../mapping/types.js";
import { asDayTotal } from "../rows/day-total.js";
import { deriveQuarterHours, isOwnReading, RegisterCurve } from "../rows/derive.js";
import { sizeOf } from "../rows/plausibility.js";
import { type Redelivery, type Upserted, upsert } from "../rows/upsert.js";
import type { BlockEnd } from "../store/block-writer.js";
import { blockSpan } from "../store/packing.js";
import type { Series } from "../store/series.js";
import type { Chain } from "./arrivals.js";
import { dependentDays, judgeDays } from "./judge-days.js";
import { judgeWindow } from "./judge-register.js";
import { type Commit, type OpenBlock, SeriesWindow } from "./window.js";

/** What the series writer must know of a commit's messages, and tells of their readings. */
export interface CommitWithMessages extends Commit {
  redeliveryOf(sequence: number): Redelivery | undefined;
  writerOf(mapping: Mapping, siblings: FeedMapping[]): SeriesWriter;
  report(arrival: Entry, feed: string, outcome: Upserted, series: Series): void;
}

/** Takes the readings of one series through the upsert and the verdicts into its blocks. */
export class SeriesWriter implements Chain {
  first = 0;
  last = 0;
  length = 0;
  /** False once another process may have changed the series. */
  isCurrent = true;
  private readonly mappings: Mapping[];
  private readonly timezone: string;
  private series: Series | undefined;
  /** The day that was written last, while values up to `limit` can follow it without being judged. */
  private open: { end: BlockEnd; limit: number } | undefined;

  /** `siblings` are all mappings of the MaLo. */
  constructor(
    readonly name: Mapping,
    private readonly siblings: FeedMapping[],
  ) {
    // The copy drops the spare room that `filter` leaves, which adds up over all series.
    this.mappings = mappingsOfSeries(siblings, name).slice();
    this.timezone = (siblings[0] as FeedMapping).feed.timezone;
  }

  /** `feeds` has the feed of each arrival. */
  write(commit: CommitWithMessages, arrivals: Entry[], feeds: string[]): void {
    const series = this.stored(commit);
    const appended = this.append(commit, series, arrivals);
    for (let i = 0; i < appended; i++) commit.report(arrivals[i] as Entry, feeds[i] as string, "added", series);
    if (appended < arrivals.length) this.merge(commit, series, arrivals, feeds, appended);
  }

  /** Opens the blocks that the arrivals from `first` on fall into, and judges them anew. */
  private merge(commit: CommitWithMessages, series: Series, arrivals: Entry[], feeds: string[], first: number): void {
    for (const [span, indexes] of this.stretches(arrivals, first)) {
      const window = new SeriesWindow(commit, series, this.timezone, span);
      let block: OpenBlock | undefined;
      for (const i of indexes) {
        const arrival = arrivals[i] as Entry;
        if (!block || !contains(block.span, arrival.time)) block = window.blockAt(arrival.time);
        const total = series.kind === "messwert" ? asDayTotal(block, arrival) : undefined;
        const outcome = upsert(block, total ?? arrival, commit.redeliveryOf(arrival.sequence), series.kind);
        commit.report(arrival, feeds[i] as string, outcome, series);
      }
      if (!window.blocks.some(({ isDirty }) => isDirty)) continue;
      if (series.kind === "messwert") this.saveDays(window);
      else this.saveRegister(window, commit);
    }
  }

  private stored({ store }: Commit): Series {
    this.series ??= store.series.ensure(this.name);
    return this.series;
  }

  /**
   * When all meters send one quarter hour and then the next, each commit adds a little to every meter's day. Returns how
   * many of the first arrivals could be added so.
   */
  private append(commit: Commit, series: Series, arrivals: Entry[]): number {
    if (!this.open) return 0;
    const { end, limit } = this.open;
    const { time, flags } = end.expected;
    // A value that is stamped at midnight may be the day's total.
    const until = flags & STAMPED_AT_END ? end.to - QUARTER_HOUR : end.to;
    let count = 0;
    for (const arrival of arrivals) {
      const follows = arrival.time === time + (count + 1) * QUARTER_HOUR && arrival.time < until;
      if (!follows || VERDICT.set(arrival.flags, "row") !== flags || sizeOf(arrival) > limit) break;
      arrival.flags = flags;
      count++;
    }
    if (count > 0) commit.store.blocks.append(series, end, arrivals.slice(0, count), commit.lastSequence);
    commit.addedRows += count;
    return count;
  }

  /** Groups the arrivals by stretches of neighbouring blocks, so that a far-off correction loads nothing in between. */
  private stretches(arrivals: Entry[], first: number): [Span, number[]][] {
    const spans = new Map<Seconds, [Span, number[]]>();
    let current: [Span, number[]] | undefined;
    for (let index = first; index < arrivals.length; index++) {
      const { time } = arrivals[index] as Entry;
      if (!current || !contains(current[0], time)) {
        const span = blockSpan(this.name.kind, this.timezone, time);
        current = spans.get(span.from) ?? [{ from: span.from, to: span.to }, []];
        spans.set(span.from, current);
      }
      current[1].push(index);
    }
    const stretches: [Span, number[]][] = [];
    for (const [span, indexes] of [...spans.values()].sort(([a], [b]) => a.from - b.from)) {
      const last = stretches.at(-1);
      if (!last || span.from - last[0].to > DAY) stretches.push([span, indexes]);
      else {
        last[0].to = span.to;
        for (const index of indexes) last[1].push(index);
      }
    }
    return stretches;
  }

  private saveDays(window: SeriesWindow): void {
    const limit = judgeDays(window, this.mappings);
    const end = window.save();
    const dependent = dependentDays(window);
    for (const day of dependent) {
      const other = new SeriesWindow(window.commit, window.series, this.timezone, day);
      judgeDays(other, this.mappings);
      other.save();
    }
    const isAlone = dependent.length === 0 && window.blocks.every(({ marks }) => marks === 0);
    this.open = end && limit >= 0 && isAlone ? { end, limit } : undefined;
  }

  private saveRegister(window: SeriesWindow, commit: CommitWithMessages): void {
    judgeWindow(window, { onlyRises: onlyRises(this.name.obis), limits: this.mappings });
    window.save();
    const dirty = window.blocks.filter(({ isDirty }) => isDirty).map(({ span }) => span);
    // An end rests on readings up to a quarter hour away, and belongs to two quarter hours.
    const span = widen({ from: (dirty[0] as Span).from, to: (dirty.at(-1) as Span).to }, 2 * QUARTER_HOUR);
    for (const { mapping } of this.siblings) {
      const covered = sharedSpan(span, mapping.valid);
      if (mapping.derivedFrom !== this.name.obis || covered.from >= covered.to) continue;
      const isOwn = ({ time }: Entry): boolean => isOwnReading(time, mapping, this.mappings);
      const readings = [...window.entriesNear(widen(covered, HOUR))].filter(isOwn);
      const curve = new RegisterCurve(readings, mapping.toleranceSeconds, onlyRises(this.name.obis));
      commit
        .writerOf(mapping, this.siblings)
        .replaceDerived(window.commit, covered, deriveQuarterHours(curve, covered, flagsOf(mapping)));
    }
  }

  private replaceDerived(commit: Commit, span: Span, derived: Entry[]): void {
    const dayOf = (time: Seconds): Span => blockSpan("messwert", this.timezone, time);
    const days = { from: dayOf(span.from).from, to: dayOf(span.to - 1).to };
    const window = new SeriesWindow(commit, this.stored(commit), this.timezone, days);
    const byBlock = groupBy(derived, ({ time }) => window.blockAt(time));
    for (const block of window.blocks) window.replaceComputed(block, "derived", byBlock.get(block) ?? [], span);
    this.saveDays(window);
  }
}
