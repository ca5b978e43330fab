import { ValidationError } from "../canonical/validation-error.js";
import { getOrAdd } from "../common/collections.js";
import { Failure } from "../common/errors.js";
import { formatInstant, type Seconds, type Span } from "../common/time.js";
import { Invalid } from "../config/problems.js";
import { type Run, rowsOf, toRuns } from "../mapping/entered.js";
import { compareEntries } from "../mapping/entry.js";
import { INTERVAL, type ValueFlags } from "../mapping/flags.js";
import { INTERVAL_SECONDS } from "../mapping/intervals.js";
import { seriesKey } from "../mapping/types.js";
import { Exact, toCanonical } from "../mapping/values.js";
import { Database } from "../store/database.js";
import { formatKwh, sumOf } from "../store/sums.js";
import type { Target } from "./targets.js";

/** About one chunk of the journal. */
const PORTION_VALUES = 4096;
/** In memory at most, however many series a file mixes. */
const BUFFERED_VALUES = 400_000;
/** A file that leaves a series after this many values has probably done with it, and they need not grow old in the heap. */
const FINISHED_VALUES = 256;

/** What a file holds for one series. */
export class StagedSeries {
  readonly span: Span = { from: Number.POSITIVE_INFINITY, to: Number.NEGATIVE_INFINITY };
  count = 0;
  sum = new Exact(0);
  /** No time has come twice, as each was later than the one before. */
  isOrdered = true;
  last = Number.NEGATIVE_INFINITY;
  times: Seconds[] = [];
  values: string[] = [];
  flags: ValueFlags[] = [];
  lines: number[] = [];

  constructor(
    public id: number,
    readonly target: Target,
  ) {}

  get kwh(): string {
    return toCanonical(this.sum);
  }
}

/** Holds a file's values by series in a temporary file, so that the store is touched only once all of it has been read. */
export class Staging {
  /** How many rows were left out, by reason. */
  readonly skipped = new Map<string, number>();
  private readonly db = new Database("", {});
  private readonly bySeries = new Map<string, StagedSeries>();
  private readonly byTarget = new Map<Target, StagedSeries>();
  private buffered = 0;
  private current: StagedSeries | undefined;

  constructor() {
    this.db.exec(`PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
      CREATE TABLE portions (series INTEGER, runs TEXT, lines BLOB); CREATE INDEX by_series ON portions (series); BEGIN`);
  }

  seriesOf(target: Target): StagedSeries {
    return getOrAdd(this.byTarget, target, () =>
      getOrAdd(
        this.bySeries,
        `${seriesKey(target)} ${target.bound}`,
        () => new StagedSeries(this.bySeries.size + 1, target),
      ),
    );
  }

  add(series: StagedSeries, time: Seconds, value: string, flags: ValueFlags, line: number): void {
    if (series !== this.current) {
      if (this.current && this.current.times.length >= FINISHED_VALUES) this.spill(this.current);
      this.current = series;
    }
    if (time <= series.last) series.isOrdered = false;
    series.last = time;
    series.times.push(time);
    series.values.push(value);
    series.flags.push(flags);
    this.buffered++;
    if (series.lines.push(line) >= PORTION_VALUES) this.spill(series);
    if (this.buffered >= BUFFERED_VALUES) for (const one of this.bySeries.values()) this.spill(one);
  }

  skip(reason: string): void {
    this.skipped.set(reason, (this.skipped.get(reason) ?? 0) + 1);
  }

  /** Ends the reading. @throws {Failure} if the file has two different values for one place. */
  finish(): StagedSeries[] {
    const all = [...this.bySeries.values()];
    for (const series of all) {
      this.spill(series);
      if (!series.isOrdered) this.sort(series);
    }
    return all.filter(({ count }) => count > 0);
  }

  /** In the order of time. */
  *portions({ id }: StagedSeries): Generator<Run[]> {
    let [runs, length]: [Run[], number] = [[], 0];
    for (const [text] of this.db.iterateTuples<[string]>(
      "SELECT runs FROM portions WHERE series = ? ORDER BY rowid",
      id,
    )) {
      for (const run of JSON.parse(text)) runs.push(run);
      length += text.length;
      if (length < PORTION_VALUES) continue;
      yield runs;
      [runs, length] = [[], 0];
    }
    if (runs.length > 0) yield runs;
  }

  close(): void {
    this.db.close();
  }

  private spill(series: StagedSeries): void {
    const { times, values, flags, lines, span } = series;
    if (times.length === 0) return;
    const runs = toRuns(times, flags, values);
    const lineBytes = Buffer.from(new Uint32Array(lines).buffer);
    this.db.run("INSERT INTO portions VALUES (?, ?, ?)", series.id, JSON.stringify(runs), lineBytes);
    for (const [, , , vals] of runs) series.sum = series.sum.plus(kwhOf(vals));
    series.count += times.length;
    const interval = INTERVAL.of(flags.at(-1) as ValueFlags);
    span.from = Math.min(span.from, times[0] as Seconds);
    span.to = (times.at(-1) as Seconds) + (interval === "unknown" ? 1 : INTERVAL_SECONDS[interval]);
    this.buffered -= times.length;
    [series.times, series.values, series.flags, series.lines] = [[], [], [], []];
  }

  /** Needs memory for one series. */
  private sort(series: StagedSeries): void {
    const sql = "SELECT runs, lines FROM portions WHERE series = ? ORDER BY rowid";
    const rows = this.db
      .tuples<[string, Buffer]>(sql, series.id)
      .flatMap(([runs, bytes]) => {
        const lines = new Uint32Array(Uint8Array.from(bytes).buffer);
        return rowsOf(JSON.parse(runs)).map((row, i) => ({ row, line: lines[i] as number }));
      })
      .sort((a, b) => compareEntries(a.row, b.row));
    Object.assign(series, { id: -series.id, count: 0, sum: new Exact(0) });
    for (const [index, { row, line }] of rows.entries()) {
      const before = rows[index - 1];
      if (!before || compareEntries(before.row, row) !== 0) this.add(series, row.time, row.value, row.flags, line);
      else if (before.row.value === row.value && before.row.flags === row.flags) this.skip("repeated in the file");
      else {
        const what = before.row.value === row.value ? "another status" : `${before.row.value} kWh`;
        const place = `${series.target.malo} at ${formatInstant(row.time)}`;
        throw new LineFailure(line, `${place} is ${row.value} kWh here, but has ${what} in line ${before.line}`);
      }
    }
    this.spill(series);
  }
}

/** What is wrong with a line of the file that is being read. */
export class LineFailure extends Failure {
  constructor(
    readonly line: number,
    message: string,
  ) {
    super(message);
  }
}

/** Gives whatever `work` refuses a line. */
export function atLine<T>(line: number, work: () => T): T {
  try {
    return work();
  } catch (error) {
    const isRefusal = error instanceof Failure || error instanceof ValidationError || error instanceof Invalid;
    throw isRefusal && !(error instanceof LineFailure) ? new LineFailure(line, error.message) : error;
  }
}

/** Parts of a quarter hour can have more decimals than the six that `sumOf` counts in. */
function kwhOf(vals: string): string {
  if (!/\.\d{7}/.test(vals)) return formatKwh(sumOf(vals));
  return vals
    .split(",")
    .reduce((sum, value) => sum.plus(value || 0), new Exact(0))
    .toFixed();
}
