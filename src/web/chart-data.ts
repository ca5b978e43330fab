import { contains, floorTo, HOUR, QUARTER_HOUR, type Seconds } from "../common/time.js";
import type { Curve } from "../reports/curve.js";
import type { Clock } from "./clock.js";
import { dayOfMonth, shortDay, shortMonth, weekdayOf } from "./dates.js";

interface Tick {
  time: Seconds;
  label: string;
}

/** A register's line is broken where readings are this many times further apart than usual. */
const UNUSUAL_PAUSE = 3;
/** uPlot wants the times strictly rising, so a step ends this many seconds before the next begins. */
const INSTANT = 0.001;

/** The points to draw, with a null wherever the line must break. Floats are good enough for pixels. */
export function plotPoints({ kind, times, values }: Curve): [Seconds[], (number | null)[]] {
  const isRegister = kind === "zaehlerstand";
  const longestJoined = isRegister ? UNUSUAL_PAUSE * medianDistance(times) : QUARTER_HOUR;
  const xs: Seconds[] = [];
  const ys: (number | null)[] = [];
  const add = (x: Seconds, y: number | null): void => {
    xs.push(x);
    ys.push(y);
  };
  for (const [index, time] of times.entries()) {
    const value = Number(values[index]);
    // A Messwert is the energy of a whole quarter hour, so it is drawn as a step of that width.
    const end = isRegister ? time : time + QUARTER_HOUR - INSTANT;
    add(time, value);
    if (!isRegister) add(end, value);
    if ((times[index + 1] ?? time) - time > longestJoined) add(end + INSTANT, null);
  }
  return [xs, ys];
}

function medianDistance(times: Seconds[]): number {
  const distances = times.slice(1).map((time, index) => time - (times[index] as Seconds));
  return distances.sort((a, b) => a - b)[distances.length >> 1] ?? 0;
}

/** At most `room` ticks, on the local hours, days or months. */
export function timeTicks({ from, to, days }: Curve, clock: Clock, room: number): Tick[] {
  if (days.length === 1) {
    const every = [2, 3, 4, 6].find((hours) => 24 / hours <= room) ?? 12;
    const hours = Array.from({ length: (to - from) / HOUR }, (_, index) => from + index * HOUR);
    const ticks = hours.map((time) => ({ time, label: clock.time(time) }));
    return ticks.filter(({ label }) => Number.parseInt(label, 10) % every === 0);
  }
  const nameOf = days.length > 31 ? shortMonth : days.length > 7 ? shortDay : weekdayAndNumber;
  const marked = days.length > 31 ? days.filter(({ date }) => dayOfMonth(date) === 1) : days;
  const every = Math.ceil(marked.length / Math.max(1, room));
  return marked.filter((_, index) => index % every === 0).map((day) => ({ time: day.from, label: nameOf(day.date) }));
}

function weekdayAndNumber(day: string): string {
  return `${weekdayOf(day)} ${dayOfMonth(day)}`;
}

/** What the curve says at a time, in words. */
export function describeAt(curve: Curve, clock: Clock, time: Seconds): string {
  const { times, values, corrected, gaps, awaited, coarse } = curve;
  const at =
    curve.kind === "messwert"
      ? floorTo(Math.min(time, curve.to - 1), QUARTER_HOUR)
      : times.reduce((best, other) => (Math.abs(other - time) < Math.abs(best - time) ? other : best));
  const value = values[times.indexOf(at)];
  const reasons = Object.entries({ missing: gaps, "still awaited": awaited, "part of a longer value": coarse });
  const [absence = "not due"] = reasons.find(([, spans]) => spans.some((span) => contains(span, at))) ?? [];
  return `${clock.moment(at)}: ${value ? `${value} kWh` : absence}${corrected.includes(at) ? ", corrected" : ""}`;
}
