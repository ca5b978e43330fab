import { packFlags } from "./flags.js";
import type { Feed, Mapping } from "./types.js";

/** All that decides which rows a mapping makes of a message. Its text is part of the store's format. */
export function recipeOf(feed: Feed, mapping: Mapping, names = [...feed.formerNames, feed.name]): string {
  // An EnerChart mapping names its whole topic, so the feed's filter adds nothing to it.
  const channel = feed.input !== "broker" ? names : feed.format === "enerchart" ? "" : feed.topic;
  const { device, key, unit, factor, stamped, toleranceSeconds } = mapping;
  return JSON.stringify([
    feed.input,
    feed.format,
    channel,
    device,
    key,
    unit,
    factor,
    stamped,
    toleranceSeconds,
    packFlags(mapping),
  ]);
}

/** Whether the mapping does what a stored recipe did. A renamed feed must still answer to every name that it had then. */
export function follows(recipe: string, feed: Feed, mapping: Mapping): boolean {
  const names = [...feed.formerNames, feed.name];
  return names.some((_, index) => recipeOf(feed, mapping, names.slice(0, index + 1)) === recipe);
}
