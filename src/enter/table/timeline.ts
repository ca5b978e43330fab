import type { Calendar } from "../../common/calendar.js";
import { DAY, formatInstant, HOUR, type Seconds } from "../../common/time.js";
import { LineFailure } from "../staging.js";
import type { WallTime } from "./time-columns.js";

export interface Stamped {
  line: number;
  stamp: WallTime;
  /** As `Exact` takes it; undefined if the row has none. */
  value: string | undefined;
}

/** The instants that a wall time can mean, in order. An end may be written by the clock that held up to it. */
export function instantsOf(calendar: Calendar, { wall, offset }: WallTime, isEnd: boolean): Seconds[] {
  if (offset !== undefined) return [wall - offset];
  const [before, after] = [calendar.offset(wall - DAY), calendar.offset(wall + DAY)];
  if (before === after) return [wall - before];
  const holds = (east: number): boolean =>
    calendar.offset(wall - east) === east || (isEnd && calendar.offset(wall - east - 1) === east);
  return [before, after].filter(holds).map((east) => wall - east);
}

/** Turns one series' local times into instants. Around a change of the clocks, it goes by the order of the rows. */
export class Timeline<Row extends Stamped> {
  private waiting: { row: Row; instants: Seconds[] }[] = [];
  private previous: Seconds | undefined;

  constructor(
    private readonly calendar: Calendar,
    private readonly isEnd: boolean,
    private readonly take: (row: Row, instant: Seconds) => void,
    private readonly skip: (reason: string) => void,
  ) {}

  add(row: Row): void {
    const { calendar } = this;
    const instants = instantsOf(calendar, row.stamp, this.isEnd);
    const [instant = 0] = instants;
    const isAtChange =
      this.isEnd && row.stamp.offset === undefined && calendar.offset(instant - 1) !== calendar.offset(instant);
    const isInDoubt = instants.length !== 1 || isAtChange;
    if (!isInDoubt || Math.abs(row.stamp.wall - (this.waiting[0]?.row.stamp.wall ?? 0)) > DAY)
      this.flush(row.stamp.wall);
    if (isInDoubt) this.waiting.push({ row, instants });
    else {
      this.previous = row.stamp.wall;
      this.take(row, instant);
    }
  }

  /** `next` is the wall time of the row that follows those in doubt. */
  flush(next?: Seconds): void {
    const { waiting, previous } = this;
    if (!waiting[0]) return;
    this.waiting = [];
    const { wall } = waiting[0].row.stamp;
    const isNear = (other: Seconds | undefined): other is Seconds =>
      other !== undefined && Math.abs(other - wall) < DAY;
    if (isNear(previous) ? previous > wall : isNear(next) && next < wall) waiting.reverse();
    if (waiting.some(({ instants }) => instants.length > 1)) this.repeatedHour(waiting);
    else this.skippedHour(waiting);
  }

  private repeatedHour(rows: typeof this.waiting): void {
    const walls = rows.map(({ row }) => row.stamp.wall);
    const stepBack = walls.findIndex((wall, i) => wall < (walls[i - 1] ?? wall));
    for (const [index, { row, instants }] of rows.entries()) {
      const [first, second] = instants as [Seconds, Seconds];
      const [firstAt, lastAt] = [walls.indexOf(row.stamp.wall), walls.lastIndexOf(row.stamp.wall)];
      if (stepBack >= 0) this.take(row, index < stepBack ? first : second);
      // The rows are sorted by their wall time, or each stands for a whole hour.
      else if (firstAt !== lastAt) this.take(row, index === firstAt ? first : second);
      else if (this.isEnd && second % HOUR === 0 && this.calendar.offset(second - 1) === this.calendar.offset(first))
        this.take(row, first);
      else if (this.isEnd && second % HOUR === 0 && new Set(walls).size < walls.length) this.take(row, second);
      // It may be of either hour, or the sum of both.
      else if (row.value !== undefined) this.skip("in the hour that occurs twice, but is only once in the file");
    }
  }

  /** Some portals fill the hour that does not exist with zeros. One of them can have the same instant as a real row. */
  private skippedHour(rows: typeof this.waiting): void {
    const real = rows.filter(({ instants }) => instants.length > 0);
    const kept = real.filter(({ row }) => Number(row.value ?? 0) !== 0);
    for (const one of rows) {
      const { row, instants } = one;
      if (kept.includes(one) || (kept.length === 0 && one === real[0])) this.take(row, instants[0] as Seconds);
      else if (Number(row.value ?? 0) === 0) this.skip("in the hour that does not exist");
      else {
        const time = formatInstant(row.stamp.wall).slice(0, 16).replace("T", " ");
        const remedy = "if the times are UTC, put UTC in their heading; else correct timezone or --stamped";
        throw new LineFailure(row.line, `${time} does not exist in ${this.calendar.zone}, but has a value; ${remedy}`);
      }
    }
  }
}
