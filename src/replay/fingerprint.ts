import { createHash } from "node:crypto";
import { boundsOf } from "../mapping/areas.js";
import { recipeOf } from "../mapping/recipes.js";
import { type Feed, seriesKey } from "../mapping/types.js";

/** Equal for two configs whose feeds and mappings are the same. Secrets and addresses do not count. */
export function fingerprint(feeds: Feed[]): string {
  const hash = createHash("sha256");
  for (const feed of feeds) {
    hash.update(JSON.stringify({ ...feed, mappings: undefined }));
    for (const mapping of feed.mappings)
      hash.update(`${seriesKey(mapping)} ${boundsOf(mapping)} ${recipeOf(feed, mapping)}`);
  }
  return hash.digest("hex");
}
