import { thousands } from "../common/text.js";
import type { Curve } from "../reports/curve.js";
import { apiUrl } from "./api.js";
import { chart } from "./chart.js";
import { Clock, QUARTER_HOUR } from "./clock.js";
import { corrections } from "./corrections.js";
import { type Day, type Period, periodAround, periodName } from "./dates.js";
import { type Child, h } from "./dom.js";
import { coarseCard, daysCard, gapsCard, heldCard, valuesCard } from "./meter-tables.js";
import { sentence } from "./text.js";
import { meterUrl } from "./urls.js";
import { linkButton, note, notice, tile } from "./widgets.js";

const FORMATS = { jsonl: "JSON lines", csv: "CSV", excel: "CSV for German Excel" };

export function meterReport(curve: Curve, period: Period, date: Day, signal: AbortSignal): Child {
  if (curve.stale) return staleNotice();
  const clock = new Clock(curve.timezone);
  const name = periodName(period, date);
  const findings = [heldCard(curve, clock), gapsCard(curve, clock), corrections(curve, clock, signal)];
  if (curve.times.length === 0 && curve.coarse.length > 0)
    return [tiles(curve, clock), findings, coarseCard(curve, clock), period !== "day" && daysCard(curve)];
  if (curve.times.length === 0 && curve.held.length > 0) return findings;
  if (curve.times.length === 0) return [emptyNotice(curve, period, name, clock), findings];
  const curveCard = h(
    "section",
    { class: "card", "aria-label": "Curve" },
    h("div", { class: "bar" }, h("h2", {}, name), downloads(curve, period, date)),
    chart(curve, clock, signal),
    curve.thinned && note("There are too many readings to draw each. The downloads hold them all."),
  );
  const figures = period === "day" ? valuesCard(curve, clock) : daysCard(curve);
  const details = findings.some(Boolean) ? h("div", { class: "split" }, h("div", {}, findings), figures) : figures;
  return [tiles(curve, clock), curveCard, details, coarseCard(curve, clock)];
}

/** Energy is shown as the server wrote it: a float would lose digits. */
function tiles({ kind, total, days, corrected, from, to, last_time: last }: Curve, clock: Clock): HTMLElement {
  const sum = (field: "stored" | "missing"): string => thousands(days.reduce((all, day) => all + day[field], 0));
  const energy = (value: string | null | undefined): Child => [value, h("small", {}, " kWh")];
  const lastRead = days.findLast(({ value }) => value !== null);
  const byKind =
    kind === "messwert"
      ? [
          tile("Energy", energy(total), "exact sum of the values"),
          tile("Values", sum("stored"), `of ${thousands((to - from) / QUARTER_HOUR)} quarter hours`),
          tile("Missing", sum("missing"), "due, but not received or held"),
        ]
      : [
          tile("Last reading", energy(lastRead?.value), `on ${lastRead?.date}`),
          tile("Readings", sum("stored"), "in this period"),
          tile("Newest of all", last !== null && clock.day(last), last !== null && clock.zonedTime(last)),
        ];
  return h("dl", { class: "tiles" }, byKind, tile("Corrected", thousands(corrected.length), "with earlier versions"));
}

function downloads({ malo, obis, kind }: Curve, period: Period, date: Day): HTMLElement {
  const links = Object.entries(FORMATS).map(([format, label]) =>
    linkButton(label, apiUrl("export", { malo, obis, kind, ...periodAround(period, date), format }), { download: "" }),
  );
  const label = "Download";
  return h("div", { class: "buttons", role: "group", "aria-label": label }, h("span", { class: "note" }, label), links);
}

function staleNotice(): HTMLElement {
  const cause = "The config has been edited, and now gives other values than those that are stored.";
  const remedy = "See what would change with messwertd replay, then run it with --apply, or put the old config back.";
  return notice(
    "warning",
    "This MaLo is stale, so no values are shown",
    h("p", {}, cause),
    h("p", {}, sentence(remedy)),
  );
}

function emptyNotice(curve: Curve, period: Period, name: string, clock: Clock): HTMLElement {
  const last = curve.last_time;
  if (last === null) {
    const advice = "If the meter is sending, its topic or device may be spelt differently than in the mapping.";
    const link = linkButton("Unmapped sources", "/unmapped");
    return notice("neutral", "This series has no values yet", h("p", {}, advice), link);
  }
  return notice(
    "neutral",
    `No values for ${name}`,
    h("p", {}, `The last value of this series is from ${clock.moment(last)}.`),
    linkButton("Go to the last value", meterUrl(curve, period, clock.day(last))),
  );
}
