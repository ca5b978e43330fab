import { DateTime, IANAZone } from "luxon";
import { firstIndex, getOrAdd } from "./collections.js";
import { splitDate } from "./dates.js";
import { quote } from "./text.js";
import {
  DAY,
  floorTo,
  formatInstant,
  formatOffset,
  parseInstant,
  QUARTER_HOUR,
  type Seconds,
  type Span,
} from "./time.js";

type ParsedTime = { ok: true; time: Seconds } | { ok: false; message: string };

export interface LocalDay extends Span {
  /** `YYYY-MM-DD` */
  date: string;
}

const DATE_AND_CLOCK = /^(.*?)(?:,?[T ](\d\d?):(\d\d)(?::(\d\d)(?:\.0+)?)?)?$/;
/** Naming a locale spares luxon a slow look at the system's. */
const LOCALE = "en-US";
/** Clocks do not change twice within this time. */
const SHORTEST_OFFSET = 21 * DAY;
const CALENDARS = new Map<string, Calendar>();

/** Local days and dates as people write them, in one time zone. */
export class Calendar {
  private readonly parsed = new Map<string, ParsedTime>();
  private readonly offsetsByDay = new Map<Seconds, number>();
  private readonly daysByNumber = new Map<number, Span>();
  private readonly changesBySpan = new Map<string, [Seconds, number][]>();

  constructor(readonly zone: string) {}

  /** One for each zone, so that what it has worked out is shared. */
  static of(zone: string): Calendar {
    return getOrAdd(CALENDARS, zone, () => new Calendar(zone));
  }

  static isZone(name: string): boolean {
    return IANAZone.create(name).isValid;
  }

  /** Reads an instant with an offset, or a local date (midnight) with an optional time of day. */
  parse(text: string): ParsedTime {
    return getOrAdd(this.parsed, text, () => {
      const time = parseInstant(text);
      return time === undefined ? this.parseLocal(text) : { ok: true, time };
    });
  }

  /** Midnight of the local day that holds `time`, or of a day before or after it. */
  startOfDay(time: Seconds, daysLater = 0): Seconds {
    return this.local(time).plus({ days: daysLater }).startOf("day").toSeconds();
  }

  startOfNext(unit: "day" | "month" | "year", time: Seconds): Seconds {
    return this.local(time)
      .startOf(unit)
      .plus({ [unit]: 1 })
      .startOf(unit)
      .toSeconds();
  }

  /** Midnight of the local day that lies some years, months or days before `time`. */
  startOfDayBefore(time: Seconds, age: Partial<Record<"years" | "months" | "days", number>>): Seconds {
    return this.local(time).minus(age).startOf("day").toSeconds();
  }

  dayOf(time: Seconds): Span {
    const number = Math.floor((time + this.offset(time)) / DAY);
    return getOrAdd(this.daysByNumber, number, () => ({ from: this.startOfDay(time), to: this.startOfDay(time, 1) }));
  }

  /** The local days that touch a finite span. */
  days(span: Span): LocalDay[] {
    const days: LocalDay[] = [];
    for (let day = this.local(span.from).startOf("day"); day.toSeconds() < span.to; ) {
      const next = day.plus({ days: 1 }).startOf("day");
      days.push({ date: day.toISODate() as string, from: day.toSeconds(), to: next.toSeconds() });
      day = next;
    }
    return days;
  }

  /** Seconds east of UTC. Asking the zone is slow, so it is asked once a day unless the clocks change that day. */
  offset(time: Seconds): number {
    const at = (midnight: Seconds): number => getOrAdd(this.offsetsByDay, midnight, () => this.ask(midnight));
    const day = floorTo(time, DAY);
    const atStart = at(day);
    return atStart === at(day + DAY) ? atStart : this.ask(time);
  }

  /** The offset at the start of a span, and each later one with the instant at which it begins. */
  offsetChanges(span: Span): [since: Seconds, offset: number][] {
    return getOrAdd(this.changesBySpan, `${span.from} ${span.to}`, () => {
      let offset = this.ask(span.from);
      const changes: [Seconds, number][] = [[span.from, offset]];
      const steps = Array.from({ length: SHORTEST_OFFSET / QUARTER_HOUR }, (_, n) => (n + 1) * QUARTER_HOUR);
      for (let time = span.from; time < span.to; time += SHORTEST_OFFSET) {
        if (this.ask(time + SHORTEST_OFFSET) === offset) continue;
        const since = time + (steps[firstIndex(steps, (step) => this.ask(time + step) !== offset)] as number);
        offset = this.ask(since);
        changes.push([since, offset]);
      }
      return changes;
    });
  }

  /** `2026-03-29T01:45:00+01:00` */
  format(time: Seconds): string {
    const offset = this.offset(time);
    return formatInstant(time + offset).slice(0, -1) + formatOffset(offset);
  }

  private ask(time: Seconds): number {
    return IANAZone.create(this.zone).offset(time * 1000) * 60;
  }

  private local(time: Seconds): DateTime {
    return DateTime.fromSeconds(time, { zone: this.zone, locale: LOCALE });
  }

  private parseLocal(text: string): ParsedTime {
    const refuse = (cause: string): ParsedTime => ({ ok: false, message: `${quote(text)} ${cause}` });
    const [, date = "", hour = 0, minute = 0, second = 0] = DATE_AND_CLOCK.exec(text) ?? [];
    const parts = splitDate(date);
    if (typeof parts === "string") return refuse(parts);
    const [year, month, day] = parts;
    const clock = { hour: Number(hour), minute: Number(minute), second: Number(second) };
    const local = DateTime.fromObject({ year, month, day, ...clock }, { zone: this.zone, locale: LOCALE });
    if (!local.isValid || year < 1900) return refuse("is not a date in the calendar from 1900 on");
    if (clock.hour !== 0 && (local.hour !== clock.hour % 24 || local.getPossibleOffsets().length > 1)) {
      return refuse(`is skipped or occurs twice in ${this.zone}; add an offset, as in 2026-10-25T02:30:00+02:00`);
    }
    return { ok: true, time: local.toSeconds() };
  }
}
