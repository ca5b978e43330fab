import {
  columnFromArray,
  type DataType,
  float64,
  TimeUnit,
  tableFromColumns,
  tableToIPC,
  timestamp,
  utf8,
} from "@uwdata/flechette";
import { ByteWriter, ParquetWriter, type SchemaElement } from "hyparquet-writer";
import { UsageError } from "../common/errors.js";
import { formatInstant, HOUR } from "../common/time.js";
import { rowsOfStrips, type Strip } from "../store/strips.js";
import { millionthsOf } from "../store/sums.js";
import { columnsOf, fieldsOf, OWNER_COLUMNS } from "./formats.js";
import { type Convert, ParquetColumn } from "./parquet-column.js";
import type { ExportSelection, Owner, RowWriter } from "./portions.js";

/** The contract's, whatever the config's is. It only says how the instants are shown. */
const ZONE = "Europe/Berlin";
/** Each group has dictionaries of its own, and a year of quarter hours is 35,040 entries. */
const GROUP_ROWS = 2 ** 18;
/** A group ends with a whole strip, which has at most an hour of register readings. */
const MOST_GROUP_ROWS = GROUP_ROWS + HOUR;
/** With ten integer digits and six decimals, a double no longer tells all values apart. */
const TOO_LARGE = /\d{10}/;

type Column = ReturnType<typeof columnsOf>[number] | (typeof OWNER_COLUMNS)[number];

interface ColumnType {
  arrow: DataType;
  parquet: Partial<SchemaElement>;
  convert: Convert;
}

const TEXT: ColumnType = {
  arrow: utf8(),
  parquet: { type: "BYTE_ARRAY", converted_type: "UTF8" },
  convert: (text) => Buffer.from(text as string),
};
const TYPES: Partial<Record<Column, ColumnType>> = {
  timestamp: {
    arrow: timestamp(TimeUnit.MICROSECOND, ZONE),
    parquet: { type: "INT64", logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MICROS" } },
    convert: (time) => BigInt(time) * 1_000_000n,
  },
  value: { arrow: float64(), parquet: { type: "DOUBLE" }, convert: (millionths) => (millionths as number) / 1e6 },
};
const NULLABLE: Column[] = ["value", "herkunft", "meter"];

export function refuseTooLarge({ malo }: Owner, strip: Strip): void {
  const row = TOO_LARGE.test(strip.vals) && rowsOfStrips([strip]).find(({ value }) => TOO_LARGE.test(value));
  if (row)
    throw new UsageError(
      `${malo} has ${row.value} kWh at ${formatInstant(row.time)}, and Parquet's floating-point value is exact only below 1,000,000,000; take another format`,
    );
}

/** The contract's table form, a row group at a time. */
export class ParquetRows implements RowWriter {
  private readonly bytes = new ByteWriter();
  private readonly file: ParquetWriter;
  private readonly columns: Partial<Record<Column, ParquetColumn>> = {};
  private rows = 0;

  constructor({ kind, allObis }: ExportSelection) {
    const names = [...columnsOf(kind), ...(allObis ? OWNER_COLUMNS : [])];
    const elements = names.map((name) => {
      const { parquet, convert } = TYPES[name] ?? TEXT;
      const element: SchemaElement = {
        name,
        ...parquet,
        repetition_type: NULLABLE.includes(name) ? "OPTIONAL" : "REQUIRED",
      };
      this.columns[name] = new ParquetColumn(element, convert, MOST_GROUP_ROWS);
      return element;
    });
    this.file = new ParquetWriter({
      writer: this.bytes,
      schema: [{ name: "root", num_children: elements.length }, ...elements],
      kvMetadata: [{ key: "ARROW:schema", value: arrowSchema(names) }],
    });
  }

  get isFull(): boolean {
    return this.rows >= GROUP_ROWS;
  }

  write({ malo, obis = "", meter = null }: Owner, { start, step, count, flags, vals }: Strip): void {
    const { columns } = this;
    const { status, herkunft, profiltyp, richtung } = fieldsOf(flags);
    columns.malo?.repeat(malo, count);
    columns.status?.repeat(status, count);
    columns.herkunft?.repeat(herkunft, count);
    columns.profiltyp?.repeat(profiltyp, count);
    columns.richtung?.repeat(richtung, count);
    columns.obis?.repeat(obis, count);
    columns.meter?.repeat(meter, count);
    for (let n = 0; n < count; n++) columns.timestamp?.add(start + n * step);
    if (status === "fehlend") columns.value?.repeat(null, count);
    else for (const millionths of millionthsOf(vals)) columns.value?.add(millionths);
    this.rows += count;
  }

  take(isLast: boolean): Buffer {
    const { bytes, file } = this;
    if (this.rows > 0) this.endGroup();
    // It returns no promise, as the bytes go to memory.
    if (isLast) void file.finish();
    const taken = Buffer.from(bytes.buffer.slice(0, bytes.index));
    bytes.index = 0;
    return taken;
  }

  private endGroup(): void {
    const { bytes, file } = this;
    const columns = Object.entries(this.columns).map(([name, column]) =>
      column.write(bytes, file, name === "malo" || name === "timestamp"),
    );
    const size = columns.reduce((sum, { meta_data }) => sum + (meta_data?.total_uncompressed_size ?? 0n), 0n);
    file.row_groups.push({ columns, total_byte_size: size, num_rows: BigInt(this.rows) });
    file.num_rows += BigInt(this.rows);
    this.rows = 0;
  }
}

/** Parquet has no place for a time zone, so Arrow's readers look for it here. */
function arrowSchema(columns: Column[]): string {
  const empty = columns.map((name): [string, ReturnType<typeof columnFromArray>] => [
    name,
    columnFromArray([], (TYPES[name] ?? TEXT).arrow),
  ]);
  return Buffer.from(tableToIPC(tableFromColumns(empty), { format: "stream" }) as Uint8Array).toString("base64");
}
