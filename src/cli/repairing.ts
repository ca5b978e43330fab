import { KINDS, type Kind } from "../canonical/types.js";
import { Calendar } from "../common/calendar.js";
import { Failure, UsageError } from "../common/errors.js";
import { QUARTER_HOUR, type Seconds } from "../common/time.js";
import { loadConfig } from "../config/load.js";
import type { Repair } from "../enter/repair.js";
import { type Target, Targets } from "../enter/targets.js";
import { allMappings } from "../mapping/types.js";
import { refuseStale } from "../reports/caveats.js";
import type { Context } from "../reports/context.js";
import { type Filters, matcher, parseTime, type Selection, select } from "../reports/selection.js";
import { note, onlyMeter, readFlag } from "./flags.js";
import type { CommonOptions } from "./print.js";
import { openForValues } from "./writing.js";

export type RepairOptions = CommonOptions & Filters & { at?: string; reason: string };

interface Repairing {
  context: Context;
  selection: Selection;
  /** One series, or several that follow each other in time. */
  targets: Target[];
  repairOf(target: Target): Repair;
}

/** Opens the store for `set` and `withdraw`, and finds the series that they mean. */
export async function openRepairing(options: RepairOptions): Promise<Repairing> {
  const config = loadConfig(options.config);
  const reason = readFlag("reason", options.reason, note) as string;
  if (!options.malo && !options.meter) throw new UsageError("say whose value it is, with --malo or --meter");
  const store = await openForValues(config);
  const context = { store, config, calendar: Calendar.of(config.timezone), now: Date.now() };
  const selection = select(context, options);
  const { malos, obis } = selection;
  store.read(() => refuseStale(context, selection));
  const known = [...allMappings(config.feeds), ...store.series.list(malos)].filter(matcher(selection));
  const kind = KINDS.find((one) => known.some((series) => series.kind === one));
  if (!kind)
    throw new Failure(`${malos} has no such series in the config or the store; check --malo, --obis and --kind`);
  const targets = new Targets(config.feeds, store).find({ kind, malos, meter: onlyMeter(options), obis });
  return {
    context,
    selection,
    targets,
    repairOf: (target) => ({ target, reason, timezone: config.timezone, now: context.now }),
  };
}

export function parseAt(context: Context, text: string, kind: Kind): Seconds {
  const time = parseTime(context, "at", text);
  if (kind === "messwert" && time % QUARTER_HOUR !== 0)
    throw new UsageError(`at: ${context.calendar.format(time)} is not the start of a quarter hour`);
  return time;
}
