import { clip } from "../../common/text.js";
import type { Context } from "../../reports/context.js";
import { type RejectFilters, type RejectRow, rejectSummary, rejects } from "../../reports/rejects.js";
import { type CommonOptions, print, printJson, printRows, remark } from "../print.js";
import { contextFor, localTime } from "../reading.js";

type Options = CommonOptions & RejectFilters & { summary?: boolean };

const ROWS_IN_TABLE = "50";

export async function run(options: Options): Promise<void> {
  const context = await contextFor(options);
  if (options.json) return printJson(options.summary ? rejectSummary(context, options) : rejects(context, options));
  const limit = options.limit ?? ROWS_IN_TABLE;
  const newest = options.summary ? undefined : rejects(context, { ...options, limit });
  if ((await printSummary(context, options)) === 0) remark("No rejects match.");
  else if (newest) await printNewest(context, newest, limit);
}

function printSummary(context: Context, filters: RejectFilters): Promise<number> {
  return printRows(rejectSummary(context, filters), false, {
    COUNT: (total) => total.count,
    CODE: (total) => total.code,
    FEED: (total) => total.feed,
    LAST: (total) => localTime(context, total.last_received_at),
    "LAST CAUSE": (total) => total.last_message,
  });
}

async function printNewest(context: Context, rows: Iterable<RejectRow>, limit: string): Promise<void> {
  await print("", `The newest, up to ${limit}:`);
  await printRows(rows, false, {
    RECEIVED: (reject) => localTime(context, reject.received_at),
    CODE: (reject) => reject.code,
    TOPIC: (reject) => clip(reject.topic, 80),
    CAUSE: (reject) => reject.message,
    PAYLOAD: (reject) => clip(reject.payload.length > 80 ? (reject.excerpt ?? reject.payload) : reject.payload, 120),
  });
}
