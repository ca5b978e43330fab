import { setImmediate as nextTurn } from "node:timers/promises";
import { compareText } from "../common/text.js";
import type { Millis } from "../common/time.js";
import { MappingTable } from "../mapping/mapping-table.js";
import { type FeedSettings, seriesKey } from "../mapping/types.js";
import type { ClockReview } from "../store/meta.js";
import type { Store } from "../store/store.js";
import { adoptMeters, noteOutdatedLists } from "./adopt.js";
import { addCounts, compareMalo, type Difference, isDifferent, noCounts, pairSeries } from "./compare.js";
import { Draft, removeEdition } from "./draft.js";
import type { Edit } from "./edits.js";
import { Locator } from "./locator.js";
import { Rebuild } from "./rebuild.js";
import { inTurns } from "./turns.js";

export interface ReplayHost {
  now(): Millis;
  onProgress(phase: "reading" | "comparing", done: number, total: number): void;
}

export interface ReplayPlan {
  /** The MaLos of a group change in one transaction. */
  groups: Edit[][];
  feeds: FeedSettings[];
  /** Buckets whose rejects and unmapped sources are listed anew, besides those of the edits' sources. */
  moreBuckets: number[];
  clock: ClockReview | undefined;
}

/**
 * Reads some MaLos' messages into a scratch store, and then compares the real store with it, or brings it in line.
 * Until a group of MaLos is switched over, readers and intake see nothing of that, so a replay can be killed at any time.
 */
export class Replay {
  private readonly rebuild: Rebuild;
  private readonly malos: Set<string>;
  private readonly buckets: number[];
  /** Buckets that got their first message of these MaLos' sources during the replay, as far as the index was this large. */
  private late = { buckets: [] as number[], indexSize: 0 };
  private mark: number | undefined;

  constructor(
    private readonly store: Store,
    locator: Locator,
    private readonly plan: ReplayPlan,
    private readonly host: ReplayHost,
  ) {
    const edits = plan.groups.flat();
    this.malos = new Set(edits.map(({ malo }) => malo));
    this.buckets = this.bucketsBy(locator);
    this.late.indexSize = locator.indexSize;
    // The other MaLos' mappings tell which sources in the same messages are unmapped.
    const mappings = new MappingTable(plan.feeds, store.mappings.changedAfter(0));
    for (const { malo, after } of edits) mappings.set(malo, after);
    // A source can have its first message during the replay, so from then on all buckets are read.
    const filter = { buckets: this.buckets, stampedFrom: 0, allAfter: locator.head };
    this.rebuild = new Rebuild(store, mappings, this.malos, filter, plan.clock);
  }

  async read(): Promise<void> {
    const { rebuild } = this;
    for (const head = this.store.journal.head(); rebuild.position < head; await nextTurn()) {
      rebuild.step();
      this.host.onProgress("reading", Math.min(head, rebuild.position), head);
    }
  }

  /** Only the MaLos that differ. */
  compare(malos: string[] = [...this.malos]): Difference[] {
    const differences = malos.map((malo, index) => {
      const difference = this.caughtUp(() => compareMalo(this.store, this.rebuild.scratch, malo));
      this.host.onProgress("comparing", index + 1, malos.length);
      return difference;
    });
    return sorted(differences);
  }

  /** How many more rejects there would be. */
  addedRejects(): number {
    const countIn = ({ rejects }: Store): number =>
      this.buckets.reduce((sum, bucket) => sum + rejects.countIn(bucket, this.malos), 0);
    return this.caughtUp(() => countIn(this.rebuild.scratch) - countIn(this.store));
  }

  /** `accepts` has the last word on each MaLo. If it refuses one, that MaLo's group stays as it is. */
  async apply(accepts: (edit: Edit, oldestAltered: number) => boolean): Promise<Difference[]> {
    const { store, host } = this;
    const differences: Difference[] = [];
    const progress = { done: 0 };
    await inTurns(store, this.steps(accepts, differences, progress), {
      before: () => {
        this.rebuild.catchUp();
        if (store.channels.size() === this.late.indexSize) return;
        const [locator, known] = [store.read(() => new Locator(store)), new Set(this.buckets)];
        this.late = { buckets: this.bucketsBy(locator).filter((one) => !known.has(one)), indexSize: locator.indexSize };
      },
      // Both stores must have seen the same messages.
      first: () => {
        this.rebuild.catchUp();
        this.mark = undefined;
        noteOutdatedLists(store, [], this.late.buckets);
      },
      after: () => host.onProgress("comparing", progress.done, this.malos.size),
    });
    return sorted(differences);
  }

