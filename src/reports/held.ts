import { groupBy } from "../common/collections.js";
import { count, listSome, thousands } from "../common/text.js";
import {
  formatInstant,
  HOUR,
  type Millis,
  overlap,
  type Seconds,
  type Span,
  sharedSpan,
  toSeconds,
} from "../common/time.js";
import { counts, type Entry, heldFor, rasterOfEntry } from "../mapping/entry.js";
import { type HeldVerdict, isExported } from "../mapping/flags.js";
import {
  DEFAULT_MAX_KW,
  HOUSEHOLD_MAX_KW,
  HOUSEHOLD_REGISTER_KWH,
  HOUSEHOLD_SUSTAINED_KW,
  SPIKE_FACTOR,
} from "../rows/plausibility.js";
import type { MarkedBlock } from "../store/block-index.js";
import { MARK } from "../store/blocks.js";
import type { Series } from "../store/series.js";
import type { Store } from "../store/store.js";
import { refuseStale, refuseUnknown } from "./caveats.js";
import type { Context } from "./context.js";
import { type Filters, meterNamer, type Selection, select, storedSeries } from "./selection.js";

export type HeldCause =
  "interval_unknown" | "interval_finer" | "interval_incomplete" | "implausible" | "register_glitch";

export interface HeldRange {
  malo: string;
  /** As its sender knows it; null without a mapping. */
  meter: string | null;
  obis: string;
  from: string;
  to: string;
  count: number;
  cause: HeldCause;
  /** With the remedy. */
  message: string;
}

const UNIT =
  "is the unit right? If not, correct unit or factor and run messwertd replay --apply; if the values are true, raise max_kw";
const REASONS: Record<HeldVerdict, Pick<HeldRange, "cause" | "message">> = {
  interval_unknown: {
    cause: "interval_unknown",
    message:
      "no stamp of the day lies at :15 or :45, so these may be daily or hourly values; set the mapping's interval to 1d, 1h, 30m or 15m, and reload",
  },
  interval_misfit: {
    cause: "interval_unknown",
    message:
      "the day's stamps fit neither the mapping's interval nor quarter hours throughout; unless it is a stray message, correct interval or timezone, or if they are quarter hours, set interval to 15m",
  },
  interval_finer: {
    cause: "interval_finer",
    message:
      "values come more often than the mapping expects, so each is only a part; set its interval to 1m, 3m or 5m, and reload. No other spacing adds up to quarter hours",
  },
  parts_missing: {
    cause: "interval_incomplete",
    message: "other parts of the quarter hour are missing; ask the sender for them, or correct the mapping's interval",
  },
  over_max_kw: {
    cause: "implausible",
    message: `the mean power is over max_kw (by default ${HOUSEHOLD_MAX_KW} for haushalt, else ${thousands(DEFAULT_MAX_KW)}); ${UNIT}`,
  },
  over_household: {
    cause: "implausible",
    message: `a haushalt is over ${HOUSEHOLD_SUSTAINED_KW} kW for hours, or its register has reached ${thousands(HOUSEHOLD_REGISTER_KWH)} kWh; ${UNIT}`,
  },
  spike: {
    cause: "implausible",
    message: `the value is ${thousands(SPIKE_FACTOR)} times those around it, or a common error code; ask the sender to correct it, or if it is true, set max_kw above it`,
  },
  like_day_total: {
    cause: "implausible",
    message:
      "the value for midnight looks like a total for the whole day; give the true quarter hour with messwertd set, or if it is one quarter hour's, set plausibility: false",
  },
  uptime: {
    cause: "implausible",
    message:
      "ts is in seconds and over 60 days before its arrival, as a device's uptime in milliseconds would be; set the device's clock, or if the time is true, set plausibility: false",
  },
  glitch: {
    cause: "register_glitch",
    message:
      "the register fell or left its course; later readings show whether that is a glitch. A register that may fall needs a net code, such as 1-0:16.8.0",
  },
  too_fast: {
    cause: "register_glitch",
    message: `the register rose faster than max_kw allows, or leapt as at a change of meter; ${UNIT}`,
  },
};

/** A live stream is in doubt for a moment at the start of each day or quarter hour. That needs nobody's attention. */
const PASSING: HeldVerdict[] = ["interval_unknown", "parts_missing"];
const PASSES_WITHIN = HOUR;

export function causeOf(entry: Entry): HeldCause | null {
  const verdict = heldFor(entry);
  return verdict ? REASONS[verdict].cause : null;
}

