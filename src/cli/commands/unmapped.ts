import { UsageError } from "../../common/errors.js";
import { writeAll } from "../../common/output.js";
import { clip, count, thousands } from "../../common/text.js";
import { type UnmappedFilters, type UnmappedRow, unmapped, unmappedCsv } from "../../reports/unmapped.js";
import { MAX_UNMAPPED_SOURCES } from "../../store/unmapped.js";
import { type CommonOptions, printRows, remark } from "../print.js";
import { contextFor, localTime } from "../reading.js";

const REASONS: Record<UnmappedRow["reason"], string> = {
  no_feed: "no feed takes this topic",
  wrong_topic: "not a telemetry topic of this feed's format",
  no_mapping: "no mapping",
  outside_validity: "mapped, but not for that time",
  awaiting_replay: "mapped now, but the edit is not in force yet",
};

export async function run(options: CommonOptions & UnmappedFilters & { csv?: boolean }): Promise<void> {
  if (options.csv && options.json) throw new UsageError("give --csv or --json, not both");
  if (options.makeMalos && !options.csv) throw new UsageError("--make-malos goes with --csv");
  const context = await contextFor(options);
  const unlistedReadings = context.store.meta.get("unlisted_readings") ?? 0;
  if (unlistedReadings > 0) {
    remark(
      `The list has room for ${thousands(MAX_UNMAPPED_SOURCES)} sources, and for only so many long names; ${count(unlistedReadings, "reading")} of others went only into the journal.`,
    );
  }
  if (options.csv) return writeAll(process.stdout, [unmappedCsv(context, options)]);
  const found = await printRows(unmapped(context, options), options.json, {
    FEED: (source) => source.feed,
    SOURCE: (source) => clip(source.topic ?? `${source.device}  ${source.key}`, 120),
    COUNT: (source) => source.count,
    FIRST: (source) => localTime(context, source.first_seen),
    LAST: (source) => localTime(context, source.last_seen),
    WHY: (source) => REASONS[source.reason],
    SAMPLE: (source) => clip(source.sample, 60),
  });
  if (found === 0 && !options.json) remark("No unmapped sources.");
}
