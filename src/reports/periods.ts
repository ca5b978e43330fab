import { UsageError } from "../common/errors.js";
import { quote, thousands } from "../common/text.js";
import { DAY, QUARTER_HOUR, type Span } from "../common/time.js";
import type { Context } from "./context.js";
import { type Filters, parseChoice } from "./selection.js";

const UNITS = ["day", "month", "year"] as const;
/** A century. */
const MAX_DAYS = 36_600;

/** The same filters with `month` turned into `from` and `to`. */
export function withMonth<Given extends Filters & { month?: string }>(filters: Given): Given {
  const { month, from, to } = filters;
  if (month === undefined) {
    if (from !== undefined && to !== undefined) return filters;
    throw new UsageError("a total needs a period: give month, such as 2026-12, or both from and to");
  }
  if (from !== undefined || to !== undefined)
    throw new UsageError("month names the period, so it does not go with from or to");
  const [, year, number] = /^(\d{4})-(0?[1-9]|1[0-2])$/.exec(month)?.map(Number) ?? [];
  if (!year || !number) throw new UsageError(`month: ${quote(month)} is not a month; write it as 2026-12`);
  return { ...filters, from: `${month}-01`, to: number === 12 ? `${year + 1}-01-01` : `${year}-${number + 1}-01` };
}

/** A span cut into local days, months or years, or as a whole. */
export function periodsOf({ calendar }: Context, span: Span, by: string | undefined): Span[] {
  if (span.from % QUARTER_HOUR !== 0 || span.to % QUARTER_HOUR !== 0)
    throw new UsageError("from and to must lie on quarter hours, as a Messwert cannot be divided");
  if (span.to - span.from > MAX_DAYS * DAY)
    throw new UsageError(`from and to may be at most ${thousands(MAX_DAYS)} days apart`);
  const unit = parseChoice("by", by, UNITS);
  const periods: Span[] = [];
  for (let { from } = span, to = 0; from < span.to; from = to) {
    to = unit ? Math.min(span.to, calendar.startOfNext(unit, from)) : span.to;
    periods.push({ from, to });
  }
  return periods;
}
