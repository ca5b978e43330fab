import type { Kind, Status } from "../../canonical/types.js";
import { Failure } from "../../common/errors.js";
import { DAY, QUARTER_HOUR, type Seconds, type Span } from "../../common/time.js";
import { HAS_QUALITY, INTERVAL, lineFlags, STATED_INTERVAL } from "../../mapping/flags.js";
import { INTERVAL_SECONDS, type Interval } from "../../mapping/intervals.js";
import { OF_REGISTER } from "../../mapping/mapping-table.js";
import { statedInterval } from "../../mapping/normaliser.js";
import { MAX_AHEAD } from "../../mapping/stamps.js";
import { isPower, type Unit } from "../../mapping/units.js";
import { Converters, Exact } from "../../mapping/values.js";
import type { FileReading } from "../file-reading.js";
import { atLine } from "../staging.js";
import { type Claim, type Target, targetAt } from "../targets.js";
import { SpacingWatch, spanAround, statedEnd } from "./intervals.js";
import type { WallTime } from "./time-columns.js";
import { type Stamped, Timeline } from "./timeline.js";

interface ProfileRow extends Stamped {
  end: WallTime | undefined;
  unit: Unit | undefined;
  status: Status | undefined;
}

/** What holds for all series of a file. */
export interface SeriesRules {
  kind: Kind;
  isEnd: boolean;
  /** Undefined where each row states its own, and for a register. */
  interval: Interval | undefined;
  sharesDate: boolean;
  /** Those that were found. */
  intervals: Set<Interval>;
}

const converters = new Converters();

/** Makes values of the rows that a load profile has for one meter and code. */
export class ProfileSeries {
  private readonly targets: Target[];
  private readonly timeline: Timeline<ProfileRow>;
  private readonly watch: SpacingWatch | undefined;
  private lastWall = 0;

  constructor(
    claim: Claim,
    private readonly rules: SeriesRules,
    private readonly reading: FileReading,
  ) {
    const { calendar, staging, targets } = reading;
    this.targets = targets.find(claim);
    this.watch = rules.interval && new SpacingWatch(calendar, rules.interval);
    const take = (row: ProfileRow, instant: Seconds): void => atLine(row.line, () => this.take(row, instant));
    this.timeline = new Timeline(calendar, rules.isEnd, take, (reason) => staging.skip(reason));
  }

  add(row: ProfileRow): void {
    const { stamp } = row;
    const { isEnd, interval = "1d" } = this.rules;
    // Some portals write the end of a day as 00:00 of that same day.
    if (
      isEnd &&
      interval !== "1d" &&
      stamp.wall % DAY === 0 &&
      this.lastWall === stamp.wall + DAY - INTERVAL_SECONDS[interval]
    )
      stamp.wall += DAY;
    if (isEnd && stamp.wall % 60 === 59) stamp.wall++;
    this.lastWall = stamp.wall;
    this.timeline.add(row);
  }

  finish(): void {
    this.timeline.flush();
  }

  private take(row: ProfileRow, instant: Seconds): void {
    if (row.value === undefined) return;
    const { calendar, staging, options, now, marks } = this.reading;
    const unit = row.unit as Unit;
    const [span, interval] =
      this.rules.kind === "messwert" ? this.spanOf(row, instant) : [{ from: instant, to: instant }];
    if (span.from > now + MAX_AHEAD) throw new Failure(`${calendar.format(span.from)} lies in the future`);
    if (!interval && isPower(unit)) throw new Failure(`${unit} is a power, but a register holds energy`);
    const target = targetAt(this.targets, span.from);
    if (!target) {
      staging.skip("outside valid_from and valid_to");
      return;
    }
    const { mapping, richtung } = target;
    if (!options.factor && mapping && mapping.factor !== "1")
      throw new Failure(
        `the mapping has the factor ${mapping.factor}; add --factor 1 if the file's values include it, else --factor ${mapping.factor}`,
      );
    const length = span.to - span.from;
    let factor = options.factor ?? "1";
    if (isPower(unit) && length !== QUARTER_HOUR) factor = new Exact(factor).times(length).div(QUARTER_HOUR).toString();
    const value = converters.for(unit, factor, Math.max(1, length))(row.value);
    if (typeof value !== "string") throw new Failure(value.message);
    const status = row.status ?? mapping?.status ?? "vorlaeufig";
    const line = lineFlags({ ...OF_REGISTER, ...(interval && { status, richtung }), exported: false });
    const flags = interval ? INTERVAL.set(line | STATED_INTERVAL | (row.status ? HAS_QUALITY : 0), interval) : line;
    staging.add(staging.seriesOf(target), span.from, value, flags | marks, row.line);
  }

  private spanOf({ end, stamp }: ProfileRow, instant: Seconds): [Span, Interval] {
    const { calendar } = this.reading;
    const { rules } = this;
    this.watch?.see(instant);
    // Two equal dates without a time of day are the first and the last day.
    const last = end && end.wall === stamp.wall && end.wall % DAY === 0 ? { ...end, wall: end.wall + DAY } : end;
    const span = last
      ? { from: instant, to: statedEnd(calendar, instant, last, rules.sharesDate) }
      : spanAround(calendar, instant, rules.interval as Interval, rules.isEnd);
    const interval = statedInterval(span.from, span.to, calendar);
    if (!interval || span.from % Math.min(QUARTER_HOUR, span.to - span.from) !== 0) {
      const known = "1, 3, 5, 15, 30 or 60 minutes on their raster, or a local day";
      throw new Failure(`${calendar.format(span.from)} to ${calendar.format(span.to)} is not ${known}`);
    }
    rules.intervals.add(interval);
    return [span, interval];
  }
}