  /** Reads, applies and closes. `afterReading` may still prepare the store. */
  async run(accepts: Parameters<Replay["apply"]>[0], afterReading?: (scratch: Store) => void): Promise<Difference[]> {
    try {
      await this.read();
      afterReading?.(this.rebuild.scratch);
      return await this.apply(accepts);
    } finally {
      this.close();
    }
  }

  close(): void {
    this.rebuild.close();
  }

  private bucketsBy(locator: Locator): number[] {
    return locator.bucketsOf(
      this.plan.groups.flat().flatMap(({ before, after }) => [...before.mappings, ...after]),
      [...this.plan.moreBuckets, ...locator.enteredBuckets(this.malos)],
    );
  }

  /** Runs `work` while both stores have seen the same messages, so that an old message never beats a newer one. */
  private caughtUp<T>(work: () => T): T {
    return this.store.read(() => {
      this.rebuild.catchUp();
      return work();
    });
  }

  private *steps(
    accepts: Parameters<Replay["apply"]>[0],
    differences: Difference[],
    progress: { done: number },
  ): Generator<void> {
    const { store, buckets } = this;
    const { scratch } = this.rebuild;
    for (const { edition, isDraft } of store.series.abandonedEditions()) yield* removeEdition(store, edition, isDraft);
    noteOutdatedLists(store, [...this.malos], buckets);
    const switched = new Set<string>();
    for (const group of this.plan.groups) {
      const found = yield* this.switchGroup(group, accepts);
      differences.push(...found);
      for (const { malo } of found) switched.add(malo);
      progress.done += group.length;
      yield;
    }
    // The scratch store's lists follow all the edits, so they are wrong if one was refused. The next replay makes them.
    if (switched.size < this.malos.size) return;
    for (const bucket of buckets) {
      yield* store.rejects.replaceBucket(bucket, switched, scratch.rejects);
      yield* store.unmapped.replaceBucket(bucket, scratch.unmapped);
    }
    const listed = new Set(buckets);
    const left = (store.meta.get("outdated_lists")?.buckets ?? []).filter((bucket) => !listed.has(bucket));
    store.meta.remove("outdated_lists");
    noteOutdatedLists(store, left.length > 0 ? [...this.malos] : [], left);
    if (this.plan.clock) store.meta.set("clock_review", this.plan.clock);
  }

  /** Returns a difference for each of its MaLos, or none if the group was not switched. */
  private *switchGroup(group: Edit[], accepts: Parameters<Replay["apply"]>[0]): Generator<void, Difference[]> {
    const { store } = this;
    const { rebuild } = this;
    const drafts = new Map<string, Draft>();
    // A series can get its first value while the others are being drafted.
    for (let listedAt = -1; listedAt < rebuild.position; ) {
      listedAt = rebuild.position;
      const pairs = group.flatMap(({ malo }) => pairSeries(store, rebuild.scratch, malo));
      for (const { name } of pairs.filter(({ name }) => !drafts.has(seriesKey(name)))) {
        const draft = new Draft(store, rebuild, name);
        drafts.set(seriesKey(name), draft);
        yield* draft.writeAll();
      }
    }
    const edits = new Map(group.map((edit) => [edit.malo, edit]));
    const results = [...drafts.values()].map((draft) => ({
      draft,
      ...draft.finish(edits.get(draft.current.malo) as Edit),
    }));
    const differences = group.map(({ malo }) => {
      const difference = { malo, ...noCounts() };
      for (const result of results) if (result.draft.current.malo === malo) addCounts(difference, result);
      return difference;
    });
    const oldestAltered = (malo: string): number =>
      Math.min(...results.filter(({ draft }) => draft.current.malo === malo).map((result) => result.oldestAltered));
    const isAccepted = group.every(
      (edit) => store.mappings.versionOf(edit.malo) === edit.before.version && accepts(edit, oldestAltered(edit.malo)),
    );
    if (isAccepted) {
      if (results.some(({ isChanged }) => isChanged)) this.mark ??= store.journal.markReplay(this.host.now());
      for (const { draft, isChanged, addedRows } of results) {
        store.series.switchTo(draft.edition, isChanged ? (this.mark as number) : 0);
        store.meta.add("rows", addedRows);
      }
      for (const { malo, after } of group) {
        store.mappings.set(malo, after);
        adoptMeters(store, malo, after);
      }
    }
    for (const { draft } of results)
      yield* removeEdition(store, (isAccepted ? draft.current : draft.edition).edition, !isAccepted);
    return isAccepted ? differences : [];
  }
}

function sorted(differences: Difference[]): Difference[] {
  return differences.filter(isDifferent).sort((a, b) => compareText(a.malo, b.malo));
}
