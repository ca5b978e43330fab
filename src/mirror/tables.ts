import type { Kind } from "../canonical/types.js";
import type { Calendar } from "../common/calendar.js";
import { memoized } from "../common/collections.js";
import { ALL_TIME, formatInstant, type Seconds } from "../common/time.js";
import { fieldsOf } from "../export/formats.js";
import { isExported, type ValueFlags } from "../mapping/flags.js";
import { cutByMeter, type MeterStretch } from "../mapping/meters.js";
import type { SeriesName } from "../mapping/types.js";
import { cutStrips, type Strip } from "../store/strips.js";

export const TABLE: Record<Kind, string> = { messwert: "messwerte", zaehlerstand: "zaehlerstaende" };

const KEY = `malo text COLLATE "C" NOT NULL, obis text COLLATE "C" NOT NULL, "timestamp" timestamptz NOT NULL`;
const REST = `exported boolean NOT NULL, unix_time bigint NOT NULL, kwh double precision NOT NULL, meter text,
  local_date date NOT NULL, PRIMARY KEY (malo, obis, "timestamp")`;

/** The first two have the columns of the store's views. */
export const DEFINITIONS = [
  `messwerte (${KEY}, resolution text NOT NULL, value numeric(18, 6) NOT NULL, status text NOT NULL,
    herkunft text NOT NULL, profiltyp text NOT NULL, richtung text NOT NULL, ${REST})`,
  `zaehlerstaende (${KEY}, value numeric(18, 6) NOT NULL, ${REST})`,
  // All changes up to sequence are here. Some rows can be newer, up to the commit that was seen.
  `messwertd_stores (id text PRIMARY KEY, name text NOT NULL, sequence bigint NOT NULL,
    seen_sequence bigint NOT NULL, seen_at bigint NOT NULL, updated_at timestamptz NOT NULL)`,
  // The label stands for the meters and the time zone that the rows were written with. It is empty until they are.
  `messwertd_series (malo text NOT NULL, kind text NOT NULL, obis text NOT NULL,
    store text NOT NULL REFERENCES messwertd_stores, label text NOT NULL, PRIMARY KEY (malo, kind, obis))`,
];

/** A series with all that its rows need besides themselves. */
export interface MirroredSeries extends SeriesName {
  meters: MeterStretch[];
  label: string;
}

const ESCAPES: Record<string, string> = { "\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r" };

/** Writes rows in the text format of COPY. */
export class CopyLines {
  private readonly spell: (time: Seconds) => [instant: string, unixTime: string, date: string];

  constructor(calendar: Calendar) {
    this.spell = memoized((time) => [formatInstant(time), `${time}\t`, `${calendar.format(time).slice(0, 10)}\n`]);
  }

  of({ malo, obis, kind, meters }: MirroredSeries, strips: Strip[]): string {
    const [head, resolution] = [`${malo}\t${obis}\t`, kind === "messwert" ? "\tPT15M\t" : "\t"];
    let lines = "";
    for (const part of cutByMeter(meters, ALL_TIME)) {
      const meter = `\t${part.meter?.replace(/[\\\t\n\r]/g, (found) => ESCAPES[found] as string) ?? "\\N"}\t`;
      for (const { start, step, flags, vals } of cutStrips(strips, part)) {
        const middle = columnsOfFlags(kind, flags);
        for (const [n, value] of vals.split(",").entries()) {
          const [instant, unixTime, date] = this.spell(start + n * step);
          lines += head + instant + resolution + value + middle + unixTime + value + meter + date;
        }
      }
    }
    return lines;
  }
}

function columnsOfFlags(kind: Kind, flags: ValueFlags): string {
  const { status, herkunft, profiltyp, richtung } = fieldsOf(flags);
  return ["", ...(kind === "messwert" ? [status, herkunft, profiltyp, richtung] : []), isExported(flags), ""].join(
    "\t",
  );
}
