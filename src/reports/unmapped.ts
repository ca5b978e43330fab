import { crc32 } from "node:zlib";
import { maloCheckDigit } from "../canonical/malo.js";
import { groupBy } from "../common/collections.js";
import { toCell } from "../common/csv.js";
import { count } from "../common/text.js";
import { formatMillis } from "../common/time.js";
import { FORMATS } from "../formats/index.js";
import { impliedObis } from "../mapping/obis.js";
import { sourceOf } from "../mapping/router.js";
import { allMappings, type Feed, type UnmappedSource } from "../mapping/types.js";
import { findEdits } from "../replay/edits.js";
import type { UnmappedEntry } from "../store/unmapped.js";
import type { Context } from "./context.js";
import { type Page, pageOf } from "./paging.js";
import { bestFirst, searcher } from "./search.js";
import { parseCount } from "./selection.js";

export interface UnmappedFilters {
  feed?: string;
  search?: string;
  /** For people. Else the order is by name. */
  likelyFirst?: boolean;
  limit?: string;
  offset?: string;
  /** For the CSV. */
  makeMalos?: boolean;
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
  reason: "no_feed" | "wrong_topic" | "no_mapping" | "outside_validity" | "awaiting_replay";
}

/** Tells why a source is unmapped, as today's config stands. */
function explainer({ store, config: { feeds } }: Context): (source: UnmappedEntry) => UnmappedRow["reason"] {
  const nameOf = ({ feed, topic, device, key }: UnmappedSource): string => topic || `${feed}\0${device}\0${key}`;
  const bySource = groupBy(
    feeds.flatMap((feed) =>
      feed.mappings.map(({ malo, device, key }) => ({ malo, name: nameOf(sourceOf(feed, device, key)) })),
    ),
    ({ name }) => name,
  );
  const edited = new Set(findEdits(store, feeds).map(({ malo }) => malo));
  return (source) => {
    const mapped = bySource.get(nameOf(source));
    if (mapped) return mapped.some(({ malo }) => edited.has(malo)) ? "awaiting_replay" : "outside_validity";
    if (source.feed === "") return "no_feed";
    return source.topic !== "" && feeds.some(({ name, input }) => name === source.feed && input === "listen")
      ? "wrong_topic"
      : "no_mapping";
  };
}

/** What a source measures: its key, or the last level of its topic. */
function quantityOf({ topic = "", key }: Partial<UnmappedSource>): string {
  return key || topic.slice(topic.lastIndexOf("/") + 1);
}

/** The OBIS code that a source's name stands for, if any. */
function obisOf(source: Partial<UnmappedSource>): string | undefined {
  return impliedObis(quantityOf(source))?.code;
}

/** A likely meter has a mapping for other times, is named like an OBIS code, or sends what mapped ones send. */
export function meterSpotter(feeds: Feed[]): (source: UnmappedEntry) => boolean {
  const mapped = new Set(
    feeds.flatMap((feed) => feed.mappings.map(({ device, key }) => quantityOf(sourceOf(feed, device, key)))),
  );
  return (source) => {
    const isFamiliar = mapped.has(quantityOf(source));
    // A register that is stamped on arrival sends no time.
    if (!source.hasGoodStamp) return isFamiliar && source.key !== "";
    return isFamiliar || source.isMapped === 1 || obisOf(source) !== undefined;
  };
}

/** An exact match of the search comes first. */
export function unmappedSources(
  { store, config }: Context,
  { feed, search, likelyFirst }: UnmappedFilters,
): UnmappedEntry[] {
  const all = [...store.unmapped.list()].filter((source) => feed === undefined || source.feed === feed);
  const byLook = groupBy(all, meterSpotter(config.feeds));
  const fitOf = searcher(search);
  return bestFirst(likelyFirst ? [true, false].flatMap((look) => byLook.get(look) ?? []) : all, (source) =>
    fitOf([source.device, source.key, source.topic], obisOf(source)),
  );
}

export function unmapped(context: Context, filters: UnmappedFilters): UnmappedRow[] {
  const offset = parseCount("offset", filters.offset, 0, 100_000) ?? 0;
  const end = offset + (parseCount("limit", filters.limit, 1, 100_000) ?? Number.POSITIVE_INFINITY);
  return unmappedSources(context, filters).slice(offset, end).map(describer(context));
}

export interface UnmappedPage extends Page<UnmappedRow & { likely_meter: boolean }> {
  likely_meters: number;
  timezone: string;
}

export function unmappedPage(context: Context, filters: UnmappedFilters & { page?: string }): UnmappedPage {
  const { feeds, timezone } = context.config;
  const all = unmappedSources(context, { ...filters, likelyFirst: true });
  const looksLikeMeter = meterSpotter(feeds);
  const describe = describer(context);
  const page = pageOf(all, filters.page);
  const rows = page.rows.map((source) => ({ ...describe(source), likely_meter: looksLikeMeter(source) }));
  return { ...page, rows, likely_meters: all.filter(looksLikeMeter).length, timezone };
}

function describer(context: Context): (source: UnmappedEntry) => UnmappedRow {
  const reasonFor = explainer(context);
  return (source) => {
    const { feed, topic, device, key, count, sample } = source;
    return {
      feed: feed || null,
      ...(topic === "" ? { device, key } : { topic }),
      count,
      first_seen: formatMillis(source.firstSeen),
      last_seen: formatMillis(source.lastSeen),
      sample,
      reason: reasonFor(source),
    };
  };
}

/** Unused, and the same for a source each time. It starts with 999, so that people can tell it from a real one. */
function makeMalo(source: string, taken: Set<string>): string {
  for (let number = crc32(source); ; number++) {
    const firstTen = `999${String(number % 1e7).padStart(7, "0")}`;
    const malo = firstTen + maloCheckDigit(firstTen);
    if (taken.has(malo)) continue;
    taken.add(malo);
    return malo;
  }
}

/** A `mappings_file` that lacks only the MaLos. It has semicolons, so that German Excel opens it in columns. */
export function unmappedCsv(context: Context, filters: UnmappedFilters): string {
  const formats = new Map(context.config.feeds.map(({ name, format }) => [name, FORMATS[format]]));
  const known = [...allMappings(context.config.feeds), ...context.store.series.list()];
  const taken = new Set(known.map(({ malo }) => malo));
  const lines = ["feed;topic;device;key;malo;obis;comment"];
  const sources = unmapped(context, { ...filters, likelyFirst: true });
  for (const { feed, topic = "", device = "", key = "", reason, ...seen } of sources) {
    const format = formats.get(feed ?? "");
    const canBeMapped =
      format?.meterIn === "topic" ? topic !== "" : format !== undefined && device !== "" && key !== "";
    if (reason !== "no_mapping" || !canBeMapped) continue;
    const obis = obisOf({ topic, key }) ?? "";
    const comment = `${count(seen.count, "reading")} until ${seen.last_seen.slice(0, 10)}`.replaceAll(",", "");
    const malo = filters.makeMalos ? makeMalo(topic + device + key, taken) : "";
    lines.push([feed ?? "", topic, device, key, malo, obis, comment].map(toCell).join(";"));
  }
  const text = `${lines.join("\n")}\n`;
  // Without a byte order mark, Excel takes the file for Windows-1252.
  return /\P{ASCII}/u.test(text) ? `\ufeff${text}` : text;
}
