import { quote } from "../common/text.js";
import { formatInstant, HOUR, parseInstant, type Seconds } from "../common/time.js";
import type { Reject, SentNumber } from "../formats/reading.js";
import { Exact, MAX_NUMBER_LENGTH, NUMBER } from "./values.js";

export const MAX_AHEAD = 48 * HOUR;
const YEAR_2000 = 946_684_800;
/** As seconds this is the year 5138, as milliseconds 1973. So the size of a number tells its unit. */
const MILLISECONDS_FROM = 1e11;
const NO_TIMESTAMP: Reject = { code: "no_timestamp", message: "there is no ts, and arrival time is no stand-in" };

/** Reads Unix time in seconds, milliseconds, microseconds or nanoseconds, or ISO 8601 with an offset. */
export function readStamp(sent: SentNumber): Seconds | Reject {
  if (sent === undefined) return NO_TIMESTAMP;
  if (typeof sent === "object") return { code: "bad_timestamp", message: `ts is ${sent.is}` };
  if (typeof sent === "string" && sent.length > MAX_NUMBER_LENGTH)
    return { code: "too_large", message: `ts is longer than ${MAX_NUMBER_LENGTH} characters` };
  const time = readTime(sent);
  if (time === undefined) return badTime(sent, "is neither Unix time nor ISO 8601 with an offset");
  if (time < YEAR_2000)
    return badTime(sent, "lies before 2000; the device may be sending its uptime, or have no clock");
  return time < MILLISECONDS_FROM ? time : badTime(sent, "is too large for Unix time, even in nanoseconds");
}

export function isInSeconds(sent: SentNumber): boolean {
  return typeof sent !== "object" && Number(sent) < MILLISECONDS_FROM;
}

export function tooFarAhead(stamp: Seconds, now: Seconds): Reject {
  const clock = `this machine's clock (${formatInstant(now)}); if that is wrong, set it and run replay --apply`;
  const message = `ts ${formatInstant(stamp)} lies over ${MAX_AHEAD / HOUR} hours ahead of ${clock}`;
  return { code: "bad_timestamp", message };
}

function badTime(sent: string | number, cause: string): Reject {
  return { code: "bad_timestamp", message: `ts ${quote(String(sent))} ${cause}` };
}

function readTime(sent: string | number): Seconds | undefined {
  // Seconds and milliseconds are nearly all that comes.
  const plain = typeof sent === "number" || /^\d+$/.test(sent) ? Number(sent) : Number.NaN;
  if (plain < 1000 * MILLISECONDS_FROM) return Math.floor(plain < MILLISECONDS_FROM ? plain : plain / 1000);
  const trimmed = String(sent).trim();
  if (!NUMBER.test(trimmed)) return parseInstant(trimmed);
  let time = new Exact(trimmed);
  for (let unit = 0; unit < 3 && time.gte(MILLISECONDS_FROM); unit++) time = time.div(1000);
  return time.floor().toNumber();
}
