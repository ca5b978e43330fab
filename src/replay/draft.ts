import { ALL_TIME, appendSpan, overlap, type Seconds, type Span } from "../common/time.js";
import { bears, bearsTheSame, type Entry, isSameValue, pairEntries, withdrawalOf } from "../mapping/entry.js";
import { ROLE } from "../mapping/flags.js";
import type { SeriesName } from "../mapping/types.js";
import type { Series } from "../store/series.js";
import type { Store } from "../store/store.js";
import {
  addCounts,
  compareStretch,
  noDifference,
  type Outline,
  outlines,
  type SeriesPair,
  type Stretch,
  type StretchDifference,
  stretchAt,
} from "./compare.js";
import type { Edit } from "./edits.js";
import { leavingGaps } from "./leaving.js";
import type { Rebuild } from "./rebuild.js";

interface Written extends StretchDifference {
  span: Span;
  /** It refers to the switch, if only for a value that is held. */
  isChanged: boolean;
}

/** A new edition of one series, written in small steps beside the current one, which readers and intake go on using. */
export class Draft {
  readonly current: Series;
  readonly edition: Series;
  private readonly written = new Map<Seconds, Written>();
  /** Whatever changes on either side after this message may have been copied before it changed. */
  private readonly startedAt: number;
  private readonly scratch: Store;

  /** Whenever it is used, `rebuild` must have seen all of the store's messages. */
  constructor(
    private readonly store: Store,
    private readonly rebuild: Rebuild,
    private readonly name: SeriesName,
  ) {
    this.current = store.series.ensure(name);
    this.edition = store.series.draft(this.current);
    this.startedAt = rebuild.position;
    this.scratch = rebuild.scratch;
  }

  /** Pauses after each block. It leaves later blocks to `finish`, or it might chase intake for ever. */
  *writeAll(): Generator<void> {
    const pair = this.pair();
    const to = Math.max(this.store.blocks.end(this.current), pair.wanted ? this.scratch.blocks.end(pair.wanted) : 0);
    for (const outline of outlines(this.store, this.scratch, pair, { ...ALL_TIME, to }))
      yield this.write(pair, outline);
  }

  /** Returns the whole difference. The switch must follow at once. */
  finish(edit: Edit): Omit<Written, "span"> {
    const { store, edition } = this;
    if (this.rebuild.position > this.startedAt) this.writeAgain();
    const total = Object.assign(noDifference(), { isChanged: false });
    for (const [span, gaps] of leavingGaps(store, this.current, edit, -edition.edition)) {
      store.revisions.add(edition, span, gaps, -edition.edition);
      total.isChanged = true;
    }
    for (const one of this.written.values()) {
      addCounts(total, one);
      total.addedRows += one.addedRows;
      total.oldestAltered = Math.min(total.oldestAltered, one.oldestAltered);
      total.isChanged ||= one.isChanged;
    }
    return total;
  }

  /** What intake has changed meanwhile. */
  private writeAgain(): void {
    const { store, scratch, edition } = this;
    const pair = this.pair();
    const changed = [
      ...store.blocks.changedSpans(this.current, this.startedAt),
      ...(pair.wanted ? scratch.blocks.changedSpans(pair.wanted, this.startedAt) : []),
    ];
    const outdated = [...this.written.values()].filter(({ span }) => changed.some((other) => overlap(span, other)));
    for (const { span } of outdated) {
      store.blocks.remove(edition, span.from);
      store.revisions.removeDrafted(edition, span.from);
      this.written.delete(span.from);
    }
    const spans: Span[] = [];
    for (const { from, to } of [...changed, ...outdated.map(({ span }) => span)].sort((a, b) => a.from - b.from))
      appendSpan(spans, from, to);
    for (const span of spans)
      for (const outline of outlines(store, scratch, pair, span))
        if (!this.written.has(outline.span.from)) this.write(pair, outline);
  }

  private pair(): SeriesPair {
    return { name: this.name, stored: this.current, wanted: this.scratch.series.find(this.name) };
  }

  private write(pair: SeriesPair, outline: Outline): void {
    const { span, hasStored } = outline;
    const written = hasStored ? this.merge(stretchAt(this.store, this.scratch, pair, outline)) : this.copy(pair, span);
    this.written.set(span.from, written);
  }

  /** An import mostly brings new days, whose values need not be unpacked. */
  private copy({ wanted }: SeriesPair, span: Span): Written {
    const block = this.scratch.blocks.stored(wanted as Series, span.from);
    const { rows, coarse } = this.store.blocks.copy(this.edition, block, -this.edition.edition);
    return Object.assign(noDifference(), { added: rows + coarse, addedRows: rows, span, isChanged: true });
  }

  /** An entry that is already right keeps its age, so only net changes reach the history and the cursor. */
  private merge(stretch: Stretch): Written {
    const { span, stored, wanted, marks } = stretch;
    const atSwitch = -this.edition.edition;
    const superseded: Entry[] = [];
    let [latest, isChanged] = [0, false];
    for (const [old, fresh] of pairEntries(stored, wanted)) {
      if (old && fresh && bearsTheSame(old, fresh)) {
        fresh.changeSequence = old.changeSequence;
        latest = Math.max(latest, old.changeSequence);
        continue;
      }
      isChanged = true;
      if (fresh) fresh.changeSequence = atSwitch;
      if (!old || !(bears(old) || (ROLE.of(old.flags) === "reading" && !(fresh && isSameValue(old, fresh))))) continue;
      superseded.push(old);
      if (!fresh) superseded.push(withdrawalOf(old, atSwitch));
    }
    this.store.blocks.save(
      this.edition,
      { id: undefined, span, entries: wanted, marks },
      isChanged ? atSwitch : latest,
    );
    this.store.revisions.add(this.edition, span, superseded, atSwitch);
    return Object.assign(compareStretch(stretch), { span, isChanged });
  }
}

/** Removes an edition that no series uses. It pauses after every few blocks. */
export function* removeEdition(store: Store, edition: number, isDraft: boolean): Generator<void> {
  while (isDraft && store.revisions.removeSomeDrafted(edition)) yield;
  while (store.blocks.removeSome(edition)) yield;
  store.series.removeEdition(edition);
}
