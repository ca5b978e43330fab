import { jsonLines, writeAll } from "../common/output.js";
import { printable } from "../common/text.js";

export interface CommonOptions {
  config?: string;
  json?: boolean;
}

type Columns<Row> = Record<string, (row: Row) => string | number | null | undefined>;

/** Column widths come from this many rows, so that a long report starts at once and needs no memory. */
const MEASURED_ROWS = 200;

export function print(...lines: string[]): Promise<void> {
  return writeAll(
    process.stdout,
    lines.map((line) => `${printable(line)}\n`),
  );
}

/** A remark for the person at the terminal, apart from the data. */
export function remark(...lines: string[]): void {
  if (process.stderr.listenerCount("error") === 0) process.stderr.on("error", () => {});
  process.stderr.write(`${lines.map(printable).join("\n")}\n`);
}

export function printJson(rows: Iterable<object>): Promise<void> {
  return writeAll(process.stdout, jsonLines(rows));
}

/** Prints a table or JSON lines, and returns the number of rows. */
export async function printRows<Row extends object>(
  rows: Iterable<Row>,
  json: boolean | undefined,
  columns: Columns<Row>,
): Promise<number> {
  let count = 0;
  const counted = function* (): Generator<Row> {
    for (const row of rows) {
      count++;
      yield row;
    }
  };
  await writeAll(process.stdout, json ? jsonLines(counted()) : table(counted(), columns));
  return count;
}

function* table<Row>(rows: Iterator<Row>, columns: Columns<Row>): Generator<string> {
  const readers = Object.values(columns);
  const cellsOf = (row: Row): string[] => readers.map((read) => printable(String(read(row) ?? "-")));
  const measured = [Object.keys(columns)];
  let next = rows.next();
  for (; !next.done && measured.length <= MEASURED_ROWS; next = rows.next()) measured.push(cellsOf(next.value));
  if (measured.length === 1) return;
  const widths = readers.map((_, column) => Math.max(...measured.map((cells) => cells[column]?.length ?? 0)));
  const line = (cells: string[]): string => {
    const padded = cells.map((cell, column) => cell.padEnd(widths[column] as number));
    return `${padded.join("  ").trimEnd()}\n`;
  };
  for (const cells of measured) yield line(cells);
  for (; !next.done; next = rows.next()) yield line(cellsOf(next.value));
}
