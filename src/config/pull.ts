import { bareHost, isLoopback } from "../common/address.js";
import { Invalid } from "./problems.js";
import { integerFrom, numberFrom } from "./readers.js";
import { readSecret } from "./secrets.js";
import type { Reader } from "./section.js";
import type { FeedSection, PullSettings } from "./types.js";

const DEFAULT_URL = "https://energiedaten.at/api/v1";
/** Of the free plan. */
const DEFAULT_REQUESTS_PER_HOUR = 10;

const baseUrl: Reader<string> = (text) => {
  // The text is never quoted, as it may hold a secret.
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || url.hash)
    throw new Invalid(`is not the API's base URL; write it as ${DEFAULT_URL}`);
  if (url.protocol === "http:" && !isLoopback(bareHost(url.hostname)))
    throw new Invalid("would send the key across the network in plain text; write https://");
  return url.href.replace(/\/+$/, "");
};

export function readPull(feeds: FeedSection[]): PullSettings[] {
  return feeds
    .filter(({ feed }) => feed.input === "pull")
    .map(({ feed, section }) => {
      if (!section.has("api_key") && !section.has("api_key_file"))
        section.problem("api_key_file", "is missing; name a file that holds the API key, or set api_key");
      const apiKey = readSecret(section, "api_key")?.trim() ?? "";
      if (/[^!-~]/.test(apiKey))
        section.problem(
          section.has("api_key") ? "api_key" : "api_key_file",
          "must hold the key alone, with no spaces in it",
        );
      return {
        feed: feed.name,
        url: section.read("url", baseUrl) ?? DEFAULT_URL,
        apiKey,
        everyMinutes: section.read("every_minutes", numberFrom(0.01, 10_080)) ?? 360,
        requestsPerHour: section.read("requests_per_hour", integerFrom(1, 10_000)) ?? DEFAULT_REQUESTS_PER_HOUR,
        timeoutSeconds: section.read("timeout_seconds", integerFrom(1, 300)) ?? 30,
      };
    });
}
