import { MESSWERT_KEYS, ZAEHLERSTAND_KEYS } from "../canonical/fields.js";
import { serializeMesswert, serializeZaehlerstand } from "../canonical/index.js";
import type { Kind, Messwert } from "../canonical/types.js";
import { HERKUNFT, PROFILTYP, RICHTUNG, STATUS, type ValueFlags } from "../mapping/flags.js";

export const EXPORT_FORMATS = ["jsonl", "csv", "excel"] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

/** Each occurs once in a sample line, which tells the line writer where the real ones go. */
export const SAMPLE = { malo: "51238696781", time: "2000-01-01T00:00:00", offset: "+00:00", value: "7777777" };

export interface Layout {
  header: string;
  decimalMark: string;
  /** Local time with its offset, rather than UTC. */
  local: boolean;
  sampleLine(flags: ValueFlags): string;
}

export function layoutOf(format: ExportFormat, kind: Kind): Layout {
  if (format === "jsonl") {
    const sampleLine = (flags: ValueFlags): string => {
      const row = sampleRow(flags);
      return kind === "messwert"
        ? serializeMesswert(row)
        : serializeZaehlerstand({ malo: row.malo, timestamp: row.timestamp, value: SAMPLE.value });
    };
    return { header: "", decimalMark: ".", local: false, sampleLine };
  }
  // German Excel reads 1.234 as a thousand times too much, so it gets its own spelling.
  const [separator, decimalMark] = format === "excel" ? [";", ","] : [",", "."];
  const columns = (kind === "messwert" ? MESSWERT_KEYS : ZAEHLERSTAND_KEYS).filter(
    (key) => key !== "resolution",
  ) as (keyof Messwert)[];
  const sampleLine = (flags: ValueFlags): string => {
    const row = { ...sampleRow(flags), timestamp: SAMPLE.time + SAMPLE.offset };
    return columns.map((column) => row[column] ?? "").join(separator);
  };
  return { header: `${columns.join(separator)}\n`, decimalMark, local: true, sampleLine };
}

function sampleRow(flags: ValueFlags): Messwert {
  const [status, profiltyp, richtung] = [STATUS.of(flags), PROFILTYP.of(flags), RICHTUNG.of(flags)];
  const [value, herkunft] = status === "fehlend" ? [null, null] : [SAMPLE.value, HERKUNFT.of(flags)];
  return {
    malo: SAMPLE.malo,
    timestamp: `${SAMPLE.time}Z`,
    resolution: "PT15M",
    value,
    status,
    herkunft,
    profiltyp,
    richtung,
  };
}
