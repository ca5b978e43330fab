import type { Status } from "../../canonical/types.js";
import { getOrAdd } from "../../common/collections.js";
import { Failure } from "../../common/errors.js";
import { quote } from "../../common/text.js";
import { DAY, type Seconds } from "../../common/time.js";
import * as read from "../../config/readers.js";
import { meteringPointIn } from "../../mapping/metering-point.js";
import { parseObis } from "../../mapping/obis.js";
import type { FileReading } from "../file-reading.js";
import { atLine } from "../staging.js";
import type { Claim } from "../targets.js";
import { commonInterval } from "./intervals.js";
import { findLayout, type Layout } from "./layout.js";
import { isNumber, NumberReader } from "./numbers.js";
import { ProfileSeries, type SeriesRules } from "./profile-series.js";
import type { TableRow } from "./records.js";
import type { Shape } from "./shape.js";
import * as words from "./words.js";

/** No load rises this often, each time by less than this share, and never falls. */
const [CREEPING_STEPS, CREEP] = [7, 0.005];

/** Reads the rows of a load profile, and hands each to the series of its meter and code. */
export class Profile {
  private readonly layout: Layout;
  private readonly rules: SeriesRules;
  private readonly numbers: NumberReader;
  private readonly series = new Map<string, ProfileSeries>();
  private readonly namesWithoutMapping = new Set<string>();
  private readonly units = new Set<string>();
  /** Of the block that is being read. */
  private meter: string | undefined;

  constructor(
    private readonly shape: Shape,
    delimiter: string,
    private readonly reading: FileReading,
  ) {
    this.layout = findLayout(shape, reading);
    const { value, times, kind, isEnd, meter } = this.layout;
    this.meter = meter;
    const sample = [value, ...shape.valueColumns()].flatMap((column) => shape.sample(column));
    this.numbers = new NumberReader(sample, delimiter, reading.options.decimal);
    if (kind === "messwert" && !reading.options.obis && this.looksLikeRegister())
      throw new Failure(
        `column ${shape.name(value)} only creeps up, as a register does; say what it is with --obis, such as 1-0:1.8.0, or 1-1:1.9.0 for quarter hours`,
      );
    const walls = (): Seconds[] =>
      shape.data.flatMap((row) =>
        this.isTotal(row) ? [] : (atLine(row.line, () => times.read(row))?.[0]?.wall ?? []),
      );
    const interval = times.hasEnd || kind !== "messwert" ? undefined : commonInterval(walls(), times.hasClock);
    this.rules = { kind, isEnd, interval, sharesDate: times.sharesDate, intervals: new Set() };
  }

  add(row: TableRow): void {
    const { layout, shape } = this;
    if (shape.titles.includes(row) || row === shape.header) return;
    if (this.isTotal(row)) {
      this.reading.staging.skip("with a total");
      return;
    }
    const cell = row.cells[layout.value] ?? "";
    const [stamp, end] = layout.times.read(row) ?? [];
    if (!stamp) {
      this.passOver(row, cell);
      return;
    }
    const surplus = row.cells.findIndex(
      (text, column) => column >= (shape.header?.cells.length ?? shape.width) && isNumber(text),
    );
    if (surplus >= 0)
      throw new Failure(
        `${quote(row.cells[surplus] as string)} stands in column ${surplus + 1}, which has no heading; a number with a decimal comma needs quotes`,
      );
    const status = this.statusOf(row);
    const isEmpty = words.NO_VALUE.test(cell) || status === "fehlend";
    if (isEmpty) this.reading.staging.skip(this.whyEmpty(row));
    // A date alone is the whole day, whichever end it is said to be.
    if (!layout.times.hasClock && !end && layout.isEnd) stamp.wall += DAY;
    const value = isEmpty ? undefined : this.numbers.read(cell);
    this.seriesOf(row).add({ line: row.line, stamp, end, value, status, unit: isEmpty ? undefined : this.unitOf(row) });
  }

  finish(): void {
    for (const series of this.series.values()) series.finish();
    const { layout, shape, rules } = this;
    const stamped = layout.times.hasEnd ? "with start and end" : `stamped at the ${layout.isEnd ? "end" : "start"}`;
    const kind =
      layout.kind === "messwert" ? [`values of ${[...rules.intervals].join(" and ")}`, stamped] : ["register readings"];
    this.reading.facts.push(`column ${shape.name(layout.value)}`, [...this.units].join(" and "), ...kind);
  }

  private looksLikeRegister(): boolean {
    const { shape, layout } = this;
    const values = shape.data.flatMap(({ line, cells }) => {
      const cell = cells[layout.value] ?? "";
      return isNumber(cell) ? Number(atLine(line, () => this.numbers.read(cell))) : [];
    });
    if ((values[0] as number) > (values.at(-1) as number)) values.reverse();
    const steps = values.slice(1).map((value, i) => (value - (values[i] as number)) / value);
    return (
      steps.filter((step) => step > 0).length >= CREEPING_STEPS && steps.every((step) => step >= 0 && step < CREEP)
    );
  }

  /** A substitute may stand in a column of its own. */
  private whyEmpty(row: TableRow): string {
    const column = this.layout.columns.quality ?? -1;
    const hasSubstitute = words.statusIn(this.shape.heading(column), "") && isNumber(row.cells[column] ?? "");
    return hasSubstitute ? `with a number only in column ${this.shape.name(column)}` : "without a value";
  }

