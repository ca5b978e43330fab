import { firstIndex } from "../common/collections.js";
import { contains, type Seconds, type Span } from "../common/time.js";
import { bears, bearsTheSame, compareEntries, type Entry, isRow, isSameValue, pairEntries } from "../mapping/entry.js";
import { ROLE, type Role, VERDICT, type Verdict } from "../mapping/flags.js";
import { standingReadings } from "../rows/repairs.js";
import type { EntryList } from "../rows/upsert.js";
import type { BlockEnd } from "../store/block-writer.js";
import type { Block } from "../store/blocks.js";
import { blockSpan } from "../store/packing.js";
import type { Series } from "../store/series.js";
import type { Store } from "../store/store.js";

/** One transaction's messages, and what it has done to the number of rows. */
export interface Commit {
  store: Store;
  firstSequence: number;
  lastSequence: number;
  addedRows: number;
}

/** Fetched at a time, as callers stop early. */
const FEW_BLOCKS = 4;

export interface OpenBlock extends Block, EntryList {
  storedRows: number;
}

/** A stretch of one series with all its blocks unpacked, while they are changed and judged. */
export class SeriesWindow {
  /** In order. */
  blocks: OpenBlock[];
  private loaded: Span;

  /** `span` starts and ends with a block. */
  constructor(
    readonly commit: Commit,
    readonly series: Series,
    private readonly timezone: string,
    readonly span: Span,
  ) {
    this.blocks = Array.from(commit.store.blocks.within(series, span), open);
    this.loaded = { from: span.from, to: span.to };
  }

  /** The block for a time within the window. It is made if there is none. */
  blockAt(time: Seconds): OpenBlock {
    const index = firstIndex(this.blocks, ({ span }) => span.to > time);
    const found = this.blocks[index];
    if (found && found.span.from <= time) return found;
    const block = open({
      id: undefined,
      span: blockSpan(this.series.kind, this.timezone, time),
      entries: [],
      marks: 0,
    });
    this.blocks.splice(index, 0, block);
    return block;
  }

  /** The entries of the blocks that touch a span, as they are now: from the window if it has them. */
  *entriesNear(span: Span): Generator<Entry> {
    const stored = (part: Span): Iterable<Entry> => this.commit.store.blocks.entries(this.series, part, FEW_BLOCKS);
    const { from, to } = this.loaded;
    if (span.from < from) yield* stored({ from: span.from, to: Math.min(from, span.to) });
    for (
      let i = firstIndex(this.blocks, (one) => one.span.to > span.from);
      (this.blocks[i]?.span.from ?? span.to) < span.to;
      i++
    )
      yield* (this.blocks[i] as OpenBlock).entries;
    if (span.to > to) yield* stored({ from: Math.max(to, span.from), to: span.to });
  }

  /** Loads earlier blocks until they hold this many entries. Returns false if the series starts before that. */
  extendBack(entries: number): boolean {
    for (let found = 0; found < entries; ) {
      const block = this.commit.store.blocks.before(this.series, this.loaded.from);
      if (!block) return false;
      this.blocks.unshift(open(block));
      this.loaded.from = block.span.from;
      found += standingReadings(block.entries).length;
    }
    return true;
  }

  /** The same towards the end. */
  extendForward(entries: number): boolean {
    for (let found = 0; found < entries; ) {
      const block = this.commit.store.blocks.from(this.series, this.loaded.to);
      if (!block) return false;
      this.blocks.push(open(block));
      this.loaded.to = block.span.to;
      found += standingReadings(block.entries).length;
    }
    return true;
  }

  setVerdict(block: OpenBlock, entry: Entry, verdict: Verdict): void {
    const flags = VERDICT.set(entry.flags, verdict);
    if (flags === entry.flags) return;
    const before = entry.flags & VERDICT.mask ? { ...entry } : undefined;
    entry.flags = flags;
    block.isDirty = true;
    if (!before || bearsTheSame(before, entry)) return;
    if (bears(before) && before.changeSequence < this.commit.firstSequence) block.superseded.push(before);
    entry.changeSequence = this.commit.lastSequence;
  }

  /** Puts computed entries in place of those of their role within a span. An equal one keeps its verdict and its age. */
  replaceComputed(block: OpenBlock, role: Role, computed: Entry[], span = block.span): void {
    const isOld = ({ flags, time }: Entry): boolean => ROLE.of(flags) === role && contains(span, time);
    if (computed.length === 0 && !block.entries.some(({ flags }) => flags & ROLE.mask)) return;
    const old = block.entries.filter(isOld);
    for (const [before, after] of pairEntries(old, computed)) {
      if (before && after && isSameValue(before, after)) {
        after.flags |= before.flags & VERDICT.mask;
        after.changeSequence = before.changeSequence;
        block.isDirty ||= after.sequence !== before.sequence || after.flags !== before.flags;
        continue;
      }
      if (before) block.superseded.push(before);
      if (after) after.changeSequence = this.commit.lastSequence;
      block.isDirty = true;
    }
    block.entries = [...block.entries.filter((entry) => !isOld(entry)), ...computed].sort(compareEntries);
  }

  /** Writes the blocks that have changed. Returns the end of the last block, if that was among them. */
  save(): BlockEnd | undefined {
    const { commit, series } = this;
    let end: BlockEnd | undefined;
    for (const block of this.blocks) {
      end = block.isDirty ? commit.store.blocks.save(series, block, commit.lastSequence) : undefined;
      if (!block.isDirty) continue;
      commit.store.revisions.add(series, block.span, block.superseded, commit.lastSequence);
      commit.addedRows += countRows(block) - block.storedRows;
    }
    return end;
  }
}

function open(block: Block): OpenBlock {
  const { id, span, entries, marks } = block;
  return { id, span, entries, marks, superseded: [], isDirty: false, storedRows: countRows(block) };
}

function countRows({ entries }: Block): number {
  let rows = 0;
  for (const entry of entries) if (isRow(entry)) rows++;
  return rows;
}

export function setMarks(block: OpenBlock, marks: number): void {
  block.isDirty ||= marks !== block.marks;
  block.marks = marks;
}
