export const KINDS = ["messwert", "zaehlerstand"] as const;
export const STATUSES = ["wahr", "vorlaeufig", "ersatzwert", "fehlend"] as const;
export const HERKUENFTE = ["fremd", "mqa"] as const;
export const PROFILTYPEN = ["haushalt", "gewerbe", "industrie", "unbekannt"] as const;
export const RICHTUNGEN = ["bezug", "einspeisung"] as const;

export type Kind = (typeof KINDS)[number];
export type Status = (typeof STATUSES)[number];
export type Herkunft = (typeof HERKUENFTE)[number];
export type Profiltyp = (typeof PROFILTYPEN)[number];
export type Richtung = (typeof RICHTUNGEN)[number];

/** The energy of one quarter hour. */
export interface Messwert {
  malo: string;
  /** The start of the quarter hour, `YYYY-MM-DDTHH:MM:SSZ`. */
  timestamp: string;
  resolution: "PT15M";
  /** kWh as a decimal string, because 18 digits do not fit a double. Null exactly when `status` is `fehlend`. */
  value: string | null;
  status: Status;
  herkunft: Herkunft | null;
  profiltyp: Profiltyp;
  richtung: Richtung;
}

/** A register reading. */
export interface Zaehlerstand {
  malo: string;
  /** Any whole second, `YYYY-MM-DDTHH:MM:SSZ`. */
  timestamp: string;
  /** kWh as a decimal string. */
  value: string;
}

/** A row as code may build it: the time as a `Date` or with any offset, the value with trailing zeros. */
export type Draft<Row> = Omit<Row, "timestamp"> & { timestamp: string | Date };
