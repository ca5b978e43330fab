import type { Calendar } from "../common/calendar.js";
import { quote } from "../common/text.js";
import { FORMAT_NAMES, FORMATS } from "../formats/index.js";
import { INPUTS, type Input } from "../formats/message.js";
import { TopicPattern } from "../formats/topic-pattern.js";
import type { Feed } from "../mapping/types.js";
import { MAPPING_KEYS, MappingReader } from "./mappings.js";
import { readMappingsFile } from "./mappings-file.js";
import { checkOverlaps, type PlacedMapping } from "./overlaps.js";
import { formatPlace } from "./problems.js";
import { oneOf } from "./readers.js";
import type { Section } from "./section.js";
import { SHARED_KEYS } from "./shared-fields.js";
import type { FeedSection } from "./types.js";

const KEYS_BY_INPUT: Record<Input, string[]> = {
  broker: ["topic", "device"],
  listen: ["tokens", "tokens_file"],
  webhook: ["path", "auth"],
  pull: ["url", "api_key", "api_key_file", "every_minutes", "requests_per_hour", "timeout_seconds"],
};
const FEED_KEYS = [
  "name",
  "former_names",
  "input",
  "format",
  ...Object.values(KEYS_BY_INPUT).flat(),
  "mappings",
  "mappings_file",
  ...SHARED_KEYS,
];

export function readFeeds(root: Section, calendar: Calendar): FeedSection[] {
  const sections = root.sections("feeds", FEED_KEYS);
  if (sections.length === 0)
    root.problem("feeds", "there is no feed; add one, as in the file that messwertd init writes");
  const feeds = sections.flatMap((section) => readFeed(root, section, calendar.zone) ?? []);
  checkRivalFeeds(feeds);
  checkOverlaps(
    feeds.flatMap((feed) => readMappings(feed, feeds, calendar)),
    root.source.problems,
  );
  return feeds;
}

function readFeed(root: Section, section: Section, timezone: string): FeedSection | undefined {
  const name = section.requiredText("name", "give the feed a name, for reports and metrics") ?? "";
  if (name.length > 100) section.problem("name", "is longer than 100 characters; shorten it");
  const format = section.required("format", oneOf(FORMAT_NAMES), `write one of ${FORMAT_NAMES.join(", ")}`);
  const input = section.has("input") ? section.read("input", oneOf(INPUTS)) : "broker";
  if (!format || !input) return undefined;
  const { inputs } = FORMATS[format];
  if (!inputs.includes(input)) {
    return section.problem(
      "input",
      `the ${format} format does not come through ${input}; set input: ${inputs.join(" or ")}`,
    );
  }
  if (input !== "pull" && !root.has(input))
    section.problem(
      "input",
      `the feed uses ${input}, which is not configured; add a ${input}: section at the top level`,
    );
  for (const other of INPUTS)
    if (other !== input) section.forbid(KEYS_BY_INPUT[other], `belongs to a feed with input: ${other}`);
  const feed: Feed = {
    name,
    formerNames: section.texts("former_names"),
    input,
    format,
    topic: "",
    device: "",
    timezone,
    mappings: [],
  };
  return { feed, section, pattern: input === "broker" ? readTopic(section, feed) : undefined };
}

function readTopic(section: Section, feed: Feed): TopicPattern | undefined {
  feed.topic = section.requiredText("topic", "give the topic filter to subscribe to, such as energiedaten/#") ?? "";
  feed.device = section.text("device") ?? "";
  if (feed.device.length > 1000) section.problem("device", "is longer than 1000 characters; shorten it");
  const fault = TopicPattern.fault(feed.topic);
  if (fault) return section.problem("topic", fault);
  if (!feed.topic) return undefined;
  const pattern = new TopicPattern(feed.topic);
  if (FORMATS[feed.format].meterIn !== "sender" || pattern.hasDevice) {
    section.forbid(["device"], "the topic or the payload already names the meter");
  } else if (!section.has("device")) {
    section.problem(
      "topic",
      "does not tell which device is sending; put {device} in the topic, or set device: NAME on the feed",
    );
  }
  return pattern;
}

function checkRivalFeeds(feeds: FeedSection[]): void {
  const names = new Map<string, Section>();
  for (const [index, { feed, section, pattern }] of feeds.entries()) {
    for (const name of [feed.name, ...feed.formerNames]) {
      const taken = names.get(name);
      if (taken && name)
        section.problem("name", `${quote(name)} also names the feed at ${formatPlace(taken.place())}; rename one`);
      names.set(name, section);
    }
    const rival = pattern && feeds.find((other, at) => at < index && other.pattern?.overlaps(pattern));
    if (rival) {
      section.problem(
        "topic",
        `can match the same message as ${rival.feed.topic} at ${formatPlace(rival.section.place("topic"))}; narrow one of them`,
      );
    }
  }
}

function readMappings(owner: FeedSection, all: FeedSection[], calendar: Calendar): PlacedMapping[] {
  const { feed, section } = owner;
  const reader = new MappingReader(owner, calendar);
  const placed: PlacedMapping[] = [];
  const add = (row: Section): void => {
    const { file, line } = row.place();
    for (const mapping of reader.read(row)) {
      feed.mappings.push(mapping);
      placed.push({ file, line, feed: feed.name, mapping });
    }
  };
  for (const row of section.sections("mappings", MAPPING_KEYS)) add(row);
  for (const file of section.filePaths("mappings_file")) {
    const text = section.contentOf("mappings_file", file);
    const sharers = all
      .filter((other) => other.section.filePaths("mappings_file").includes(file))
      .map((other) => other.feed.name);
    if (text === undefined) continue;
    readMappingsFile(text, file, section.source.problems, (row) => {
      const name = row.text("feed") ?? feed.name;
      if (name === feed.name) add(row);
      else if (!sharers.includes(name))
        row.problem(
          "feed",
          `no feed named ${quote(name)} has this file as its mappings_file; add it there, or remove the row`,
        );
    });
  }
  return placed;
}
