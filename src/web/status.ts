import { count, thousands } from "../common/text.js";
import type { StatusReport } from "../reports/status.js";
import { Clock } from "./clock.js";
import type { Day } from "./dates.js";
import { type Child, h } from "./dom.js";
import { age, capitalised, foreign, sentence } from "./text.js";
import { meterUrl, type SeriesAddress } from "./urls.js";
import { card, dotted, note, notice, tile } from "./widgets.js";

const SERIES_LISTED = 5;
const PROBLEM_PAGES = new Map([
  ["rejects", { href: "/rejects", label: "See the rejects" }],
  ["unmapped", { href: "/unmapped", label: "See the sources" }],
]);

export function statusReport(status: StatusReport): Child {
  const clock = new Clock(status.timezone);
  return [verdict(status, clock), tiles(status, clock), h("div", { class: "columns" }, watchLists(status, clock))];
}

function verdict({ ready, problems, dismissible }: StatusReport, clock: Clock): HTMLElement {
  if (ready && problems.length === 0)
    return notice(
      "good",
      "All is well",
      h("p", {}, "The daemon is storing what arrives, and no series is silent or has a new gap."),
    );
  const items = problems.map(({ code, message }) => {
    const page = PROBLEM_PAGES.get(code);
    const closing = page && [" ", h("a", { href: page.href }, page.label)];
    return h("li", {}, sentence(`${capitalised(clock.localised(message))}.`), closing);
  });
  const command = h("code", {}, `messwertd status --dismiss ${dismissible.join(" ")}`);
  const dismissal = dismissible.length > 0 && note("Dismiss those that you have dealt with: ", command);
  const title = ready ? `${count(problems.length, "thing needs", "things need")} attention` : "The daemon is not ready";
  return notice(ready ? "warning" : "error", title, h("ul", {}, items), dismissal);
}

function tiles(status: StatusReport, clock: Clock): HTMLElement {
  const { totals, last_message_at: last, store } = status;
  const rate = status.messages_per_second.toLocaleString("en-US", { maximumFractionDigits: 1 });
  const megabytes = ((store.bytes + store.wal_bytes) / 1e6).toFixed(1);
  return h(
    "dl",
    { class: "tiles six" },
    connection(status),
    tile("Intake", [rate, h("small", {}, " messages/s")], `${count(totals.messages, "message")} in all`),
    tile(
      "Last message",
      last ? capitalised(age(Date.now() - Date.parse(last))) : "None yet",
      last && clock.moment(last),
    ),
    tile("Values", thousands(totals.values), dotted(count(totals.series, "series"), `${megabytes} MB`)),
    tile("Rejects", thousands(totals.rejects), h("a", { href: "/rejects" }, "Causes")),
    tile("Unmapped sources", thousands(totals.unmapped), h("a", { href: "/unmapped" }, "Sources")),
  );
}

function connection({ connected, broker, mqtt_version: version, ready }: StatusReport): HTMLElement {
  if (connected === null) return tile("Connection", ready ? "Listening" : "Not ready", "No broker is configured");
  const detail = dotted(broker && foreign(broker), version && `MQTT\u00a0${version}`);
  return tile("Connection", connected ? "Connected" : "Disconnected", detail);
}

function watchLists({ silent, gaps, stale, held, resets }: StatusReport, clock: Clock): Child {
  return [
    watchList("Silent series", silent, ({ last_value: last }) =>
      last ? `last value ${clock.moment(last)}` : "no value yet",
    ),
    watchList(
      "Recent gaps",
      gaps,
      ({ missing }) => `${count(missing, "value")} missing`,
      ({ last_gap }) => clock.day(last_gap),
    ),
    watchList(
      "Stale MaLos",
      stale.map((malo) => ({ malo })),
      () => "its mapping has changed",
    ),
    watchList(
      "Held values",
      held,
      (series) => `${count(series.count, "value")}, ${series.cause}`,
      ({ example }) => clock.day(example),
    ),
    watchList(
      "Register resets",
      resets,
      ({ timestamp }) => clock.moment(timestamp),
      ({ timestamp }) => clock.day(timestamp),
    ),
  ];
}

/** `dayOf` is where a link leads, if not to the last values. */
function watchList<Series extends SeriesAddress>(
  title: string,
  all: Series[],
  remark: (of: Series) => string,
  dayOf?: (of: Series) => Day,
): Child {
  if (all.length === 0) return false;
  const items = all.slice(0, SERIES_LISTED).map((series) => {
    const link = h("a", { href: meterUrl(series, dayOf && "week", dayOf?.(series)) }, series.malo);
    return h("li", {}, link, " ", h("span", { class: "note" }, dotted(series.obis, remark(series))));
  });
  const more = all.length - items.length;
  return card(
    title,
    h("ul", { class: "watch-list" }, items),
    more > 0 && note(`and ${thousands(more)} more; `, h("code", {}, "messwertd status --json"), " lists all"),
  );
}
