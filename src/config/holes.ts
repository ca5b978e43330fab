import type { Calendar } from "../common/calendar.js";
import { groupBy } from "../common/collections.js";
import { DAY, HOUR, joined } from "../common/time.js";
import { byValidity } from "../mapping/meters.js";
import { allMappings, type ConfiguredMapping, type Feed } from "../mapping/types.js";

/** A sentence for each time between two mappings of one source, or of one series, that none of them covers. */
export function findHoles(feeds: Feed[], calendar: Calendar): string[] {
  const all = allMappings(feeds).filter(({ derivedFrom }) => !derivedFrom);
  const ended = all.filter(({ valid }) => Number.isFinite(valid.to));
  const groupsBy = (field: "meter" | "malo", title: string): Map<string, ConfiguredMapping[]> => {
    // Only a mapping that ends can leave a hole, and in a large fleet few do.
    const names = new Set(ended.map((mapping) => mapping[field]));
    const suspects = all.filter((mapping) => names.has(mapping[field]));
    return groupBy(suspects, (mapping) => `${title} ${mapping[field]} (${mapping.obis})`);
  };
  const groups = [...groupsBy("meter", "the meter"), ...groupsBy("malo", "MaLo")];
  const holes = new Map<string, string>();
  for (const [name, mappings] of groups) {
    const covered = joined(byValidity(mappings).map(({ valid }) => valid));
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
