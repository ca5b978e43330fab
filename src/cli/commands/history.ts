import { quote } from "../../common/text.js";
import { type HistoryFilters, history } from "../../reports/history.js";
import { type CommonOptions, printRows, remark } from "../print.js";
import { contextFor, localTime } from "../reading.js";

export async function run(options: CommonOptions & HistoryFilters): Promise<void> {
  const context = await contextFor(options);
  const found = await printRows(history(context, options), options.json, {
    MALO: (version) => version.malo,
    OBIS: (version) => version.obis,
    TIMESTAMP: (version) => localTime(context, version.timestamp),
    KWH: (version) => version.value ?? "withdrawn",
    STATUS: (version) => version.status,
    NOTE: ({ held, computed, interval }) =>
      [held && `held: ${held}`, computed, interval !== "15m" && interval].filter(Boolean).join(", ") || null,
    RECEIVED: (version) => localTime(context, version.received_at),
    SOURCE: ({ input, feed, sender, topic, import: id, reason, replayed_at }) =>
      [
        topic || sender || input === "replay" ? null : input,
        id ?? (input === "pull" && feed),
        reason && quote(reason),
        sender,
        topic,
        replayed_at && `(replay of ${localTime(context, replayed_at)})`,
      ]
        .filter(Boolean)
        .join(" "),
  });
  if (found === 0 && !options.json) remark("No values match.");
}
