import { Failure } from "../../common/errors.js";
import { quote } from "../../common/text.js";
import type { Seconds } from "../../common/time.js";
import type { TableRow } from "./records.js";
import type { Shape } from "./shape.js";
import type { Written } from "./time-cells.js";
import * as words from "./words.js";

/** A time as a clock on the wall shows it, counted as if that were UTC. */
export interface WallTime {
  wall: Seconds;
  offset: number | undefined;
}

/** One half of a cell that holds a range, or else the cell. */
interface Slot {
  column: number;
  part: number;
  hasDate: boolean;
  hasClock: boolean;
  hasOffset: boolean;
}

interface Moment {
  date: Slot;
  clock: Slot | undefined;
  isUtc: boolean;
}

/** The columns that say when a value is: one moment, or a start and an end. */
export class TimeColumns {
  readonly columns: number[];
  private readonly moments: Moment[];

  constructor(
    private readonly shape: Shape,
    valueColumn: number,
  ) {
    this.columns = nearestTimeColumns(shape, valueColumn);
    const slots = this.columns.flatMap((column) => slotsOf(shape, column));
    const [dates, clocks] = [slots.filter((slot) => slot.hasDate), slots.filter((slot) => slot.hasClock)];
    const bare = clocks.filter((slot) => !slot.hasDate);
    const zones = zoneTexts(shape);
    const all = (clocks.length > 0 ? clocks : dates).map((slot): Moment => {
      const before = dates.findLast(({ column }) => column <= slot.column) ?? dates[0];
      const date = slot.hasDate ? slot : dates.length === bare.length ? dates[bare.indexOf(slot)] : before;
      if (!date) throw new Failure("has times of day, but no column with the date");
      const headings = [date, slot].map(({ column }) => shape.heading(column));
      const isUtc = [...zones, ...headings].some((text) => words.UTC.test(text));
      const fixed = [...headings, ...zones].find((text) => words.UTC_OFFSET.test(text) && !words.LOCAL_TIME.test(text));
      if (fixed && !slot.hasOffset && !isUtc)
        throw new Failure(
          `by ${quote(fixed)}, the times may or may not have summer time; if they are local, take that out, else write each with its offset`,
        );
      return { date, clock: slot.hasClock ? slot : undefined, isUtc };
    });
    // Some files give each time twice, as local time and as UTC.
    const certain = all.filter(({ clock, isUtc }) => isUtc || clock?.hasOffset);
    this.moments = certain.length > 0 ? certain : all;
    if (this.moments.length > 2 || this.moments.length === 0)
      throw new Failure(
        `the times of column ${shape.name(valueColumn)} are not clear; keep one time, or a start and an end`,
      );
    if (this.says(0) === "end" && this.says(1) === "start") this.moments.reverse();
  }

  get hasEnd(): boolean {
    return this.moments.length === 2;
  }

  get hasClock(): boolean {
    return this.moments[0]?.clock !== undefined;
  }

  /** The end is written without a date of its own, so it can lie on the next day. */
  get sharesDate(): boolean {
    return this.moments[0]?.date === this.moments[1]?.date;
  }

  /** Which end of the interval a moment's headings name. */
  says(index = 0): "start" | "end" | undefined {
    const { date, clock } = this.moments[index] ?? {};
    for (const slot of [clock, date]) {
      const heading = slot ? this.shape.heading(slot.column) : "";
      const [isStart, isEnd] = [words.START.test(heading), words.END.test(heading)];
      if (isStart !== isEnd) return isStart ? "start" : "end";
    }
    return undefined;
  }

  /** Undefined if the row has no time at all. @throws {Failure} if it has a bad one. */
  read(row: TableRow): WallTime[] | undefined {
    const cells = this.columns.map((column) => this.shape.timesAt(row, column));
    if (cells.every((cell) => !cell)) return undefined;
    const partOf = ({ column, part }: Slot): Written | undefined => cells[this.columns.indexOf(column)]?.[part];
    const refuse = ({ column }: Slot, what: string): never => {
      throw new Failure(`${quote(row.cells[column] ?? "")} in column ${column + 1} is not a ${what}`);
    };
    return this.moments.map(({ date, clock, isUtc }) => {
      const day = partOf(date)?.date ?? refuse(date, "date");
      if (typeof day === "string") throw new Failure(day);
      const time = clock && partOf(clock);
      // A spreadsheet leaves out 00:00 behind a date.
      const second = time?.clock ?? (clock && clock !== date ? refuse(clock, "time of day") : 0);
      return { wall: day + second, offset: time?.offset ?? (isUtc ? 0 : undefined) };
    });
  }
}

/** The titles, and a column that is the same in every row, that may name the zone of all times. */
function zoneTexts(shape: Shape): string[] {
  const titles = shape.titles.filter(
    ({ cells }) => !cells.some((cell) => words.OTHER_TIME.test(cell) || /(?<![+\d-])\d\d?:\d\d/.test(cell)),
  );
  const columns = shape.columns
    .filter((column) => words.ZONE.test(shape.heading(column)) && !shape.isTimeColumn(column))
    .map((column) => [...new Set(shape.sample(column))]);
  return [...titles.map(({ cells }) => cells.join(" ").trim()), ...columns.filter(({ length }) => length === 1).flat()];
}

/** Of several tables side by side, each has its times to the left of its values. */
function nearestTimeColumns(shape: Shape, valueColumn: number): number[] {
  const values = shape.valueColumns();
  const times = shape.columns.filter(
    (column) => shape.isTimeColumn(column) && !words.OTHER_TIME.test(shape.heading(column)),
  );
  const nearest = times.findLast((column) => column < valueColumn) ?? times[0] ?? 0;
  const isBetween = (column: number, other: number): boolean => (column - other) * (column - nearest) < 0;
  return times.filter((other) => !values.some((column) => isBetween(column, other)));
}

function slotsOf(shape: Shape, column: number): Slot[] {
  const cells = shape.data.map((row) => shape.timesAt(row, column) ?? []);
  return Array.from({ length: Math.max(...cells.map(({ length }) => length)) }, (_, part) => {
    const has = (field: keyof Written): boolean => cells.some((cell) => cell[part]?.[field] !== undefined);
    return { column, part, hasDate: has("date"), hasClock: has("clock"), hasOffset: has("offset") };
  });
}
