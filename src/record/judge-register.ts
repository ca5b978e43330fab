import { firstIndex } from "../common/collections.js";
import { HOUR } from "../common/time.js";
import { type Entry, isRow } from "../mapping/entry.js";
import { VERDICT, type Verdict } from "../mapping/flags.js";
import {
  type Course,
  follows,
  isOutlier,
  isOverHousehold,
  isUptime,
  judgeRegister,
  type RegisterRules,
  SIGHT,
  standsOut,
} from "../rows/register.js";
import { standingReadings } from "../rows/repairs.js";
import { MARK } from "../store/blocks.js";
import { type SeriesWindow, setMarks } from "./window.js";

/** Judges the readings of a window, and all around it whose verdicts can depend on them. */
export function judgeWindow(window: SeriesWindow, rules: RegisterRules): void {
  window.extendBack(3);
  window.extendForward(3);
  const near = window.blocks.flatMap(({ entries }) => standingReadings(entries));
  const steep = near.filter((_, i) => i > 0 && standsOut(near, i, near[i - 1] as Entry, rules));
  // Even as rows they depend on readings far away, so a change to those must not pass for calm.
  for (const { time } of steep) {
    const block = window.blockAt(time);
    setMarks(block, block.marks | MARK.needsNeighbours);
  }
  const verdicts = steep.length === 0 && isCalm(window, near, rules) ? undefined : judgeWidely(window, rules);
  for (const block of window.blocks) {
    const readings = standingReadings(block.entries);
    const standing = readings === block.entries ? undefined : new Set(readings);
    for (const entry of block.entries) {
      const verdict = standing?.has(entry) === false ? "unused" : verdicts ? verdicts.get(entry) : "row";
      if (verdict) window.setVerdict(block, entry, verdict);
    }
  }
  markPauses(window);
}

/** A longer pause leaves an hour without a block. With these marks, the index alone shows that a register has none. */
function markPauses({ blocks }: SeriesWindow): void {
  for (const [i, block] of blocks.entries()) {
    const before = blocks[i - 1];
    const last = before?.span.to === block.span.from ? before.entries.findLast(isRow) : undefined;
    const first = block.entries.find(isRow);
    if (!before && first) continue;
    const isPause = !first || (last !== undefined && first.time - last.time > HOUR);
    setMarks(block, isPause ? block.marks | MARK.pause : block.marks & ~MARK.pause);
  }
}

/** If no reading of the series is in doubt, and these fit in, all are rows. */
function isCalm({ commit, series }: SeriesWindow, readings: Entry[], rules: RegisterRules): boolean {
  const fits = (reading: Entry, i: number): boolean =>
    !isUptime(reading) &&
    !isOverHousehold(reading, rules) &&
    (i === 0 || follows(reading, readings[i - 1] as Entry, rules));
  if (isOutlier(readings, "first", rules) || isOutlier(readings, "last", rules)) return false;
  return (
    readings.every(fits) &&
    commit.store.blocks.marked(series, MARK.held | MARK.reset | MARK.needsNeighbours).length === 0
  );
}

/** Takes in all that can see the window, and goes on until a reading is a row both before and now. */
function judgeWidely(window: SeriesWindow, rules: RegisterRules): Map<Entry, Verdict> {
  window.extendBack(2 * SIGHT + 1);
  for (let reach = 3 * SIGHT; ; reach *= 2) {
    const hasMore = window.extendForward(reach);
    const readings = window.blocks.flatMap(({ entries }) => standingReadings(entries));
    const verdicts = new Map<Entry, Verdict>();
    let index = Math.max(0, firstIndex(readings, ({ time }) => time >= window.span.from) - SIGHT);
    for (const verdict of judgeRegister(readings, index, courseBefore(window, readings, index), rules)) {
      if (hasMore && index + SIGHT >= readings.length) break;
      const reading = readings[index++] as Entry;
      verdicts.set(reading, verdict);
      const isPast = (readings[index - SIGHT]?.time ?? window.span.from) >= window.span.to;
      if (hasMore && isPast && verdict === "row" && isRow(reading)) return verdicts;
    }
    if (!hasMore) return verdicts;
  }
}

function courseBefore({ commit, series, blocks }: SeriesWindow, readings: Entry[], index: number): Course {
  const previous = readings[index - 1];
  const earlier = (): Entry[] => commit.store.blocks.before(series, blocks[0]?.span.from ?? 0, true)?.entries ?? [];
  return {
    lastGood: readings.slice(0, index).findLast(isRow) ?? earlier().findLast(isRow),
    tooFast: previous && VERDICT.of(previous.flags) === "too_fast" ? previous : undefined,
  };
}
