import { KINDS } from "../canonical/types.js";
import { Calendar } from "../common/calendar.js";
import { ALL_TIME, type Span } from "../common/time.js";
import { changedWithin } from "../export/changes.js";
import type { Row } from "../mapping/entry.js";
import type { SeriesName } from "../mapping/types.js";
import type { Committed } from "../store/commits.js";
import { requireLookups, requireSound } from "../store/integrity.js";
import type { Series } from "../store/series.js";
import type { Store } from "../store/store.js";
import type { Strip } from "../store/strips.js";
import type { MirroredSeries } from "./tables.js";

const BLOCKS_AT_ONCE = 32;

/**
 * The store, as the mirror reads it: in short transactions, none of which waits for the database. So what is read can
 * be newer than the position that goes with it, and then comes once more with the next pass.
 */
export class Source {
  readonly calendar: Calendar;

  constructor(private readonly store: Store) {
    this.calendar = Calendar.of(store.meta.get("offsets")?.zone ?? "UTC");
    store.blocks.checksGaps = true;
  }

  /** Checks the tables by which series and their changes are found. */
  check(): void {
    requireLookups(this.store.db);
    requireSound(this.store.db, "editions");
  }

  newestCommit(): Committed {
    const { store } = this;
    return store.read(() => store.commits.of(store.journal.head())) ?? { sequence: 0, at: 0 };
  }

  has({ sequence, at }: Committed): boolean {
    return sequence === 0 || this.store.commits.of(sequence)?.at === at;
  }

  /** Differs whenever any series' label may. */
  labelsVersion(): string {
    const { formerMappings, meta } = this.store;
    // An erasure takes away the name of a series, and so that must be looked for among all.
    return `${this.calendar.zone} ${formerMappings.version()} ${JSON.stringify(meta.get("erasures"))}`;
  }

  /** Whether the store can still tell all that has gone since a sequence number. */
  remembers(sequence: number): boolean {
    return sequence >= (this.store.meta.get("oldest_cursor") ?? 0);
  }

  /** Where anything has changed, by MaLo and then kind. */
  changedAfter(sequence: number): Map<string, Record<string, Span[]>> {
    const changed = new Map<string, Record<string, Span[]>>();
    this.store.read(() => {
      for (const kind of KINDS)
        for (const { malo, spans } of this.store.revisions.changedAfter(sequence, kind))
          changed.set(malo, { ...changed.get(malo), [kind]: spans });
    });
    return changed;
  }

  /** The series that have rows. Without `malos`, of all. */
  series(malos: string[] | undefined): MirroredSeries[] {
    const { store } = this;
    return store.series.list(malos).flatMap(({ malo, kind, obis }) =>
      this.withCurrent({ malo, kind, obis }, (series) => {
        if (store.blocks.packedRows(series, ALL_TIME, 1).next().done) return [];
        const meters = store.meters.of(malo).filter((one) => one.kind === kind && one.obis === obis);
        const label = JSON.stringify([this.calendar.zone, meters.map(({ from, meter }) => [from, meter])]);
        return [{ malo, kind, obis, meters, label }];
      }),
    );
  }

  countRows(name: MirroredSeries): number {
    return this.withCurrent(name, (series) => [this.store.sums.countRows(series)])[0] ?? 0;
  }

  /** In order. A row that has gone has no value. */
  changedRows(name: MirroredSeries, span: Span, after: number): Row[] {
    const since = { values: after, withdrawals: after };
    return this.withCurrent(name, (series) => changedWithin(this.store, [series], span, since, false).rows);
  }

  /** In order, some at a time. */
  *allRows(name: MirroredSeries): Generator<Strip[]> {
    for (let { from } = ALL_TIME; ; ) {
      const blocks = this.withCurrent(name, (series) => {
        const found = [];
        for (const block of this.store.blocks.strips(series, { ...ALL_TIME, from }, BLOCKS_AT_ONCE))
          if (found.push(block) === BLOCKS_AT_ONCE) break;
        return found;
      });
      yield blocks.flatMap(({ strips }) => strips);
      if (blocks.length < BLOCKS_AT_ONCE) return;
      from = (blocks.at(-1) as Span).to;
    }
  }

  /** A replay can switch a series to a new edition between any two reads. */
  private withCurrent<T>(name: SeriesName, read: (series: Series) => T[]): T[] {
    return this.store.read(() => {
      const series = this.store.series.find(name);
      return series ? read(series) : [];
    });
  }
}
