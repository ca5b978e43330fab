import { getOrAdd } from "../../common/collections.js";
import { splitDate } from "../../common/dates.js";
import { HOUR, type Seconds } from "../../common/time.js";

/** A date, a time of day or both, as written. */
export interface Written {
  /** The date's midnight as if it were UTC, or why it cannot be read. */
  date?: Seconds | string;
  clock?: Seconds;
  /** Seconds east of UTC. */
  offset?: number;
}

const WEEKDAY = /^(?:mo|di|mi|do|fr|sa|so|tu|we|th|su)[a-z]*\.?,? (?=\d)/i;
const DATE = String.raw`\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?\. ?\d\d?\. ?(?:\d{4}|\d\d)|\d\d?[/-]\d\d?[/-](?:\d{4}|\d\d)|\d\d?\.?[ -]?\p{L}{3,9}\.?[ -]?(?:\d{4}|\d\d)`;
/** October's two hours may be written 2A and 2B. */
const CLOCK = String.raw`(\d\d?)(?:(?<=\b0?2)[AB])?:(\d\d)(?::(\d\d)(?:[.,]0+)?)?(?:\s?([ap])m)?(?: Uhr)?`;
const ZONE = String.raw`\s?\(?(Z|UTC|GMT|MES?Z|CES?T)?(?:([+-])(\d\d)(?::?(\d\d))?)?\)?`;
const MOMENT = new RegExp(`^(${DATE})?(?:(?:^|,?\\s+|T)${CLOCK}${ZONE})?$`, "iu");
const RANGE = /^(.+?)\s(?:-|–|bis|to)\s(.+)$|^(\d\d?:\d\d)[-–](\d\d?:\d\d)$/;
const ZONE_HOURS: Record<string, number> = { Z: 0, UTC: 0, GMT: 0, MEZ: 1, CET: 1, MESZ: 2, CEST: 2 };

const dates = new Map<string, Seconds | string>();

/** One moment, or the two of a range. Undefined if the cell holds something else. */
export function readTimeCell(cell: string): Written[] | undefined {
  if (cell.length < 4 || cell.length > 100) return undefined;
  const range = RANGE.exec(cell);
  const parts = range ? [range[1] ?? range[3], range[2] ?? range[4]] : [cell];
  const moments = parts.map((part) => readMoment(part as string));
  return moments.every((moment) => moment !== undefined) ? moments : undefined;
}

/** Unix time in seconds or milliseconds. Only a heading can tell that from a number. */
export function readUnixCell(cell: string): Written[] | undefined {
  if (!/^1\d{9}(000)?$/.test(cell)) return undefined;
  return [{ date: 0, clock: Number(cell.slice(0, 10)), offset: 0 }];
}

function readMoment(text: string): Written | undefined {
  const [, date, hours, minutes, seconds, half, zone, sign, zoneHours, zoneMinutes] =
    MOMENT.exec(text.replace(WEEKDAY, "")) ?? [];
  if (date === undefined && hours === undefined) return undefined;
  const written: Written = {};
  if (date !== undefined) written.date = getOrAdd(dates, date, () => readDate(date));
  if (hours === undefined) return written;
  const hour = half ? (Number(hours) % 12) + (half.toLowerCase() === "p" ? 12 : 0) : Number(hours);
  written.clock = hour * HOUR + Number(minutes) * 60 + Number(seconds ?? 0);
  if (written.clock > 24 * HOUR || Number(minutes) > 59 || Number(seconds) > 59) return undefined;
  if (sign) written.offset = (sign === "-" ? -1 : 1) * (Number(zoneHours) * HOUR + Number(zoneMinutes ?? 0) * 60);
  else if (zone) written.offset = (ZONE_HOURS[zone.toUpperCase()] as number) * HOUR;
  return written;
}

function readDate(text: string): Seconds | string {
  const parts = splitDate(text);
  if (typeof parts === "string") return `"${text}" ${parts}`;
  const [year, month, day] = parts;
  const date = new Date(Date.UTC(year, month - 1, day));
  const isReal = year >= 2000 && date.getUTCMonth() === month - 1 && date.getUTCDate() === day;
  return isReal ? date.getTime() / 1000 : `"${text}" is not a date in the calendar from 2000 on`;
}