/** The held values as ranges, by MaLo, OBIS code and time. */
export function held(context: Context, filters: Filters): Iterable<HeldRange> {
  const selection = select(context, filters);
  refuseUnknown(context, selection);
  refuseStale(context, selection);
  return (function* () {
    const meterOf = meterNamer(context.config);
    for (const series of storedSeries(context, selection))
      for (const range of heldRanges(context.store, series, selection.span))
        yield { ...range, meter: meterOf(series, Date.parse(range.from) / 1000) };
  })();
}

/** A range ends where the reason changes, or a value counts. */
export function* heldRanges(store: Store, series: Series, span: Span): Generator<Omit<HeldRange, "meter">> {
  let open: { verdict: HeldVerdict; first: Entry; last: Entry; count: number } | undefined;
  function* close(): Generator<Omit<HeldRange, "meter">> {
    if (!open) return;
    const { verdict, first, last, count } = open;
    const to = last.time + (series.kind === "messwert" ? rasterOfEntry(last) : 1);
    open = undefined;
    yield {
      malo: series.malo,
      obis: series.obis,
      from: formatInstant(first.time),
      to: formatInstant(to),
      count,
      ...REASONS[verdict],
    };
  }
  let readUntil = Number.NEGATIVE_INFINITY;
  for (const block of heldBlocks(store, series, span)) {
    if (open && store.blocks.nextSpan(series, readUntil)?.from !== block.from) yield* close();
    readUntil = block.to;
    for (const entry of store.blocks.entries(series, sharedSpan(block, span))) {
      const verdict = heldFor(entry);
      if (verdict ? verdict !== open?.verdict : counts(entry)) yield* close();
      if (verdict) open = { verdict, first: open?.first ?? entry, last: entry, count: (open?.count ?? 0) + 1 };
    }
  }
  yield* close();
}

/** Given `now`, it leaves out the doubts that the next values are about to settle. It reads few blocks. */
export function countHeld(store: Store, series: Series, span: Span, now?: Millis): number {
  const recent = now === undefined ? Number.POSITIVE_INFINITY : toSeconds(now) - PASSES_WITHIN;
  let total = 0;
  for (const block of heldBlocks(store, series, span)) {
    if (block.from >= span.from && block.to <= Math.min(span.to, recent)) total += block.held;
    else
      for (const entry of store.blocks.entries(series, sharedSpan(block, span))) {
        const verdict = heldFor(entry);
        if (verdict && !(entry.time >= recent && PASSING.includes(verdict))) total++;
      }
  }
  return total;
}

/** The commonest reason on the day with the most held values in a span, the time of one, and whether it would be exported. */
export function mainReason(
  store: Store,
  series: Series,
  span: Span,
): (typeof REASONS)[HeldVerdict] & { exported: boolean; time: Seconds } {
  const blocks = heldBlocks(store, series, span).sort((a, b) => b.held - a.held || b.from - a.from);
  for (const block of blocks) {
    const values = [...store.blocks.entries(series, sharedSpan(block, span))].filter(heldFor);
    const entry = [...groupBy(values, heldFor).values()].sort((a, b) => b.length - a.length)[0]?.[0];
    if (entry)
      return { ...REASONS[heldFor(entry) as HeldVerdict], exported: isExported(entry.flags), time: entry.time };
  }
  throw new Error("the series has no held value");
}

/** What an export leaves out although it is stored: held values, and coarse ones. */
export function leftOutOfExport(context: Context, selection: Selection, onlyExported: boolean): string[] {
  const { store } = context;
  const { span } = selection;
  const malos = selection.malos ?? store.blocks.malosMarked(MARK.held | MARK.coarse);
  const all = storedSeries(context, { ...selection, malos });
  const found = all.flatMap((series) => {
    const values = countHeld(store, series, span);
    const reason = values > 0 && mainReason(store, series, span);
    return reason && (reason.exported || !onlyExported) ? { malo: series.malo, values, ...reason } : [];
  });
  const notes = [...groupBy(found, ({ message }) => message)].map(([message, alike]) => {
    const values = count(
      alike.reduce((sum, one) => sum + one.values, 0),
      "value",
    );
    return `held and not exported: ${values} of ${listMalos(alike)} (${alike[0]?.cause}): ${message}. messwertd held lists them.`;
  });
  const coarse = all.filter((series) => store.blocks.marked(series, MARK.coarse).some((block) => overlap(block, span)));
  const noLines = "which are no canonical lines; messwertd totals counts them";
  return coarse.length === 0
    ? notes
    : [...notes, `not exported: values of ${listMalos(coarse)} that span more than a quarter hour, ${noLines}.`];
}

function listMalos(series: { malo: string }[]): string {
  return listSome([...new Set(series.map(({ malo }) => malo))], 5);
}

function heldBlocks(store: Store, series: Series, span: Span): MarkedBlock[] {
  return store.blocks.marked(series, MARK.held).filter((block) => overlap(block, span));
}
