import type { Calendar } from "../../common/calendar.js";
import { Failure } from "../../common/errors.js";
import { DAY, HOUR, QUARTER_HOUR, type Seconds, type Span } from "../../common/time.js";
import { INTERVAL_SECONDS, INTERVALS, type Interval } from "../../mapping/intervals.js";
import type { WallTime } from "./time-columns.js";
import { instantsOf } from "./timeline.js";

/** The end of a row that states one. It may be written as the last second or minute, as in 00:14:59. */
export function statedEnd(calendar: Calendar, start: Seconds, end: WallTime, sharesDate: boolean): Seconds {
  const short = [1, 60].find((by) => (end.wall + by) % QUARTER_HOUR === 0 || (by === 1 && end.wall % 60 === 59)) ?? 0;
  for (const later of sharesDate ? [0, DAY] : [0]) {
    const find = (more: Seconds): Seconds | undefined =>
      instantsOf(calendar, { ...end, wall: end.wall + more + later }, true).find((instant) => instant > start);
    const exact = find(0);
    const found = exact === start + 60 ? exact : find(short);
    if (found !== undefined) return found;
  }
  throw new Failure("the row's end is not after its start");
}

/** The length of the values of a file that gives one time for each, by the wall times of its first rows. */
export function commonInterval(walls: Seconds[], hasClock: boolean): Interval {
  const sorted = [...new Set(walls)].sort((a, b) => a - b);
  const least = Math.min(...sorted.slice(1).map((wall, i) => wall - (sorted[i] as Seconds)));
  if (least >= QUARTER_HOUR && sorted.some((wall) => wall % (2 * QUARTER_HOUR) !== 0)) return "15m";
  const interval = INTERVALS.find((name) => INTERVAL_SECONDS[name] === least);
  if (interval) return interval;
  // In UTC, a day can be an hour shorter or longer.
  if (Math.abs(least - DAY) === HOUR || (!hasClock && sorted.length === 1)) return "1d";
  throw new Failure(
    "the times do not show how long each value lasts; they must be 1, 3, 5, 15, 30 or 60 minutes or a day apart, or have an end",
  );
}

export function spanAround(calendar: Calendar, stamp: Seconds, interval: Interval, isEnd: boolean): Span {
  if (interval === "1d") {
    const day = calendar.dayOf(isEnd ? stamp - 1 : stamp);
    return isEnd ? { from: day.from, to: stamp } : { from: stamp, to: day.to };
  }
  const from = isEnd ? stamp - INTERVAL_SECONDS[interval] : stamp;
  return { from, to: from + INTERVAL_SECONDS[interval] };
}

/** Notices where a file with one time for each value goes over to longer values, which would pass for short ones. */
export class SpacingWatch {
  private last = Number.NaN;
  private gap = 0;
  private times = 0;

  constructor(
    private readonly calendar: Calendar,
    private readonly interval: Interval,
  ) {}

  see(stamp: Seconds): void {
    const { calendar, last } = this;
    const gap = Math.abs(stamp - last);
    this.times = gap === this.gap ? this.times + 1 : 1;
    [this.last, this.gap] = [stamp, gap];
    if (!(gap > INTERVAL_SECONDS[this.interval]) || this.interval === "1d") return;
    const areMidnights = [stamp, last].every((time) => calendar.dayOf(time).from === time);
    if (areMidnights || (this.times >= 3 && gap <= HOUR && stamp % gap === 0))
      throw new Failure(
        `the values here are ${gap / 60} minutes apart, but elsewhere ${this.interval}; import each part as a file of its own`,
      );
  }
}
