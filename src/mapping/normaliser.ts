import { Calendar } from "../common/calendar.js";
import { quote } from "../common/text.js";
import { contains, DAY, formatInstant, QUARTER_HOUR, type Seconds, toSeconds } from "../common/time.js";
import type { Format } from "../formats/format.js";
import type { Message } from "../formats/message.js";
import { badShape, type Reading, type Reject, type Sent } from "../formats/reading.js";
import { type Arrival, NO_VALUE } from "./entry.js";
import {
  FROM_POWER,
  INTERVAL,
  LOOKS_LIKE_UPTIME,
  MAYBE_RETAINED,
  ROLE,
  SHIFTS_PER_RASTER,
  STATED_INTERVAL,
  type ValueFlags,
  withQuality,
  withShift,
} from "./flags.js";
import type { Outcomes } from "./interpreter.js";
import { INTERVAL_SECONDS, INTERVALS, type Interval, rasterOf } from "./intervals.js";
import type { ResolvedMapping } from "./mapping-table.js";
import { isInSeconds, MAX_AHEAD, readStamp, tooFarAhead } from "./stamps.js";
import { isPower, parseUnit, type Unit, unitsFor } from "./units.js";
import type { Convert, Converters } from "./values.js";

/** The message that a reading came in. */
export interface Delivery {
  message: Message;
  sequence: number;
  /** The latest that the message can truly have arrived. */
  now: Seconds;
  format: Format;
}

/** Corrections come for 60 days. An older stamp in the wrong unit is more likely a device's uptime in milliseconds. */
const OLDEST_LIKELY = 60 * DAY;

const UNKNOWN_ARRIVAL: Reject = {
  code: "bad_timestamp",
  message:
    "this machine's clock was wrong, so it is not known on which side of received_from or received_to the message came; ask for it again",
};

/** Turns a reading into an entry of its mapping's series: on the raster, and in kWh. */
export class Normaliser {
  private readonly entry: Arrival = { time: 0, value: "", flags: 0, sequence: 0, order: 0 };

  constructor(
    private readonly converters: Converters,
    private readonly outcomes: Pick<Outcomes, "entry">,
  ) {}

  /** Returns whether the mapping covers the reading, or why it refuses it. */
  normalise(by: ResolvedMapping, reading: Reading, sent: Seconds | Reject, delivery: Delivery): boolean | Reject {
    const { received, stamped } = by;
    const arrival = toSeconds(delivery.message.receivedAt);
    const stamp = stamped === "arrival" && reading.ts === undefined ? readStamp(arrival) : sent;
    if (typeof stamp !== "number") return contains(received, arrival) && stamp;
    if (stamp > delivery.now + MAX_AHEAD) return contains(received, arrival) && tooFarAhead(stamp, delivery.now);
    if (stamp - MAX_AHEAD <= arrival) return contains(received, arrival) && this.place(by, reading, stamp, delivery);
    // Only in a replay: the stamp proves that our clock was behind, and the true arrival is known only roughly.
    const earliest = stamp - MAX_AHEAD;
    if (delivery.now < received.from || earliest >= received.to) return false;
    const isCertain = contains(received, earliest) && contains(received, delivery.now);
    return isCertain ? this.place(by, reading, stamp, delivery) : UNKNOWN_ARRIVAL;
  }

  private place(by: ResolvedMapping, reading: Reading, stamp: Seconds, delivery: Delivery): boolean | Reject {
    const { mapping } = by;
    const described = reading.record && describe(by, reading.record, stamp);
    if (described && "code" in described) return contains(mapping.valid, stamp) && described;
    let flags = described ? described.flags : by.flags;
    let time = stamp;
    const raster = described?.interval ? rasterOf(described.interval) : by.raster;
    if (raster > 1) {
      const offset = stamp - Math.round(stamp / raster) * raster;
      if (offset !== 0 && Math.abs(offset) <= mapping.toleranceSeconds) {
        time -= offset;
        flags = withShift(flags, Math.max(-7, Math.round((offset * SHIFTS_PER_RASTER) / raster)));
      }
      if (by.stamped === "end") time -= raster;
    } else if (delivery.format.stampsInMilliseconds && isInSeconds(reading.ts)) {
      if (toSeconds(delivery.message.receivedAt) - stamp > OLDEST_LIKELY) flags |= LOOKS_LIKE_UPTIME;
    }
    const isCovered = contains(by.valid, time);
    if (!isCovered && !isEdge(by, time)) return false;
    if (time % raster !== 0) return this.refuseOffRaster(by, time, stamp, raster, flags, delivery);
    const convert = described ? this.converters.for(described.unit, mapping.factor, raster) : (by.convert as Convert);
    const value = convert(reading.value);
    if (typeof value !== "string")
      return isCovered && { code: value.code, message: `${value.message} (at ${formatInstant(stamp)})` };
    const { message, sequence } = delivery;
    if (message.retain !== "no") flags |= MAYBE_RETAINED;
    if (!isCovered) flags = ROLE.set(flags, "edge");
    const { entry } = this;
    entry.time = time;
    entry.value = value;
    entry.flags = flags;
    entry.sequence = sequence;
    entry.order = described ? -described.sentAt : message.duplicate ? 0 : message.connection;
    this.outcomes.entry(by, entry, stamp);
    return isCovered;
  }

