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
import { getOrAdd } from "../common/collections.js";
import { UsageError } from "../common/errors.js";
import { formatInstant, type Seconds } from "../common/time.js";
import { NO_VALUE } from "../mapping/entry.js";
import { rowsOfStrips, type Strip } from "../store/strips.js";
import { columnsOf, fieldsOf, OWNER_COLUMNS } from "./formats.js";
import type { ExportSelection, Owner, RowWriter } from "./portions.js";

/** The contract's, whatever the config's is. It only says how the instants are shown. */
const ZONE = "Europe/Berlin";
const GROUP_ROWS = 65_536;
/** With ten integer digits and six decimals, a double no longer tells all values apart. */
const TOO_LARGE = /\d{10}/;

type Column = ReturnType<typeof columnsOf>[number] | (typeof OWNER_COLUMNS)[number];
type Cell = string | number | bigint | null;

const TEXT = { arrow: utf8(), parquet: { type: "BYTE_ARRAY", converted_type: "UTF8" } } as const;
const TYPES: Partial<Record<Column, { arrow: DataType; parquet: Partial<SchemaElement> }>> = {
  timestamp: {
    arrow: timestamp(TimeUnit.MICROSECOND, ZONE),
    parquet: { type: "INT64", logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MICROS" } },
  },
  value: { arrow: float64(), parquet: { type: "DOUBLE" } },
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
  private readonly columns: Column[];
  private group = emptyGroup();
  private readonly micros = new Map<Seconds, bigint>();

  constructor(private readonly selection: ExportSelection) {
    this.columns = [...columnsOf(selection.kind), ...(selection.allObis ? OWNER_COLUMNS : [])];
    const elements = this.columns.map(
      (name): SchemaElement => ({
        name,
        ...(TYPES[name] ?? TEXT).parquet,
        repetition_type: NULLABLE.includes(name) ? "OPTIONAL" : "REQUIRED",
      }),
    );
    this.file = new ParquetWriter({
      writer: this.bytes,
      schema: [{ name: "root", num_children: elements.length }, ...elements],
      kvMetadata: [{ key: "ARROW:schema", value: arrowSchema(this.columns) }],
    });
  }

  get isFull(): boolean {
    return this.group.malo.length >= GROUP_ROWS;
  }

  write({ malo, obis = "", meter = null }: Owner, strip: Strip): void {
    const { group, micros, selection } = this;
    for (const { time, value, flags } of rowsOfStrips([strip])) {
      const { status, herkunft, profiltyp, richtung } = fieldsOf(flags);
      group.malo.push(malo);
      group.timestamp.push(getOrAdd(micros, time, () => BigInt(time) * 1_000_000n));
      group.value.push(value === NO_VALUE ? null : Number(value));
      group.status.push(status);
      group.herkunft.push(herkunft);
      group.profiltyp.push(profiltyp);
      group.richtung.push(richtung);
      if (!selection.allObis) continue;
      group.obis.push(obis);
      group.meter.push(meter);
    }
  }

  take(isLast: boolean): Buffer {
    const { bytes, file, group } = this;
    // Readers skip row groups by the statistics of these two.
    const columnData = this.columns.map((name) => ({
      name,
      data: group[name],
      statistics: name === "malo" || name === "timestamp",
    }));
    // Neither returns a promise, as the bytes go to memory.
    void file.write({ columnData, rowGroupSize: 2 * GROUP_ROWS });
    if (isLast) void file.finish();
    const taken = Buffer.from(bytes.buffer.slice(0, bytes.index));
    [bytes.index, this.group] = [0, emptyGroup()];
    this.micros.clear();
    return taken;
  }
}

function emptyGroup(): Record<Column, Cell[]> {
  return {
    malo: [],
    timestamp: [],
    value: [],
    status: [],
    herkunft: [],
    profiltyp: [],
    richtung: [],
    obis: [],
    meter: [],
  };
}

/** Parquet has no place for a time zone, so Arrow's readers look for it here. */
function arrowSchema(columns: Column[]): string {
  const empty = columns.map((name): [string, ReturnType<typeof columnFromArray>] => [
    name,
    columnFromArray([], (TYPES[name] ?? TEXT).arrow),
  ]);
  return Buffer.from(tableToIPC(tableFromColumns(empty), { format: "stream" }) as Uint8Array).toString("base64");
}