  private isTotal({ cells }: TableRow): boolean {
    return (
      words.SUM.test(cells[0] as string) ||
      this.layout.times.columns.some((column) => words.TOTAL.test(cells[column] ?? ""))
    );
  }

  /** A row without a time is a title or the header again. Anything else could mean that the values change their meaning. */
  private passOver(row: TableRow, cell: string): void {
    const { shape, layout } = this;
    const meter = row.cells.map(meteringPointIn).find(Boolean);
    const textOf = ({ cells }: TableRow): string =>
      cells
        .map((one) => one.replace(meteringPointIn(one) ?? "", ""))
        .join()
        .replace(/,+$/, "");
    if (meter && layout.columns.meter === undefined) this.meter = meter;
    if (row.cells.some((one) => words.TOTAL.test(one)) && isNumber(cell)) {
      this.reading.staging.skip("with a total");
      return;
    }
    if ([shape.header, ...shape.titles].some((known) => known && textOf(known) === textOf(row))) return;
    const time = row.cells[layout.times.columns[0] as number] ?? "";
    const title = shape.titles.find(({ cells }) => cells[0] !== "" && cells[0] === row.cells[0]);
    if (!title && (isNumber(cell) || words.LIKE_A_TIME.test(time)))
      throw new Failure(`${quote(time)} is not a date or a time`);
    const text = row.cells.join(" ");
    const differs = (said: string | undefined, known: string | undefined): boolean =>
      said !== undefined && said !== known;
    const isOtherHeader = !title && cell !== "" && words.TIME.test(time) && !words.OTHER_TIME.test(time);
    const meaningOf = (said: string): string => `${words.unitsIn(said)} ${words.UTC.test(said)}`;
    const isMalo = (malo: string): boolean => words.MALO.test(text) || this.reading.targets.knowsMalo(malo);
    if (
      isOtherHeader ||
      (title && meaningOf(title.cells.join(" ")) !== meaningOf(text)) ||
      (words.UNIT.test(row.cells[0] as string) && words.unitsIn(text)[0] !== layout.unit) ||
      differs(words.malosIn(text).find(isMalo), layout.malo ?? this.reading.options.malos?.[0]) ||
      differs(words.obisIn(text), layout.obis) ||
      differs(words.richtungIn(text), layout.richtung ?? "bezug")
    )
      throw new Failure(`${quote(text)} starts another table; import each as a file of its own`);
  }

  private cellOf({ cells }: TableRow, name: keyof Layout["columns"]): string | undefined {
    return cells[this.layout.columns[name] ?? -1] || undefined;
  }

  private statusOf(row: TableRow): Status | undefined {
    const cell = this.cellOf(row, "quality") ?? "";
    const status =
      words.statusIn(cell, this.shape.heading(this.layout.columns.quality ?? -1)) ?? this.reading.options.status;
    if (status || words.NO_VALUE.test(cell) || words.NO_VALUE.test(row.cells[this.layout.value] ?? "")) return status;
    throw new Failure(
      `the quality ${quote(cell)} is not known; say what it means with --status wahr, ersatzwert or vorlaeufig`,
    );
  }

  private unitOf(row: TableRow): NonNullable<Layout["unit"]> {
    const [cell, said] = [this.cellOf(row, "unit"), this.layout.unit];
    const unit = cell === undefined ? said : read.unit(cell, "csv");
    if (!unit) throw new Failure("the row has no unit; add --unit");
    if (said && unit !== said) throw new Failure(`the row's unit is ${unit}, but the heading or --unit says ${said}`);
    this.units.add(unit);
    return unit;
  }

  private seriesOf(row: TableRow): ProfileSeries {
    const said = (["meter", "malo", "obis", "richtung"] as const).map((name) => this.cellOf(row, name));
    return getOrAdd(
      this.series,
      `${this.meter} ${said}`,
      () => new ProfileSeries(this.claimOf(said), this.rules, this.reading),
    );
  }

  private claimOf([name, maloCell, obisCell, richtungCell]: (string | undefined)[]): Claim {
    const { options, targets } = this.reading;
    const { layout } = this;
    const malo = maloCell ? read.malo(maloCell, "csv") : layout.malo;
    if (malo && options.malos?.includes(malo) === false)
      throw new Failure(`the file names the MaLo ${malo}, not ${options.malos}`);
    const meter = (name && meteringPointIn(name)) ?? (name && targets.knowsMeter(name) ? name : (this.meter ?? name));
    if (meter && !malo && !targets.knowsMeter(meter) && this.namesWithoutMapping.add(meter).size > 1)
      throw new Failure(
        `the file has several meters that no mapping names: ${[...this.namesWithoutMapping].map(quote).join(" and ")}`,
      );
    const code = obisCell ? read.obis(obisCell, "csv") : parseObis(layout.obis ?? "");
    const richtung = code?.richtung ?? words.richtungIn(richtungCell ?? "");
    if (richtungCell && !richtung && !code && !options.obis)
      throw new Failure(`the direction ${quote(richtungCell)} is not known; name the series with --obis`);
    return {
      kind: layout.kind,
      malos: malo ? [malo] : options.malos,
      meter: meter && (targets.knowsMeter(meter) || meteringPointIn(meter)) ? meter : (options.meter ?? meter),
      obis: options.obis,
      likelyObis: code && (code.kind === layout.kind || !code.richtung) ? code.code : undefined,
      richtung: richtung ?? layout.richtung,
    };
  }
}
