import { groupBy } from "../common/collections.js";
import type { Span } from "../common/time.js";
import { packTraits } from "./traits.js";
import { type Feed, type Mapping, type SeriesName, seriesKey } from "./types.js";

/** A mapping as the store remembers it: what it did, and to which times. */
export interface UsedRecipe extends SeriesName {
  recipe: string;
  /** Encloses the timestamps of the rows it made. */
  valid: Span;
  /** Encloses the arrival of their messages. */
  received: Span;
}

type Area = Pick<Mapping, "valid" | "received">;

/** All that decides which rows a mapping makes of a message. Its text is part of the store's format. */
export function recipeOf(feed: Feed, mapping: Mapping): string {
  // An EnerChart mapping names its whole topic, so the feed's filter adds nothing to it.
  const channel =
    feed.input !== "broker" ? (feed.formerNames[0] ?? feed.name) : feed.format === "enerchart" ? "" : feed.topic;
  const { device, key, unit, factor, stamped, toleranceSeconds } = mapping;
  return JSON.stringify([
    feed.input,
    feed.format,
    channel,
    device,
    key,
    unit,
    factor,
    stamped,
    toleranceSeconds,
    packTraits(mapping),
  ]);
}

/** The times a mapping covers. Two mappings with one recipe differ in this, and are remembered apart. */
export function boundsOf({ valid, received }: Area): string {
  return [valid.from, valid.to, received.from, received.to]
    .map((time) => (Number.isFinite(time) ? time : ""))
    .join(",");
}

/** The MaLos with rows that today's mappings would not have made, sorted. */
export function staleMalos(feeds: Feed[], used: UsedRecipe[]): string[] {
  const malos = new Set(used.map(({ malo }) => malo));
  const configured = groupBy(
    feeds.flatMap((feed) => feed.mappings.filter(({ malo }) => malos.has(malo)).map((mapping) => ({ feed, mapping }))),
    ({ mapping }) => seriesKey(mapping),
  );
  const stale = used.filter((use) => {
    let uncovered: Area[] = [use];
    for (const { feed, mapping } of configured.get(seriesKey(use)) ?? []) {
      if (recipeOf(feed, mapping) === use.recipe) uncovered = uncovered.flatMap((area) => subtract(area, mapping));
    }
    return uncovered.length > 0;
  });
  return [...new Set(stale.map(({ malo }) => malo))].sort();
}

function subtract(area: Area, cover: Area): Area[] {
  const { valid, received } = area;
  const shared = { from: Math.max(valid.from, cover.valid.from), to: Math.min(valid.to, cover.valid.to) };
  const before = (span: Span, edge: number): Span => ({ from: span.from, to: Math.min(span.to, edge) });
  const after = (span: Span, edge: number): Span => ({ from: Math.max(span.from, edge), to: span.to });
  return [
    { valid: before(valid, cover.valid.from), received },
    { valid: after(valid, cover.valid.to), received },
    { valid: shared, received: before(received, cover.received.from) },
    { valid: shared, received: after(received, cover.received.to) },
  ].filter((rest) => rest.valid.from < rest.valid.to && rest.received.from < rest.received.to);
}
