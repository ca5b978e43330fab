import { resolve } from "node:path";
import { Calendar } from "../common/calendar.js";
import { codeOf, describeError, EXIT_CONFIG, Failure } from "../common/errors.js";
import { changeTimes } from "../common/files.js";
import { quote } from "../common/text.js";
import { readFeeds } from "./feeds.js";
import { findConfig } from "./locate.js";
import { Invalid, Problems } from "./problems.js";
import { integerFrom } from "./readers.js";
import { type Reader, readText, Section } from "./section.js";
import type { Config, FeedSection } from "./types.js";
import { parseYaml } from "./yaml.js";

const ROOT_KEYS = ["store", "timezone", "max_payload_bytes", "broker", "listen", "webhook", "http", "mirror", "feeds"];
const MIRROR_KEYS = ["url", "password", "password_file"];
const DEFAULT_ZONE = "Europe/Berlin";
const MIB = 1024 * 1024;

const timezone: Reader<string> = (text) => {
  if (!Calendar.isZone(text)) throw new Invalid(`${quote(text)} is not a time zone; write one such as Europe/Vienna`);
  return text;
};

/** Loads all but addresses and secrets, so that a reading command works without access to them. */
export function loadConfig(flag: string | undefined): Config {
  return loadConfigWith(flag, () => undefined)[0];
}

/** Only where the store is: a mistake elsewhere in the config must not stop a backup. */
export function loadStorePath(flag: string | undefined): string {
  const root = openConfig(findConfig(flag), undefined);
  const store = readStore(root);
  if (store === undefined) root.source.problems.throwIfAny();
  return store as string;
}

/** `flag` is the value of `--config`. */
export function loadConfigWith<T>(
  flag: string | undefined,
  readMore: (root: Section, feeds: FeedSection[]) => T,
): [Config, T] {
  const file = findConfig(flag);
  const root = openConfig(file, ROOT_KEYS);
  const zone = root.read("timezone", timezone) ?? DEFAULT_ZONE;
  const store = readStore(root) as string;
  const maxPayloadBytes = root.read("max_payload_bytes", integerFrom(1, 128 * MIB)) ?? 16 * MIB;
  const feeds = readFeeds(root, Calendar.of(zone));
  const isMirrored = root.section("mirror", MIRROR_KEYS) !== undefined;
  const more = readMore(root, feeds);
  root.source.problems.throwIfAny();
  const files = changeTimes([file, ...feeds.flatMap(({ section }) => section.filePaths("mappings_file"))]);
  return [
    { file, files, store, timezone: zone, maxPayloadBytes, isMirrored, feeds: feeds.map(({ feed }) => feed) },
    more,
  ];
}

function openConfig(file: string, keys: string[] | undefined): Section {
  const problems = new Problems();
  const table = parseYaml(readConfigFile(file), file, problems);
  if (!table) problems.throwIfAny();
  return new Section(table as NonNullable<typeof table>, "", { file, dialect: "yaml", problems }, keys);
}

function readStore(root: Section): string | undefined {
  if (!root.has("store")) return root.problem("store", "is missing; name the SQLite file, such as messwerte.db");
  const path = root.filePath("store");
  return path && resolve(path);
}

function readConfigFile(file: string): string {
  try {
    return readText(file);
  } catch (error) {
    const remedy = codeOf(error) === "ENOENT" ? "; messwertd init writes one" : "";
    throw new Failure(
      `the config cannot be read: ${describeError(Object.assign(error as Error, { path: file }))}${remedy}`,
      EXIT_CONFIG,
    );
  }
}
