import { toCell } from "../common/csv.js";
import { count } from "../common/text.js";
import { formatMillis } from "../common/time.js";
import type { UnmappedSource } from "../mapping/interpreter.js";
import { impliedObis } from "../mapping/obis.js";
import type { Feed } from "../mapping/types.js";
import { type Context, parseCount } from "./selection.js";

export interface UnmappedFilters {
  feed?: string;
  limit?: string;
  offset?: string;
}

export interface UnmappedRow {
  /** Null if no feed claims the topic. */
  feed: string | null;
  topic?: string;
  device?: string;
  key?: string;
  count: number;
  first_seen: string;
  last_seen: string;
  sample: string;
  reason: "no_feed" | "no_mapping" | "outside_validity" | "awaiting_replay";
}

/** Tells whether today's config has a mapping for a source, for whatever time. */
export function mappedSources(feeds: Feed[]): (source: UnmappedSource) => boolean {
  const known = new Set(
    feeds.flatMap(({ name, mappings }) => mappings.map(({ device, key }) => `${name}\0${device}\0${key}`)),
  );
  const topics = new Set(
    feeds.flatMap(({ format, mappings }) => (format === "enerchart" ? mappings.map(({ device }) => device) : [])),
  );
  return ({ feed, topic, device, key }) => (topic === "" ? known.has(`${feed}\0${device}\0${key}`) : topics.has(topic));
}

export function unmapped({ store, config }: Context, filters: UnmappedFilters): Iterable<UnmappedRow> {
  const offset = parseCount("offset", filters.offset, 0, 100_000) ?? 0;
  const end = offset + (parseCount("limit", filters.limit, 1, 100_000) ?? Number.POSITIVE_INFINITY);
  const isMapped = mappedSources(config.feeds);
  return (function* () {
    let index = 0;
    for (const sighting of store.unmapped.list()) {
      const { feed, topic, device, key, count, outsideValidity, sample } = sighting;
      if ((filters.feed !== undefined && filters.feed !== feed) || index++ < offset) continue;
      if (index > end) return;
      const ifMapped = count > outsideValidity ? "awaiting_replay" : "outside_validity";
      yield {
        feed: feed || null,
        ...(topic === "" ? { device, key } : { topic }),
        count,
        first_seen: formatMillis(sighting.firstSeen),
        last_seen: formatMillis(sighting.lastSeen),
        sample,
        reason: isMapped(sighting) ? ifMapped : feed === "" ? "no_feed" : "no_mapping",
      } satisfies UnmappedRow;
    }
  })();
}

/** A `mappings_file` that lacks only the MaLos. It has semicolons, so that German Excel opens it in columns. */
export function unmappedCsv(context: Context, filters: UnmappedFilters): string {
  const formats = new Map(context.config.feeds.map(({ name, format }) => [name, format]));
  const lines = ["feed;topic;device;key;malo;obis;comment"];
  for (const { feed, topic = "", device = "", key = "", reason, ...seen } of unmapped(context, filters)) {
    const format = formats.get(feed ?? "");
    const canBeMapped = format === "enerchart" ? topic !== "" : format !== undefined && device !== "" && key !== "";
    if (reason !== "no_mapping" || !canBeMapped) continue;
    const obis = impliedObis(key || topic.slice(topic.lastIndexOf("/") + 1))?.code ?? "";
    const comment = `${count(seen.count, "reading")} until ${seen.last_seen.slice(0, 10)}`.replaceAll(",", "");
    lines.push([feed ?? "", topic, device, key, "", obis, comment].map(toCell).join(";"));
  }
  const text = `${lines.join("\n")}\n`;
  // Without a byte order mark, Excel takes the file for Windows-1252.
  return /\P{ASCII}/u.test(text) ? `\ufeff${text}` : text;
}
