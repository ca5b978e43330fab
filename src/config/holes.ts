import type { Calendar } from "../common/calendar.js";
import { groupBy } from "../common/collections.js";
import { appendSpan, DAY, HOUR, type Span } from "../common/time.js";
import type { ConfiguredMapping, Feed } from "../mapping/types.js";

/** A sentence for each time between two mappings of one source, or of one series, that none of them covers. */
export function findHoles(feeds: Feed[], calendar: Calendar): string[] {
  const all = feeds.flatMap(({ mappings }) => mappings).filter(({ derivedFrom }) => !derivedFrom);
  const holes = new Map<string, string>();
  const groups = [
    ...groupBy(all, ({ meter, obis }) => `the meter ${meter} (${obis})`),
    ...groupBy(all, ({ malo, obis }) => `MaLo ${malo} (${obis})`),
  ];
  for (const [name, mappings] of groups) {
    const covered: Span[] = [];
    for (const { valid } of mappings.toSorted((a, b) => a.valid.from - b.valid.from || 0))
      appendSpan(covered, valid.from, valid.to);
    for (const [index, { from: to }] of covered.entries()) {
      const from = covered[index - 1]?.to;
      if (from === undefined) continue;
      const { malo } = mappings.find(({ valid }) => valid.to === from) as ConfiguredMapping;
      const hint =
        to - from <= DAY + HOUR
          ? "; valid_to is the first instant that is left out, and last_day includes its day"
          : "";
      const hole = `${name} has no mapping from ${calendar.format(from)} to ${calendar.format(to)}${hint}`;
      if (!holes.has(`${malo} ${from} ${to}`)) holes.set(`${malo} ${from} ${to}`, hole);
    }
  }
  return [...holes.values()];
}
