import { count } from "../common/text.js";
import { contains, type Seconds } from "../common/time.js";
import type { Curve } from "../reports/curve.js";
import type { Clock } from "./clock.js";
import { longDay } from "./dates.js";
import { type Child, h } from "./dom.js";
import { originOf, versionsAt } from "./origins.js";
import { Region } from "./region.js";
import { sentence } from "./text.js";
import { meterUrl } from "./urls.js";
import { card, note, numeric, table } from "./widgets.js";

/** The longest day's quarter hours. A resent year has 35,000 corrections, and each costs a look into the journal. */
const MAX_AT_ONCE = 100;
const MAX_VERSIONS = 1000;
const COLUMNS = [{ name: "Time" }, numeric("kWh"), { name: "Status" }, { name: "Received" }, { name: "Origin" }];

/** A few corrections are listed at once. Many are listed by day, and fetched when a day is opened. */
export function corrections(curve: Curve, clock: Clock, signal: AbortSignal): Child {
  const { corrected, days } = curve;
  if (corrected.length === 0) return false;
  const historyOf = (times: Seconds[]): HTMLElement => {
    const region = new Region({ nested: true });
    void region.load(signal, () => history(curve, times, clock, signal));
    return region.element;
  };
  if (corrected.length <= MAX_AT_ONCE || days.length === 1) return card("Corrections", historyOf(corrected));
  const byDay = days.map((day) => {
    const times = corrected.filter((time) => contains(day, time));
    if (times.length === 0) return false;
    const details = h("details", {}, h("summary", {}, `${longDay(day.date)}: ${count(times.length, "correction")}`));
    details.addEventListener("toggle", () => details.append(historyOf(times)), { once: true });
    return details;
  });
  return card("Corrections", h("div", { class: "scroller" }, byDay));
}

async function history(curve: Curve, times: Seconds[], clock: Clock, signal: AbortSignal): Promise<Child> {
  const asked = times.slice(0, MAX_AT_ONCE);
  const versions = await versionsAt(curve, asked, true, signal);
  const rows = versions.slice(0, MAX_VERSIONS).map((version, index) => {
    const { timestamp, status, received_at: received, replayed_at: replayed } = version;
    const isFirst = versions[index - 1]?.timestamp !== timestamp;
    const isCurrent = versions[index + 1]?.timestamp !== timestamp;
    const value = version.value ?? "withdrawn";
    return [
      isFirst && curve.days.length > 1
        ? h("a", { href: meterUrl(curve, "day", clock.day(timestamp)) }, clock.moment(timestamp))
        : h("span", { class: !isFirst && "hidden" }, clock.moment(timestamp)),
      isCurrent ? h("strong", {}, value) : [h("s", {}, value), h("span", { class: "hidden" }, " (replaced)")],
      status ?? "–",
      [clock.moment(received), replayed && note(`replayed ${clock.moment(replayed)}`)],
      originOf(version),
    ];
  });
  const isCut = asked.length < times.length || rows.length < versions.length;
  return [
    table("Versions of the corrected values", COLUMNS, rows),
    isCut && note(sentence("These are only the first; messwertd history lists all.")),
  ];
}
