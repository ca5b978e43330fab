import type { Day, Period } from "./dates.js";

export type Query = Record<string, string | number | boolean | null | undefined>;

export interface SeriesAddress {
  malo: string;
  obis?: string;
  kind?: string;
}

/** Leaves out the parameters that have no value. */
export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  // Colons are legal in a query, and an OBIS code stays readable with them.
  const search = new URLSearchParams(given).toString().replaceAll("%3A", ":");
  return search === "" ? path : `${path}?${search}`;
}

/** The present address with some parameters changed. */
export function here(changes: Query): string {
  return withQuery(location.pathname, { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });
}

export function meterUrl({ malo, obis, kind }: SeriesAddress, period?: Period, date?: Day): string {
  return withQuery(`/meter/${malo}`, { obis, kind, period, date });
}
