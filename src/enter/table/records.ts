import { Readable } from "node:stream";
import { CsvError, parse } from "csv-parse";
import { lenientCsv, linesIn } from "../../common/csv.js";
import { LineFailure } from "../staging.js";
import { readTimeCell } from "./time-cells.js";

/** A row of a table, with its cells trimmed. */
export interface TableRow {
  line: number;
  cells: string[];
}

const DELIMITERS = [";", "\t", "|", ","];
const MAX_ROW_LENGTH = 64 * 1024;

/** The separator that leaves a time in a cell of its own in most lines. */
export function findDelimiter(start: string): string {
  const lines = start.split(/\r\n|\r|\n/).slice(0, 300);
  const scores = DELIMITERS.map((delimiter) => {
    const hasTime = (cell: string): boolean => /^\d{10}(\d{3})?$/.test(cell) || readTimeCell(cell) !== undefined;
    const rows = lines.map((line) => line.split(delimiter).map((cell) => cell.replaceAll('"', "").trim()));
    return rows.filter((cells) => cells.length > 1 && cells.some(hasTime)).length;
  });
  return DELIMITERS[scores.indexOf(Math.max(...scores))] as string;
}

/** Without the empty ones. */
export async function* tableRows(texts: AsyncIterable<string>, delimiter: string): AsyncGenerator<TableRow> {
  const parser = parse({ ...lenientCsv(delimiter), max_record_size: MAX_ROW_LENGTH });
  Readable.from(texts)
    .on("error", (error) => parser.destroy(error))
    .pipe(parser);
  let line = 1;
  try {
    for await (const record of parser as AsyncIterable<string[]>) {
      const cells = record.map((cell) => cell.trim().replace(/^(?:'|="?)(?=[\d-])(.*?)"?$/, "$1"));
      if (cells.some((cell) => cell !== "")) yield { line, cells };
      line += linesIn(record);
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new LineFailure(Number(error.records) + 1, "a quote is opened and never closed, or the row is far too long");
  }
}
