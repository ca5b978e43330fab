import { CsvError, parse } from "csv-parse/sync";
import { fromCell, lenientCsv, linesIn } from "../common/csv.js";
import { quote } from "../common/text.js";
import { MAPPING_KEYS } from "./mappings.js";
import { type Problems, suggest } from "./problems.js";
import { Section, type Source } from "./section.js";
import type { Tree } from "./tree.js";

const COLUMNS = [...MAPPING_KEYS, "feed"];
const COLUMN_BY_LETTERS = new Map([
  ...COLUMNS.map((name): [string, string] => [letters(name), name]),
  ...Object.entries({
    malo: "maloid marktlokation marktlokationsid",
    meter: "zählpunkt zaehlpunkt zählpunktnummer zaehlpunktnummer zählpunktbezeichnung zaehlpunktbezeichnung",
    factor: "wandlerfaktor",
    valid_from: "lieferbeginn",
    last_day: "lieferende",
    unit: "einheit",
  }).flatMap(([name, headings]) => headings.split(" ").map((heading): [string, string] => [heading, name])),
]);
/** Headings that cannot stand for anything that changes a value. */
const COMMENT_COLUMN =
  /^(#|comment|remark|note|description|name|customer|address|kommentar|bemerkung|anmerkung|notiz|beschreibung|bezeichnung|kunde|adresse|anschrift|stra(ß|ss|\ufffd)e|street|hausn|plz|postleitzahl|postcode|zip|(ort|stadt|city|land)$|vorname|nachname|firma|telefon|e-?mail|zählern|zaehlern)/i;
const DELIMITERS = [";", ",", "\t", "|"];
const MAX_TITLE_LINES = 100;

/** Reads a spreadsheet's CSV, and hands over each row as if it were a mapping in the config. */
export function readMappingsFile(text: string, file: string, problems: Problems, onRow: (row: Section) => void): void {
  const header = findHeader(text);
  if (!header) {
    const remedy =
      text.includes("\0") || text.startsWith("PK")
        ? 'save it as "CSV UTF-8"'
        : "add one, such as topic;malo or device;key;malo";
    problems.add({ file, line: 1 }, `no header row with a malo column and a topic, key or Zählpunkt column; ${remedy}`);
    return;
  }
  const source: Source = { file, dialect: header.delimiter === ";" ? "semicolon csv" : "csv", problems };
  let line = header.line;
  let columns: (string | undefined)[] | undefined;
  let records: string[][];
  try {
    records = parse(text.slice(header.offset), lenientCsv(header.delimiter));
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    problems.add(
      { file, line: line + Number(error.records) },
      "a quote is opened and never closed; close or remove it",
    );
    return;
  }
  for (const record of records) {
    const cells = record.map((cell) => cell.trim());
    if (!columns) columns = readHeader(cells, source, line);
    else if (!isFiller(cells)) {
      const row = readRow(cells, columns, source, line);
      if (row) onRow(row);
    }
    line += linesIn(record);
  }
}

function letters(name: string): string {
  // In Windows-1252, the ä of Zählpunkt is no UTF-8.
  return name
    .normalize()
    .toLowerCase()
    .replace(/[\s"_-]/g, "")
    .replace(/^z\ufffdhl/, "zähl");
}

function isHeader(cells: string[]): boolean {
  const names = cells.map((cell) => COLUMN_BY_LETTERS.get(letters(cell)));
  return names.includes("malo") && ["topic", "key", "device", "meter"].some((name) => names.includes(name));
}

function isFiller(cells: string[]): boolean {
  const filled = cells.filter((cell) => cell !== "");
  return filled.length === 0 || (filled.length === 1 && cells[0]?.startsWith("#") === true);
}

function findHeader(text: string): { line: number; offset: number; delimiter: string } | undefined {
  let line = 1;
  for (const { 1: content = "", index: offset } of text.matchAll(/([^\r\n]*)(?:\r\n|\r|\n|$)/g)) {
    const delimiter = DELIMITERS.find((candidate) => isHeader(content.split(candidate)));
    if (delimiter) return { line, offset, delimiter };
    if (++line > MAX_TITLE_LINES) break;
  }
  return undefined;
}

/** The field of each column: undefined for one without a heading, empty for one that is not read. */
function readHeader(cells: string[], { file, problems }: Source, line: number): (string | undefined)[] {
  const seen = new Set<string>();
  return cells.map((cell) => {
    if (cell === "") return undefined;
    const name = COLUMN_BY_LETTERS.get(letters(cell));
    // Ignoring a misspelt factor column would make every value wrong.
    if (!name && !COMMENT_COLUMN.test(letters(cell))) {
      problems.add(
        { file, line },
        `unknown column ${quote(cell)} (start its heading with # to have it ignored); ${suggest(cell, COLUMNS)}`,
      );
    }
    if (name && seen.has(name)) problems.add({ file, line }, `the column ${name} is there twice; keep one`);
    if (name) seen.add(name);
    return name ?? "";
  });
}

function readRow(cells: string[], columns: (string | undefined)[], source: Source, line: number): Section | undefined {
  const entries = new Map<string, Tree>();
  for (const [index, cell] of cells.entries()) {
    const name = columns[index];
    if (cell === "" || name === "") continue;
    if (name === undefined) {
      const remedy =
        source.dialect === "csv" ? "give it one, or quote a number that has a decimal comma" : "give it one";
      source.problems.add(
        { file: source.file, line },
        `${quote(cell)} stands in column ${index + 1}, which has no heading; ${remedy}`,
      );
      return undefined;
    }
    entries.set(name, { kind: "scalar", line, text: fromCell(cell) });
  }
  return new Section({ kind: "table", line, entries }, "", source);
}
