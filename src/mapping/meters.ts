import { groupBy } from "../common/collections.js";
import { compareText } from "../common/text.js";
import { ALL_TIME, type Span } from "../common/time.js";
import { type ConfiguredMapping, seriesKey } from "./types.js";

/** What the config says of a stretch of a series without changing any row. */
export type MeterStretch = Span & Pick<ConfiguredMapping, "kind" | "obis" | "meter" | "expectWithinHours">;

/** By the start of their validity. Of two for one time, the one that takes today's messages comes first. */
export function byValidity(mappings: ConfiguredMapping[]): ConfiguredMapping[] {
  return mappings.toSorted((a, b) => a.valid.from - b.valid.from || b.received.to - a.received.to || 0);
}

/** Divides all time among the meters of each series, in order. A meter's stretch lasts until the next one's begins. */
export function meterStretches(mappings: ConfiguredMapping[]): MeterStretch[] {
  const stretches: MeterStretch[] = [];
  for (const [, group] of [...groupBy(mappings, seriesKey)].sort(([a], [b]) => compareText(a, b))) {
    let last: MeterStretch | undefined;
    let coveredUntil = ALL_TIME.from;
    for (const { kind, obis, meter, expectWithinHours, valid } of byValidity(group)) {
      if (valid.to > coveredUntil && (last?.meter !== meter || last.expectWithinHours !== expectWithinHours)) {
        const from = last ? Math.max(valid.from, coveredUntil) : ALL_TIME.from;
        if (last) last.to = from;
        last = { kind, obis, from, to: ALL_TIME.to, meter, expectWithinHours };
        stretches.push(last);
      }
      coveredUntil = Math.max(coveredUntil, valid.to);
    }
  }
  return stretches;
}

/** Cuts a span of one series where its meter changes. A series without a mapping has no meter. */
export function cutByMeter(stretches: MeterStretch[], span: Span): (Span & { meter: string | null })[] {
  if (stretches.length === 0) return [{ ...span, meter: null }];
  return stretches
    .map(({ from, to, meter }) => ({ from: Math.max(from, span.from), to: Math.min(to, span.to), meter }))
    .filter(({ from, to }) => from < to);
}
