import { groupBy } from "../../common/collections.js";
import { Failure } from "../../common/errors.js";
import { quote } from "../../common/text.js";
import { LineFailure } from "../staging.js";
import { isNumber } from "./numbers.js";
import type { TableRow } from "./records.js";
import { readTimeCell, readUnixCell, type Written } from "./time-cells.js";
import * as words from "./words.js";

/** How the first rows of a file divide into titles, a header and data. */
export class Shape {
  readonly titles: TableRow[];
  readonly header: TableRow | undefined;
  /** The first rows with times. */
  readonly data: TableRow[];
  readonly width: number;
  private readonly unixColumns = new Set<number>();

  constructor(head: TableRow[]) {
    for (const [index, { cells }] of head.entries())
      for (const [column, cell] of cells.entries())
        if (words.TIME.test(cell) && readUnixCell(head[index + 1]?.cells[column] ?? "")) this.unixColumns.add(column);
    // A title may hold a date too, but the data are what most rows look like.
    const timed = head.filter((row) => this.timeColumnsOf(row).length > 0);
    const valued = timed.filter(({ cells }) => cells.some(isNumber));
    const groups = [...groupBy(valued, (row) => this.timeColumnsOf(row).join()).values()];
    const usual = groups.reduce((most, next) => (next.length >= most.length ? next : most), []);
    if (!usual[0])
      throw new Failure(
        "has no rows with a time and a number; times must look like 31.12.2026 23:45 or 2026-12-31T23:45+01:00, and cells be separated by ; , | or a tab",
      );
    const columns = this.timeColumnsOf(usual[0]);
    const fits = (row: TableRow): boolean => columns.every((column) => this.timesAt(row, column));
    const isText = (row: TableRow): boolean =>
      this.timeColumnsOf(row).length === 0 && row.cells.filter((cell) => cell !== "" && !isNumber(cell)).length >= 2;
    // The header is above the longest run of data, unless the same header came before.
    const runs = groupBy(
      head.filter(fits),
      (row) => head.findLast((other) => other.line < row.line && isText(other))?.cells.join() ?? "",
    );
    const longest = [...runs.values()].reduce((most, next) =>
      next.length > most.length && most.length <= 2 ? next : most,
    );
    const first = longest[0] as TableRow;
    const above = head.filter(({ line }) => line < first.line);
    const hasValues = (column: number): boolean => usual.some(({ cells }) => isNumber(cells[column] ?? ""));
    const overValues = ({ cells }: TableRow): string[] => cells.filter((cell, column) => cell && hasValues(column));
    if (above.some((row) => overValues(row).filter((cell) => /^\d\d?:\d\d/.test(cell)).length > 1))
      throw new Failure("has a column for each time; it needs a row for each");
    const overTimes = ({ cells }: TableRow): string =>
      columns
        .map((column) => cells[column] ?? "")
        .join(" ")
        .trim();
    const headers = above.filter((row) => isText(row) && overTimes(row) && overValues(row).length > 0);
    // A line of formats and units may follow the header.
    const [upper, lower] = [headers.at(-2), headers.at(-1)];
    const isOfFormats =
      upper &&
      lower &&
      /(?<![a-z])(tt|dd|jjjj|yyyy|hh)(?![a-z])/i.test(overTimes(lower)) &&
      !words.TIME.test(overTimes(lower));
    this.header = isOfFormats ? upper : lower;
    // A row of data that is broken or out of place must not pass for a title.
    const isLikeData = (row: TableRow): boolean =>
      words.LIKE_A_TIME.test(overTimes(row)) && overValues(row).some(isNumber);
    const misplaced = above.find((row) => isLikeData(row) && row.line < (this.header?.line ?? 0));
    if (misplaced)
      throw new LineFailure(
        misplaced.line,
        "looks like data, but stands above the header; import each table as a file of its own",
      );
    this.titles = above.filter((row) => row !== this.header && !isLikeData(row));
    this.data = head.filter((row) => row.line >= first.line && this.timeColumnsOf(row).length > 0);
    this.width = Math.max(...[this.header ?? first, ...this.data].map(({ cells }) => cells.length));
  }

  get columns(): number[] {
    return Array.from({ length: this.width }, (_, column) => column);
  }

  /** In lower case. */
  get headings(): string[] {
    return this.columns.map((column) => this.heading(column).toLowerCase());
  }

  heading(column: number): string {
    return this.header?.cells[column] ?? "";
  }

  /** For a message. */
  name(column: number): string {
    return `${column + 1}${this.heading(column) && ` ${quote(this.heading(column))}`}`;
  }

  /** The cells of the first rows that hold anything. */
  sample(column: number): string[] {
    return this.data.map(({ cells }) => cells[column] ?? "").filter((cell) => !words.NO_VALUE.test(cell));
  }

  timesAt({ cells }: TableRow, column: number): Written[] | undefined {
    const cell = cells[column] ?? "";
    return this.unixColumns.has(column) ? readUnixCell(cell) : readTimeCell(cell);
  }

  isTimeColumn(column: number): boolean {
    return 2 * this.data.filter((row) => this.timesAt(row, column)).length > this.sample(column).length;
  }

  /** The columns that could hold energy or power. */
  valueColumns(): number[] {
    return this.columns.filter((column) => {
      const [heading, sample] = [this.heading(column), this.sample(column)];
      const hasUnit = words.unitsIn(heading).length > 0;
      const isOther = [words.IDENTIFIER, words.QUALITY, words.METER, words.MALO, words.OBIS].some((kind) =>
        kind.test(heading),
      );
      if (this.isTimeColumn(column) || (isOther && !hasUnit)) return false;
      return sample.length > 0 ? sample.some(isNumber) : hasUnit || (words.VALUE.test(heading) && !isOther);
    });
  }

  /** The column of the values. @throws {Failure} if that is not clear. */
  choose(given: string | undefined): number {
    const all = this.valueColumns();
    const list = (columns: number[]): string => columns.map((column) => this.name(column)).join(", ");
    if (given !== undefined) {
      const simple = (text: string): string =>
        text
          .trim()
          .toLowerCase()
          .replace(/[^ -~]+/g, "?");
      const named = /^\d+$/.test(given)
        ? this.columns.filter((column) => column + 1 === Number(given))
        : this.columns.filter((column) => simple(this.heading(column)) === simple(given));
      if (named.length === 1 && !this.isTimeColumn(named[0] as number)) return named[0] as number;
      if (named.length > 1)
        throw new Failure(
          `the heading ${quote(given)} is there more than once; give --column as one of ${list(named)}`,
        );
      throw new Failure(`has no column of values ${quote(given)}; there are ${list(all)}`);
    }
    const energies = all.filter((column) => !words.OTHER_QUANTITY.test(this.heading(column)));
    const amounts = energies.filter((column) => !words.REGISTER.test(this.heading(column)));
    const likely = amounts.length > 0 ? amounts : energies;
    if (likely.length === 1) return likely[0] as number;
    if (likely.length === 0) throw new Failure("has no column that looks like energy or power; name one with --column");
    throw new Failure(`has several columns of values; name one with --column, by number or heading: ${list(likely)}`);
  }

  private timeColumnsOf(row: TableRow): number[] {
    return row.cells.flatMap((_, column) => (this.timesAt(row, column) ? column : []));
  }
}
