import {
  MESSWERT_KEYS,
  type Members,
  respell,
  toMesswert,
  toZaehlerstand,
  ZAEHLERSTAND_KEYS,
} from "../../canonical/fields.js";
import { Failure } from "../../common/errors.js";
import { parseInstant } from "../../common/time.js";
import * as read from "../../config/readers.js";
import { Exact } from "../../mapping/values.js";
import { CanonicalRows } from "../canonical-rows.js";
import type { FileReading } from "../file-reading.js";
import { atLine } from "../staging.js";
import { NumberReader } from "./numbers.js";
import { Profile } from "./profile.js";
import { findDelimiter, type TableRow, tableRows } from "./records.js";
import { Shape } from "./shape.js";

/** The layout is found from these. They hold three days of quarter hours, or a few of each of many meters. */
const HEAD_ROWS = 1000;

interface RowReader {
  add(row: TableRow): void;
  finish?(): void;
}

/** Reads one of our own tables, or else a load profile. `start` is the start of `texts`. */
export async function readTable(texts: AsyncIterable<string>, start: string, reading: FileReading): Promise<void> {
  const delimiter = findDelimiter(start);
  const head: TableRow[] = [];
  let reader: RowReader | undefined;
  const begin = (): RowReader => {
    const shape = new Shape(head);
    const made = isOurs(shape, reading) ? ownTable(shape, delimiter, reading) : new Profile(shape, delimiter, reading);
    for (const row of head) atLine(row.line, () => made.add(row));
    return made;
  };
  for await (const row of tableRows(texts, delimiter)) {
    if (reader) atLine(row.line, () => reader?.add(row));
    else if (head.push(row) === HEAD_ROWS) reader = begin();
  }
  (reader ?? begin()).finish?.();
}

/** With a flag for load profiles, a table that only has our headings is read as one. */
function isOurs(shape: Shape, { options }: FileReading): boolean {
  const headings = shape.headings.filter((heading) => !["", "obis", "meter", "resolution"].includes(heading));
  const are = (keys: string[]): boolean => keys.every((key) => key === "resolution" || headings.includes(key));
  const hasOffsets = parseInstant(shape.sample(shape.headings.indexOf("timestamp"))[0] ?? "") !== undefined;
  const isRegister = are(ZAEHLERSTAND_KEYS) && headings.length === ZAEHLERSTAND_KEYS.length && hasOffsets;
  return (are(MESSWERT_KEYS) || isRegister) && !options.unit && !options.stamped;
}

function ownTable(shape: Shape, delimiter: string, reading: FileReading): RowReader {
  const headings = shape.headings;
  const rows = new CanonicalRows(reading);
  const numbers = new NumberReader(
    [...shape.sample(headings.indexOf("value")), delimiter === ";" ? "0,5" : "0.5"],
    delimiter,
    reading.options.decimal,
  );
  const isMesswert = headings.includes("status");
  return {
    add({ cells, line }) {
      if (line <= (shape.header as TableRow).line || cells.join() === shape.header?.cells.join()) return;
      if (cells.some((cell, column) => cell !== "" && !shape.heading(column)))
        throw new Failure("the row has more cells than the header; a number with a decimal comma needs quotes");
      const cellOf = (key: string): string | null => cells[headings.indexOf(key)] || null;
      const members: Members = Object.fromEntries(
        (isMesswert ? MESSWERT_KEYS : ZAEHLERSTAND_KEYS).map((key) => [key, cellOf(key)]),
      );
      const [value, obis] = [cellOf("value"), cellOf("obis")];
      members.malo = read.malo(cellOf("malo") ?? "", "csv");
      members.value = value && new Exact(numbers.read(value)).toString();
      if (isMesswert) members.resolution ??= "PT15M";
      rows.add(
        (isMesswert ? toMesswert : toZaehlerstand)(respell(members)),
        line,
        obis ? read.obis(obis, "csv").code : undefined,
      );
    },
  };
}
