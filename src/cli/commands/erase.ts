import { Calendar } from "../../common/calendar.js";
import { UsageError } from "../../common/errors.js";
import { keepHeapSmall } from "../../common/heap.js";
import { count, listSome, quote } from "../../common/text.js";
import { ALL_TIME, type Seconds, toSeconds } from "../../common/time.js";
import { loadConfig } from "../../config/load.js";
import type { Config } from "../../config/types.js";
import { type Erased, erase, previewErasure } from "../../custody/erase.js";
import type { Erasure } from "../../custody/scope.js";
import { meteringPointIn } from "../../mapping/metering-point.js";
import { openContext } from "../../reports/context.js";
import { parseTime, selectedMalos } from "../../reports/selection.js";
import { type CommonOptions, printRows, remark } from "../print.js";
import { openForValues, replayHost } from "../writing.js";

type Options = CommonOptions & { malo?: string[]; meter?: string[]; to?: string; olderThan?: string; apply?: boolean };

const UNITS = { y: "years", m: "months", d: "days" } as const;

export async function run(options: Options): Promise<void> {
  keepHeapSmall();
  const config = loadConfig(options.config);
  const erasure = erasureOf(config, options);
  const erased = options.apply
    ? await erase(await openForValues(config), config.feeds, erasure, replayHost())
    : await previewErasure((await openContext(config, undefined, remark)).store, config.feeds, erasure, replayHost());
  await printRows(erased.rows, options.json, { MALO: ({ malo }) => malo, ROWS: ({ rows }) => rows });
  const before = erasure.to === ALL_TIME.to ? "" : ` from before ${Calendar.of(config.timezone).format(erasure.to)}`;
  remark(...describe(erased, before, options.apply === true));
}

function erasureOf(config: Config, { malo, meter = [], to, olderThan }: Options): Erasure {
  if (malo && meter.length > 0) throw new UsageError("give --malo or --meter, not both");
  if (to !== undefined && olderThan !== undefined) throw new UsageError("give --to or --older-than, not both");
  if (!malo && meter.length === 0 && (to ?? olderThan) === undefined)
    throw new UsageError("say what to erase: --malo or --meter, --to or --older-than, or one of each");
  if (meter.includes("")) throw new UsageError("meter: the name is empty");
  return {
    malos: selectedMalos(config, { malo }) ?? [],
    meters: meter.map((name) => meteringPointIn(name.toUpperCase()) ?? name),
    to: parseEnd(Calendar.of(config.timezone), to, olderThan),
  };
}

function parseEnd(calendar: Calendar, to: string | undefined, age: string | undefined): Seconds {
  const now = Date.now();
  if (age !== undefined) {
    const [, amount, unit] = /^([1-9]\d{0,3})([ymd])$/.exec(age) ?? [];
    if (!unit) throw new UsageError(`older-than: ${quote(age)} is not an age; write one such as 3y, 18m or 90d`);
    return calendar.startOfDayBefore(toSeconds(now), { [UNITS[unit as keyof typeof UNITS]]: Number(amount) });
  }
  if (to === undefined) return ALL_TIME.to;
  const end = parseTime({ calendar, now }, "to", to);
  if (calendar.dayOf(end).from !== end)
    throw new UsageError("to: values are judged by whole days, so give a date; half a day could be misread");
  return end;
}

function* describe(erased: Erased, before: string, isApplied: boolean): Generator<string> {
  const { messages, rejudged, stillMapped, stillSending } = erased;
  const rows = erased.rows.reduce((sum, one) => sum + one.rows, 0);
  const what = `${count(rows, "row")}${before} with their history, ${count(messages.removed, "message")}, and readings from ${count(messages.cut, "message")} shared with others`;
  if (rows + messages.removed + messages.cut === 0) yield `No row and no message${before} was found to erase.`;
  else yield isApplied ? `Erased ${what}.` : `A dry run; --apply would erase ${what}.`;
  if (stillMapped.length > 0)
    yield `The config still maps ${listSome(stillMapped, 20)}, so the store keeps those names and takes new values; remove the mappings, and erase again.`;
  if (stillSending.length > 0)
    yield `Other readings of ${listSome(stillSending.map(quote), 20)} stay, as they may be someone else's; --meter erases those too.`;
  if (rejudged.length > 0)
    yield `Without their neighbours, some later values of ${listSome(rejudged, 20)} are judged anew; history shows which.`;
  if (isApplied) yield "Backups, stores that were set aside, and earlier exports are not reached.";
}
