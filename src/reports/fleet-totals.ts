import { groupBy } from "../common/collections.js";
import { compareText } from "../common/text.js";
import { toSeconds } from "../common/time.js";
import { formatKwh, toMicroKwh } from "../store/sums.js";
import type { Context } from "./context.js";
import { type Page, pageOf } from "./paging.js";
import { bestFirst, searcher } from "./search.js";
import { type Total, totals } from "./totals.js";

export interface SumOfTotals {
  kwh: string;
  count: number;
  incomplete: number;
}

export interface FleetTotals extends Page<Total> {
  month: string;
  timezone: string;
  /** Of the exported totals of the whole fleet. Energy of different codes, such as drawn and fed in, does not add up. */
  sums: (SumOfTotals & { obis: string })[];
}

/** A month's totals, by default last month's: an exact match of the search first, and else the least complete. */
export function fleetTotals(
  context: Context,
  filters: { month?: string; search?: string; page?: string },
): FleetTotals {
  const { calendar, now } = context;
  const dayOfMonth = Number(calendar.format(toSeconds(now)).slice(8, 10));
  const { month = calendar.format(calendar.startOfDay(toSeconds(now), -dayOfMonth)).slice(0, 7) } = filters;
  const all = [...totals(context, { month })].sort((a, b) => b.missing - a.missing);
  const byCode = groupBy(
    all.filter(({ exported }) => exported),
    ({ obis }) => obis,
  );
  const fitOf = searcher(filters.search);
  return {
    month,
    timezone: calendar.zone,
    sums: [...byCode].sort(([a], [b]) => compareText(a, b)).map(([obis, alike]) => ({ obis, ...sumOf(alike) })),
    ...pageOf(
      bestFirst(all, ({ malo, meter, obis }) => fitOf([malo, meter ?? ""], obis)),
      filters.page,
    ),
  };
}

export function sumOf(all: Total[]): SumOfTotals {
  return {
    kwh: formatKwh(all.reduce((sum, { kwh }) => sum + toMicroKwh(kwh), 0n)),
    count: all.length,
    incomplete: all.filter(({ complete }) => !complete).length,
  };
}
