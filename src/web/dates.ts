/** A day of the calendar, `YYYY-MM-DD`. It has no time zone; only the server says when it starts. */
export type Day = string;

export const PERIODS = ["day", "week", "month", "year"] as const;
export type Period = (typeof PERIODS)[number];

const FIRST_DAY = "1900-01-01";
const LAST_DAY = "2999-12-31";
export const DATE_FIELD = { type: "date", min: FIRST_DAY, max: LAST_DAY };

const WEEKDAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
const MONTHS = "January February March April May June July August September October November December".split(" ");

export function isDay(text: string): boolean {
  const inRange = /^\d{4}-\d\d-\d\d$/.test(text) && text >= FIRST_DAY && text <= LAST_DAY;
  return inRange && !Number.isNaN(Date.parse(text)) && addDays(text, 0) === text;
}

export function addDays(day: Day, days: number): Day {
  return new Date(Date.parse(day) + days * 86_400_000).toISOString().slice(0, 10);
}

/** The first day of the period that holds `day`, and the day after its last. Weeks start on Monday. */
export function periodAround(period: Period, day: Day): { from: Day; to: Day } {
  const start = {
    day: (of: Day): Day => of,
    week: (of: Day): Day => addDays(of, -((new Date(of).getUTCDay() + 6) % 7)),
    month: (of: Day): Day => `${of.slice(0, 7)}-01`,
    year: (of: Day): Day => `${of.slice(0, 4)}-01-01`,
  }[period];
  const longest = { day: 1, week: 7, month: 31, year: 366 }[period];
  return { from: start(day), to: start(addDays(start(day), longest)) };
}

export function weekdayOf(day: Day): string {
  return WEEKDAYS[new Date(day).getUTCDay()] as string;
}

export function dayOfMonth(day: Day): number {
  return Number(day.slice(8));
}

function monthOf(day: Day): string {
  return MONTHS[new Date(day).getUTCMonth()] as string;
}

export function shortMonth(day: Day): string {
  return monthOf(day).slice(0, 3);
}

/** `30 Mar` */
export function shortDay(day: Day): string {
  return `${dayOfMonth(day)} ${shortMonth(day)}`;
}

/** `Sun 30 Mar 2025` */
export function longDay(day: Day): string {
  return `${weekdayOf(day)} ${shortDay(day)} ${day.slice(0, 4)}`;
}

export function dayRange(first: Day, last: Day): string {
  const [firstYear, lastYear] = [first.slice(0, 4), last.slice(0, 4)];
  return `${shortDay(first)}${firstYear === lastYear ? "" : ` ${firstYear}`} to ${shortDay(last)} ${lastYear}`;
}

export function periodName(period: Period, day: Day): string {
  const { from, to } = periodAround(period, day);
  const year = day.slice(0, 4);
  return { day: longDay(day), week: dayRange(from, addDays(to, -1)), month: `${monthOf(day)} ${year}`, year }[period];
}