  private refuseOffRaster(
    by: ResolvedMapping,
    time: Seconds,
    stamp: Seconds,
    raster: Seconds,
    flags: ValueFlags,
    { sequence }: Delivery,
  ): Reject {
    const grain = raster / SHIFTS_PER_RASTER;
    const entry = { value: NO_VALUE, flags: ROLE.set(flags, "stamp"), sequence, order: 0 };
    this.outcomes.entry(by, { time: Math.round(time / grain) * grain, ...entry }, stamp);
    const where = raster === QUARTER_HOUR ? "a quarter hour" : `the raster of ${raster / 60} minutes`;
    const remedy = "if values come more often, set interval; if the sender's clock jitters, set tolerance_seconds";
    return { code: "off_raster", message: `${formatInstant(stamp)} is not on ${where}; ${remedy}` };
  }
}

/** Whether a register reading outside the validity is needed for the register's state at the validity's edge. */
function isEdge({ mapping, siblings }: ResolvedMapping, time: Seconds): boolean {
  const { valid, obis, kind } = mapping;
  if (kind !== "zaehlerstand" || time <= valid.from - QUARTER_HOUR || time >= valid.to + QUARTER_HOUR) return false;
  return !siblings.some(({ mapping: other }) => other.obis === obis && contains(other.valid, time));
}

interface Described {
  unit: Unit;
  interval: Interval | undefined;
  flags: ValueFlags;
  /** 0 if it is not known. */
  sentAt: Seconds;
}

/** What a record says of its own value. */
function describe(by: ResolvedMapping, record: NonNullable<Reading["record"]>, start: Seconds): Described | Reject {
  const { mapping } = by;
  const show = (member: Sent): string => (typeof member === "string" ? quote(member) : (member?.is ?? "absent"));
  const unit = record.unit === undefined ? mapping.unit : typeof record.unit === "string" && parseUnit(record.unit);
  const units = unitsFor(mapping.kind);
  if (!unit || !units.includes(unit))
    return { code: "bad_unit", message: `unit is ${show(record.unit)}, not one of ${units.join(", ")}` };
  let flags = isPower(unit) ? by.flags | FROM_POWER : by.flags & ~FROM_POWER;
  let interval: Interval | undefined;
  if (mapping.kind === "messwert") {
    interval = statedInterval(start, readStamp(record.end), Calendar.of(by.feed.timezone));
    if (!interval) {
      const span = `it starts at ${formatInstant(start)} and timestamp_end is ${show(record.end)}`;
      const known = "1, 3, 5, 15, 30 or 60 minutes on their raster, or a local day";
      return { code: "bad_interval", message: `the record does not span ${known}: ${span}` };
    }
    flags = INTERVAL.set(flags | STATED_INTERVAL, interval);
  }
  const rated = record.quality === undefined ? flags : withQuality(flags, Number(record.quality));
  if (rated === undefined) return badShape(`the quality is ${show(record.quality)}, not 1, 2 or 3`);
  const sentAt = readStamp(record.sentAt);
  return { unit, interval, flags: rated, sentAt: typeof sentAt === "number" ? sentAt : 0 };
}

export function statedInterval(start: Seconds, end: Seconds | Reject, calendar: Calendar): Interval | undefined {
  if (typeof end !== "number") return undefined;
  const length = end - start;
  const interval = INTERVALS.find((name) => INTERVAL_SECONDS[name] === length && name !== "1d");
  if (interval && length <= QUARTER_HOUR) return interval;
  const day = calendar.dayOf(start);
  if (interval) return (start - day.from) % length === 0 ? interval : undefined;
  return start === day.from && end === day.to ? "1d" : undefined;
}
