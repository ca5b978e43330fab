import { count, listSome, thousands } from "../common/text.js";
import { QUARTER_HOUR } from "../common/time.js";
import type { Curve } from "../reports/curve.js";
import { chart } from "./chart.js";
import { Clock } from "./clock.js";
import { corrections } from "./corrections.js";
import { type Day, type Period, periodAround, periodName } from "./dates.js";
import { type Child, h } from "./dom.js";
import { downloads } from "./download.js";
import { coarseCard, daysCard, gapsCard, heldCard, valuesCard } from "./meter-tables.js";
import { byStatus, sentence } from "./text.js";
import { meterUrl, withQuery } from "./urls.js";
import { barCard, lacking, linkButton, note, notice, tile } from "./widgets.js";

export function meterReport(curve: Curve, period: Period, date: Day, signal: AbortSignal): Child {
  if (curve.stale) return staleNotice();
  const clock = new Clock(curve.timezone);
  const name = periodName(period, date);
  const findings = [heldCard(curve, clock), gapsCard(curve, clock), corrections(curve, clock, signal)];
  if (curve.times.length === 0 && curve.coarse.length > 0)
    return [tiles(curve, clock), findings, coarseCard(curve, clock), period !== "day" && daysCard(curve)];
  if (curve.times.length === 0) return [curve.held.length === 0 && emptyNotice(curve, period, name, clock), findings];
  const { malo, obis, kind } = curve;
  const curveCard = barCard(
    "Curve",
    name,
    downloads("export", { malo, obis, kind, ...periodAround(period, date) }),
    chart(curve, clock, signal),
    curve.thinned && note("There are too many readings to draw each. The downloads hold them all."),
  );
  const figures = period === "day" ? valuesCard(curve, clock, signal) : daysCard(curve);
  const details = findings.some(Boolean) ? h("div", { class: "split" }, h("div", {}, findings), figures) : figures;
  return [resetNotice(curve, clock), tiles(curve, clock), curveCard, details, coarseCard(curve, clock)];
}

/** Energy is shown as the server wrote it: a float would lose digits. */
function tiles(
  { kind, total, kwh_by_status, days, corrected, from, to, last_time: last }: Curve,
  clock: Clock,
): HTMLElement {
  const sum = (field: "stored" | "missing" | "awaited"): number => days.reduce((all, day) => all + day[field], 0);
  const energy = (value: string | null | undefined): Child => [value, h("small", {}, " kWh")];
  const lastRead = days.findLast(({ value }) => value !== null);
  const length = (to - from) / QUARTER_HOUR;
  const absent = length - sum("stored");
  const verdict =
    absent === 0
      ? "complete, exact sum"
      : lacking(`${count(absent, "quarter hour has", "quarter hours have")} no value`);
  const byKind =
    kind === "messwert"
      ? [
          tile("Energy", energy(total), [verdict, note(byStatus(kwh_by_status))]),
          tile("Values", thousands(sum("stored")), `of ${thousands(length)} quarter hours`),
          tile(
            "Missing",
            thousands(sum("missing")),
            sum("awaited") > 0 ? `and ${thousands(sum("awaited"))} still awaited` : "due, but absent or held",
          ),
        ]
      : [
          tile("Last reading", energy(lastRead?.value), `on ${lastRead?.date}`),
          tile("Readings", thousands(sum("stored")), "in this period"),
          tile("Newest of all", last !== null && clock.day(last), last !== null && clock.zonedTime(last)),
        ];
  return h("dl", { class: "tiles" }, byKind, tile("Corrected", thousands(corrected.length), "with earlier versions"));
}

function resetNotice({ resets }: Curve, clock: Clock): Child {
  const when = listSome(
    resets.map((time) => clock.moment(time)),
    5,
  );
  const advice = `Its new course starts at ${when}. Do not subtract readings across that time.`;
  return resets.length > 0 && notice("warning", "The register was reset, or its meter replaced", h("p", {}, advice));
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
  if (last === null) return absenceNotice(curve);
  return notice(
    "neutral",
    `No values for ${name}`,
    h("p", {}, `The last value of this series is from ${clock.moment(last)}.`),
    linkButton("Go to the last value", meterUrl(curve, period, clock.day(last))),
  );
}

function absenceNotice({ malo, absence }: Curve): HTMLElement {
  if (absence === "withdrawn") {
    const advice =
      "They are still in the journal, and messwertd history lists them. If a config edit withdrew them by mistake, put the mapping back and reload.";
    return notice("warning", "The values of this series were withdrawn", h("p", {}, sentence(advice)));
  }
  if (absence === "refused")
    return notice(
      "warning",
      "What this meter has sent was refused",
      linkButton("See why", withQuery("/rejects", { meter: malo })),
    );
  const advice =
    "If the meter is sending, its topic, its device or the time of its values may differ from the mapping.";
  return notice(
    "neutral",
    "This series has no values yet",
    h("p", {}, advice),
    linkButton("Unmapped sources", "/unmapped"),
  );
}
