import { ALL_TIME, DAY, overlap, type Span, widen } from "../common/time.js";
import type { Entry } from "../mapping/entry.js";
import { ROLE, type Verdict } from "../mapping/flags.js";
import { sumParts } from "../rows/amounts.js";
import { appendLimit, judgeDay } from "../rows/day.js";
import type { Limits } from "../rows/plausibility.js";
import { MARK } from "../store/blocks.js";
import { type OpenBlock, type SeriesWindow, setMarks } from "./window.js";

const TRIAL_READINGS = 2;

/** Judges the days of a window. Returns the `appendLimit` of the last. */
export function judgeDays(window: SeriesWindow, limits: Limits): number {
  for (const block of window.blocks) if (block.isDirty) window.replaceComputed(block, "sum", sumParts(block.entries));
  let limit = -1;
  for (const block of window.blocks) limit = block.isDirty || block.marks > 0 ? judge(window, block, limits) : -1;
  return limit;
}

/** The days outside a window whose verdicts depend on what is in it. */
export function dependentDays({ commit, series, span }: SeriesWindow): Span[] {
  return commit.store.blocks
    .marked(series, MARK.needsNeighbours | MARK.trial)
    .filter((day) => !overlap(day, span) && (day.marks & MARK.trial || overlap(widen(day, DAY), span)))
    .map(({ from, to }) => ({ from, to }));
}

function judge(window: SeriesWindow, block: OpenBlock, limits: Limits): number {
  const { entries, span } = block;
  let marks = block.marks & ~(MARK.needsNeighbours | MARK.trial);
  const verdicts = judgeDay(entries, span, {
    limits,
    neighbours: () => {
      marks |= MARK.needsNeighbours;
      const before = window.entriesNear({ from: span.from - DAY, to: span.from });
      return [...before, ...window.entriesNear({ from: span.to, to: span.to + DAY })];
    },
    isTrial: () => {
      const isTrial = hasFewReadings(entries) && hasFewReadings(window.entriesNear(ALL_TIME));
      if (isTrial) marks |= MARK.trial;
      return isTrial;
    },
  });
  for (let i = 0; i < entries.length; i++) window.setVerdict(block, entries[i] as Entry, verdicts[i] as Verdict);
  setMarks(block, marks);
  return marks & (MARK.needsNeighbours | MARK.trial) ? -1 : appendLimit(entries, verdicts, limits);
}

function hasFewReadings(entries: Iterable<Entry>): boolean {
  let readings = 0;
  for (const { flags } of entries) if (ROLE.of(flags) === "reading" && ++readings > TRIAL_READINGS) return false;
  return true;
}
