import { loadConfig } from "../config/load.js";
import { findConfig } from "../config/locate.js";
import { type Context, contextOf } from "../reports/selection.js";
import { Store } from "../store/store.js";
import type { CommonOptions } from "./print.js";

/** The config without its secrets, and one snapshot of the store, which is opened read-only. */
export function openContext(options: CommonOptions): Context {
  const config = loadConfig(findConfig(options.config));
  return contextOf(Store.open(config.store, "read"), config, Date.now());
}

/** An instant of a report in local time, for a table. It can be given back as `--from` or `--at`. */
export function localTime({ calendar }: Context, instant: string | null): string | null {
  return instant && calendar.format(Math.floor(Date.parse(instant) / 1000));
}
