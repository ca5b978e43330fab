import { withLocalTimes } from "../common/text.js";
import { type Seconds, toSeconds } from "../common/time.js";
import type { Day } from "./dates.js";

export function secondsOf(at: Seconds | string): Seconds {
  return typeof at === "string" ? toSeconds(Date.parse(at)) : at;
}

/** Tells the time in the config's zone, whichever zone the browser is in. */
export class Clock {
  private readonly format: Intl.DateTimeFormat;

  constructor(zone: string) {
    this.format = new Intl.DateTimeFormat("en-GB", {
      timeZone: zone,
      timeZoneName: "short",
      hourCycle: "h23",
      year: "numeric",
      month: "2-digit",
      day: "2-digit",
      hour: "2-digit",
      minute: "2-digit",
      second: "2-digit",
    });
  }

  day(at: Seconds | string): Day {
    const { year, month, day } = this.parts(secondsOf(at));
    return `${year}-${month}-${day}`;
  }

  /** `02:15`, with seconds only if there are any. */
  time(time: Seconds): string {
    const { hour, minute, second } = this.parts(time);
    return `${hour}:${minute}${second === "00" ? "" : `:${second}`}`;
  }

  /** `02:15 CEST`: one hour of the year comes twice, and only the zone's name tells the two apart. */
  zonedTime(time: Seconds): string {
    return `${this.time(time)} ${this.parts(time).timeZoneName}`;
  }

  /** `2025-10-26 02:15 CEST` */
  moment(at: Seconds | string): string {
    const time = secondsOf(at);
    return `${this.day(time)} ${this.zonedTime(time)}`;
  }

  /** A message of the daemon's, with its times in this zone. */
  localised(message: string): string {
    return withLocalTimes(message, (instant) => this.moment(instant));
  }

  private parts(time: Seconds): Record<string, string> {
    return Object.fromEntries(this.format.formatToParts(time * 1000).map(({ type, value }) => [type, value]));
  }
}
