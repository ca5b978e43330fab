import { firstIndex } from "../common/collections.js";
import { floorTo, HOUR, QUARTER_HOUR, type Seconds, type Span, sharedSpan, widen } from "../common/time.js";
import { bears, counts, type Entry, isCoarse, isGoodReading } from "../mapping/entry.js";
import { isExported, STATUS, VERDICT } from "../mapping/flags.js";
import { onlyRises } from "../mapping/obis.js";
import type { Mapping } from "../mapping/types.js";
import { amountOf } from "../rows/amounts.js";
import { isOwnReading, RegisterCurve, type RegisterState } from "../rows/derive.js";
import { type BlockChange, MARK } from "../store/blocks.js";
import type { Committed } from "../store/commits.js";
import type { Series } from "../store/series.js";
import type { Store } from "../store/store.js";
import { type Sum, sumOf, toMicroKwh } from "../store/sums.js";

/** What decides a register's state between its readings. */
export type RegisterSource = Pick<Mapping, "device" | "key" | "factor" | "valid" | "toleranceSeconds" | "status">;

/** The energy of one series over spans of time. Every sum that is shown comes from here. */
export class Energy {
  /** The days with coarse values, or a register's hours with a reset. */
  private readonly marked: Span[];

  constructor(
    private readonly store: Store,
    private readonly series: Series,
  ) {
    this.marked = store.blocks.marked(series, series.kind === "messwert" ? MARK.coarse : MARK.reset);
  }

  /** Adds the rows and coarse values that lie wholly within a span. Returns the block that changed last. */
  addMesswerte(sum: Sum, span: Span): BlockChange | undefined {
    for (const day of this.markedWithin(span))
      for (const entry of this.store.blocks.entries(this.series, day)) {
        const amount = isCoarse(entry) && amountOf(entry, day);
        if (amount && amount.from >= span.from && amount.to <= span.to)
          sum.add(toMicroKwh(amount.kwh), entry.flags, (amount.to - amount.from) / QUARTER_HOUR);
      }
    let newest: BlockChange | undefined;
    for (const block of this.store.blocks.strips(this.series, span)) {
      for (const { vals, flags, count } of block.strips) sum.add(sumOf(vals), flags, count);
      if (!newest || block.change > newest.change) newest = block;
    }
    return newest;
  }

  /**
   * Adds a register's advance between the ends of a span. Where an end is unknown or a reset lies between, it adds
   * what is known: of each course, the advance from its first known quarter hour to its last.
   */
  addAdvance(sum: Sum, span: Span, source: RegisterSource, all: RegisterSource[]): void {
    const rises = onlyRises(this.series.obis);
    const around = widen(span, HOUR);
    const statesAt = (times: Seconds[], ...spans: Span[]): Known[] => {
      const readings = spans.flatMap((part) => this.decisiveReadings(part, (time) => isOwnReading(time, source, all)));
      const curve = new RegisterCurve(readings, source.toleranceSeconds, rises);
      return times.flatMap((time) => {
        const state = curve.at(time);
        return state ? { time, ...state } : [];
      });
    };
    const isSteady = this.markedWithin(around).length === 0 && !(rises && this.fallsWithin(around));
    const ends = [span.from, span.to];
    const near = ends.map((time) => widen({ from: time, to: time }, HOUR));
    let known = isSteady && span.to - span.from > 2 * HOUR ? statesAt(ends, ...near) : [];
    if (known.length < 2) {
      const length = (span.to - span.from) / QUARTER_HOUR + 1;
      known = statesAt(
        Array.from({ length }, (_, n) => span.from + n * QUARTER_HOUR),
        around,
      );
    }
    for (let first = 0, last = 0; first < known.length; first = ++last) {
      const start = known[first] as Known;
      while (known[last + 1]?.course === start.course) last++;
      const end = known[last] as Known;
      const flags = STATUS.set(0, start.isSubstitute || end.isSubstitute ? "ersatzwert" : source.status);
      sum.add(toMicroKwh(end.kwh) - toMicroKwh(start.kwh), flags, (end.time - start.time) / QUARTER_HOUR);
    }
  }

  /** The last commit that added, changed or took out a value that bears on a span. `known` is what `addMesswerte` gave. */
  lastChange(span: Span, known: BlockChange[]): Committed | undefined {
    const { store, series } = this;
    const reach = reachOf(series, span);
    let last: Committed | undefined;
    const note = (sequence: number): void => {
      if (sequence > (last?.sequence ?? 0)) last = store.commits.of(sequence);
    };
    const read = (block: BlockChange): void => {
      if (block.change > (last?.sequence ?? 0)) note(store.blocks.lastChange(series, sharedSpan(block, reach)));
    };
    // A block also changes when a value is only sent again, so its entries must tell.
    const [newest] = known.toSorted((a, b) => b.change - a.change);
    if (newest) read(newest);
    if (!newest || newest.change > (last?.sequence ?? 0))
      for (const block of store.sums.changes(series, reach, last?.sequence ?? 0)) read(block);
    for (const { sequence, entries } of store.revisions.within(series, reach, last?.sequence))
      if (entries.some(bears)) note(sequence);
    return last;
  }

  /** Whether the first value within a span is exported. */
  startsExported(span: Span): boolean {
    for (const entry of this.store.blocks.entries(this.series, span, 1))
      if (counts(entry)) return isExported(entry.flags);
    return false;
  }

  /** A reset leaves no mark among readings that nothing checks: entered ones, or with plausibility switched off. */
  private fallsWithin(span: Span): boolean {
    let last = Number.NEGATIVE_INFINITY;
    for (const { vals } of this.store.blocks.packedRows(this.series, span))
      for (const value of vals.split(",").map(Number)) {
        if (value < last) return true;
        last = value;
      }
    return false;
  }

  private markedWithin({ from, to }: Span): Span[] {
    const { marked } = this;
    return marked.slice(
      firstIndex(marked, (block) => block.to > from),
      firstIndex(marked, (block) => block.from >= to),
    );
  }

  /** The good readings, less those inside a quarter hour's steady rise, which decide no state. A year then fits in memory. */
  private decisiveReadings(span: Span, isOwn: (time: Seconds) => boolean): Entry[] {
    const kept: Entry[] = [];
    const rises = onlyRises(this.series.obis);
    const follows = (earlier: Entry, later: Entry): boolean =>
      floorTo(earlier.time, QUARTER_HOUR) === floorTo(later.time, QUARTER_HOUR) &&
      VERDICT.of(later.flags) !== "reset" &&
      !(rises && Number(later.value) < Number(earlier.value));
    for (const entry of this.store.blocks.entries(this.series, span)) {
      if (!isGoodReading(entry) || !isOwn(entry.time)) continue;
      const [before, last] = [kept.at(-2), kept.at(-1)];
      if (before && last && follows(before, last) && follows(last, entry)) kept.pop();
      kept.push(entry);
    }
    return kept;
  }
}

type Known = RegisterState & { time: Seconds };

/** The times whose values can bear on a span. */
function reachOf({ kind }: Series, span: Span): Span {
  return kind === "messwert" ? span : { from: span.from - QUARTER_HOUR + 1, to: span.to + QUARTER_HOUR };
}
