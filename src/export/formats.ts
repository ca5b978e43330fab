import { MESSWERT_KEYS, ZAEHLERSTAND_KEYS } from "../canonical/fields.js";
import { serializeMesswert, serializeZaehlerstand } from "../canonical/index.js";
import type { Kind, Messwert } from "../canonical/types.js";
import { toCell } from "../common/csv.js";
import { HERKUNFT, LINE_FLAGS, PROFILTYP, RICHTUNG, STATUS, type ValueFlags } from "../mapping/flags.js";
import type { Owner } from "./portions.js";
import { DIALECTS, type Dialect } from "./spreadsheet.js";

const CSV = { type: "text/csv; charset=utf-8", extension: "csv", isTable: true };

/** A table can have more columns than the contract's. */
export const EXPORT_FORMATS = {
  jsonl: { type: "application/x-ndjson", extension: "jsonl", isTable: false },
  csv: CSV,
  excel: CSV,
  parquet: { type: "application/vnd.apache.parquet", extension: "parquet", isTable: true },
  proto: { type: "application/x-protobuf", extension: "binpb", isTable: false },
};
export type ExportFormat = keyof typeof EXPORT_FORMATS;

export type FlagFields = Pick<Messwert, "status" | "herkunft" | "profiltyp" | "richtung">;

const FIELDS_BY_FLAGS = Array.from({ length: LINE_FLAGS + 1 }, (_, flags): FlagFields => {
  const status = STATUS.of(flags);
  const herkunft = status === "fehlend" ? null : HERKUNFT.of(flags);
  return { status, herkunft, profiltyp: PROFILTYP.of(flags), richtung: RICHTUNG.of(flags) };
});

/** What a Messwert's flags say, in every format and in the mirror. */
export function fieldsOf(flags: ValueFlags): FlagFields {
  return FIELDS_BY_FLAGS[flags & LINE_FLAGS] as FlagFields;
}

/** The contract's table form. */
export function columnsOf(kind: Kind): Exclude<keyof Messwert, "resolution">[] {
  const keys = (kind === "messwert" ? MESSWERT_KEYS : ZAEHLERSTAND_KEYS) as (keyof Messwert)[];
  return keys.filter((key) => key !== "resolution");
}

/** The columns that follow with `allObis`. */
export const OWNER_COLUMNS = ["obis", "meter"] as const;

/** Each occurs once in a sample line, which tells the line writer where the real ones go. */
export const SAMPLE = { malo: "51238696781", time: "2000-01-01T00:00:00", offset: "+00:00", value: "7777777" };

export interface Layout {
  header: string;
  decimalMark: string;
  /** Local time with its offset, rather than UTC. */
  local: boolean;
  sampleLine(flags: ValueFlags): string;
  /** What follows on each line of a series. */
  suffix(owner: Owner): string;
}

export function layoutOf(format: "jsonl" | Dialect, kind: Kind, allObis: boolean): Layout {
  if (format === "jsonl") {
    const sampleLine = (flags: ValueFlags): string => {
      const row = sampleRow(flags);
      return kind === "messwert"
        ? serializeMesswert(row)
        : serializeZaehlerstand({ malo: row.malo, timestamp: row.timestamp, value: SAMPLE.value });
    };
    return { header: "", decimalMark: ".", local: false, sampleLine, suffix: () => "" };
  }
  const { separator, decimalMark } = DIALECTS[format];
  const [columns, more] = [columnsOf(kind), allObis ? OWNER_COLUMNS : []];
  return {
    header: `${[...columns, ...more].join(separator)}\n`,
    decimalMark,
    local: true,
    sampleLine: (flags) => {
      const row = { ...sampleRow(flags), timestamp: SAMPLE.time + SAMPLE.offset };
      return columns.map((column) => row[column] ?? "").join(separator);
    },
    suffix: (owner) => more.map((column) => separator + toCell(owner[column] ?? "")).join(""),
  };
}

function sampleRow(flags: ValueFlags): Messwert {
  const fields = fieldsOf(flags);
  const value = fields.status === "fehlend" ? null : SAMPLE.value;
  return { malo: SAMPLE.malo, timestamp: `${SAMPLE.time}Z`, resolution: "PT15M", value, ...fields };
}
