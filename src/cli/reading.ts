import { toSeconds } from "../common/time.js";
import { loadConfig } from "../config/load.js";
import { type Context, openContext } from "../reports/context.js";
import { type MeterFilters, selectedMalos } from "../reports/selection.js";
import { type CommonOptions, remark } from "./print.js";

/** The config without its secrets, and one snapshot of the store. */
export function contextFor(options: CommonOptions & MeterFilters): Promise<Context> {
  const config = loadConfig(options.config);
  return openContext(config, selectedMalos(config, options), remark);
}

/** An instant of a report in local time, for a table. It can be given back as `--from` or `--at`. */
export function localTime({ calendar }: Pick<Context, "calendar">, instant: string | null): string | null {
  return instant && calendar.format(toSeconds(Date.parse(instant)));
}
