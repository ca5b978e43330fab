import { groupBy } from "../common/collections.js";
import { ALL_TIME, overlap, type Span, sharedSpan } from "../common/time.js";
import type { FormatName } from "../formats/index.js";
import type { Input } from "../formats/message.js";
import { isExported, PROFILTYP, RICHTUNG, STATUS } from "../mapping/flags.js";
import { Router } from "../mapping/router.js";
import {
  type Feed,
  type FeedMapping,
  type FeedSettings,
  type Mapping,
  type SeriesName,
  settingsOf,
  type ValueStatus,
} from "../mapping/types.js";
import type { Unit } from "../mapping/units.js";
import { sourceName } from "../replay/edits.js";

/** Format 1 kept each mapping that had made a row, and the times that it had covered. */
export interface OldMapping extends SeriesName {
  recipe: string;
  bounds: string;
  firstTime: number;
  lastTime: number;
  firstReceived: number;
  lastReceived: number;
}

/** The feed's names, or on the broker its topic, or nothing if the mapping names a whole topic. */
type OldChannel = string | string[];
type Recipe = [Input, FormatName, OldChannel, string, string, Unit | null, string, "start" | "end", number, number];

/**
 * The mappings that made the rows, by MaLo. They become the mappings in force, so that the config is an edit like any
 * other. Where a source's rows mix several, the earlier ones are cut down to what they covered.
 */
export function convertMappings(old: OldMapping[], feeds: Feed[], timezone: string): Map<string, FeedMapping[]> {
  const routers = feeds.map((feed) => new Router(settingsOf(feed)));
  const converted = old.map((used, index) => ({ used, index, ...convert(used, routers, timezone) }));
  for (const rivals of groupBy(converted, (one) => `${one.feed.name}\0${sourceName(one)}`).values()) {
    const [latest, ...earlier] = rivals.sort((a, b) => b.used.lastReceived - a.used.lastReceived || b.index - a.index);
    for (const { mapping, used } of earlier) {
      if (!latest || !overlaps(mapping, latest.mapping)) continue;
      mapping.valid = sharedSpan(mapping.valid, { from: used.firstTime, to: used.lastTime + 1 });
      mapping.received = sharedSpan(mapping.received, { from: used.firstReceived, to: used.lastReceived + 1 });
    }
  }
  return groupBy(
    converted.map(({ feed, mapping }) => ({ feed, mapping })),
    ({ mapping }) => mapping.malo,
  );
}

function overlaps(one: Mapping, other: Mapping): boolean {
  return overlap(one.valid, other.valid) && overlap(one.received, other.received);
}

function convert({ recipe, bounds, malo, obis, kind }: OldMapping, routers: Router[], timezone: string): FeedMapping {
  const [input, format, channel, device, key, unit, factor, stamped, toleranceSeconds, flags] = JSON.parse(
    recipe,
  ) as Recipe;
  const times = bounds.split(",");
  const span = (at: number): Span => ({
    from: Number(times[at] || ALL_TIME.from),
    to: Number(times[at + 1] || ALL_TIME.to),
  });
  const names = typeof channel === "string" ? [] : channel;
  const topic = typeof channel === "string" ? channel || device : "";
  const isToday = (router: Router): boolean => {
    const { feed } = router;
    if (feed.input !== input || feed.format !== format) return false;
    if (channel === "") return router.pattern?.match(device) !== undefined;
    return feed.topic === topic && names.every((name) => name === feed.name || feed.formerNames.includes(name));
  };
  // One feed of all topics serves every mapping that names a whole topic.
  const gone: FeedSettings = {
    name: names.at(-1) ?? format,
    formerNames: names.slice(0, -1),
    input,
    format,
    topic: channel === "" ? "#" : topic,
    device: "",
    timezone,
  };
  const mapping: Mapping = {
    device,
    key,
    malo,
    obis,
    kind,
    richtung: RICHTUNG.of(flags),
    profiltyp: PROFILTYP.of(flags),
    unit: unit ?? undefined,
    factor,
    status: STATUS.of(flags) as ValueStatus,
    stamped,
    toleranceSeconds,
    valid: span(0),
    received: span(2),
    exported: isExported(flags),
    // What format 1 took for granted. The config's rules take over with the first replay.
    interval: kind === "messwert" ? "15m" : undefined,
    plausibility: false,
    maxKw: undefined,
    derivedFrom: undefined,
  };
  return { feed: routers.find(isToday)?.feed ?? gone, mapping };
}
