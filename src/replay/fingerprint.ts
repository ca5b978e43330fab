import { createHash } from "node:crypto";
import { type Feed, feedKey } from "../mapping/types.js";
import { describeMapping } from "../store/mappings.js";

/** Equal for two configs whose feeds and mappings are the same. Secrets and addresses do not count. */
export function fingerprint(feeds: Feed[]): string {
  const hash = createHash("sha256");
  for (const feed of feeds) {
    hash.update(feedKey(feed));
    for (const mapping of feed.mappings) hash.update(mapping.malo + JSON.stringify(describeMapping(mapping)));
  }
  return hash.digest("hex");
}
