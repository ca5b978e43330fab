import type { Options } from "csv-parse";
import { printable, unicodeEscape } from "./text.js";

/** A spreadsheet runs a cell that starts with one of these as a formula, unless an apostrophe comes first. */
const FORMULA = /^'*[=+\-@]/;

/** Foreign text as a CSV cell that is safe in a spreadsheet and on a terminal. `fromCell` gives the text back. */
export function toCell(text: string): string {
  const escaped = printable(text.replace(/\\(?=u[0-9a-f]{4})|^\s|\s$/g, unicodeEscape));
  const inert = FORMULA.test(escaped) ? `'${escaped}` : escaped;
  return /[";,]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

/** Takes a cell whose quotes the CSV parser has already removed. */
export function fromCell(cell: string): string {
  const text = cell.startsWith("'") && FORMULA.test(cell) ? cell.slice(1) : cell;
  return text.includes("\\u")
    ? text.replace(/\\u([0-9a-f]{4})/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)))
    : text;
}

/** How csv-parse is to read a file that a spreadsheet or a portal has written. */
export function lenientCsv(delimiter: string): Options {
  return {
    delimiter,
    record_delimiter: ["\r\n", "\n", "\r"],
    relax_column_count: true,
    relax_quotes: true,
    ltrim: delimiter !== "\t",
  };
}

/** The lines of its file that a record takes up. The parser's own count would cost an object for each record. */
export function linesIn(record: string[]): number {
  let lines = 1;
  for (const cell of record) if (cell.includes("\n")) lines += cell.split("\n").length - 1;
  return lines;
}
