import { quote } from "../common/text.js";
import { formatInstant, HOUR, parseInstant, type Seconds } from "../common/time.js";
import type { Reject, Sent } from "../formats/reading.js";
import { Exact, MAX_NUMBER_LENGTH, NUMBER } from "./values.js";

export const MAX_AHEAD = 48 * HOUR;
const YEAR_2000 = 946_684_800;
/** As seconds this is the year 5138, as milliseconds 1973. So the size of a number tells its unit. */
const MILLISECONDS_FROM = 1e11;
const NO_TIMESTAMP: Reject = { code: "no_timestamp", message: "there is no ts, and arrival time is no stand-in" };

/** Reads Unix time in seconds, milliseconds, microseconds or nanoseconds, or ISO 8601 with an offset. */
export function readStamp(sent: Sent): Seconds | Reject {
  if (sent === undefined) return NO_TIMESTAMP;
  if (typeof sent !== "string") return { code: "bad_timestamp", message: `ts is ${sent.is}` };
  if (sent.length > MAX_NUMBER_LENGTH)
    return { code: "too_large", message: `ts is longer than ${MAX_NUMBER_LENGTH} characters` };
  const time = readTime(sent);
  if (time === undefined) return badTime(sent, "is neither Unix time nor ISO 8601 with an offset");
  if (time < YEAR_2000)
    return badTime(sent, "lies before 2000; the device may be sending its uptime, or have no clock");
  return time < MILLISECONDS_FROM ? time : badTime(sent, "is too large for Unix time, even in nanoseconds");
}

export function isInSeconds(sent: Sent): boolean {
  return typeof sent === "string" && Number(sent) < MILLISECONDS_FROM;
}

export function tooFarAhead(stamp: Seconds, now: Seconds): Reject {
  const clock = `this machine's clock (${formatInstant(now)}); if that is wrong, set it and run replay --apply`;
  const message = `ts ${formatInstant(stamp)} lies over ${MAX_AHEAD / HOUR} hours ahead of ${clock}`;
  return { code: "bad_timestamp", message };
}

function badTime(sent: string, cause: string): Reject {
  return { code: "bad_timestamp", message: `ts ${quote(sent)} ${cause}` };
}

function readTime(text: string): Seconds | undefined {
  let whole = 0;
  let at = 0;
  for (; at < text.length; at++) {
    const digit = text.charCodeAt(at) - 48;
    if (digit < 0 || digit > 9) break;
    whole = whole * 10 + digit;
  }
  // Plain seconds and milliseconds fit a double, and are nearly all that comes.
  if (at === text.length && at > 0 && at < 15) return whole < MILLISECONDS_FROM ? whole : Math.floor(whole / 1000);
  const trimmed = text.trim();
  if (!NUMBER.test(trimmed)) return parseInstant(trimmed);
  let time = new Exact(trimmed);
  for (let unit = 0; unit < 3 && time.gte(MILLISECONDS_FROM); unit++) time = time.div(1000);
  return time.floor().toNumber();
}
