import { thousands } from "../common/text.js";
import { QUARTER_HOUR } from "../common/time.js";
import type { Curve } from "../reports/curve.js";
import { type Clock, secondsOf } from "./clock.js";
import { longDay } from "./dates.js";
import { type Child, h } from "./dom.js";
import { originOf, versionsAt } from "./origins.js";
import { Region } from "./region.js";
import { sentence } from "./text.js";
import { meterUrl, withQuery } from "./urls.js";
import { card, dotted, lacking, note, numeric, table, tag } from "./widgets.js";

const MAX_ROWS = 300;

export function daysCard(curve: Curve): HTMLElement {
  const isRegister = curve.kind === "zaehlerstand";
  const title = isRegister ? "Last reading of each day" : "Daily sums";
  const counts = isRegister ? ["Readings"] : ["Values", "Missing"];
  const rows = curve.days.map(({ date, from, to, value, stored, missing, awaited }) => [
    h("a", { href: meterUrl(curve, "day", date) }, longDay(date)),
    [!isRegister && value !== null && stored * QUARTER_HOUR < to - from && [tag("partial"), " "], value ?? "–"],
    thousands(stored),
    ...(isRegister
      ? []
      : [[missing > 0 ? lacking(String(missing)) : awaited === 0 && "–", awaited > 0 && note(`${awaited} awaited`)]]),
  ]);
  return card(title, table(title, [{ name: "Day" }, ...["kWh", ...counts].map(numeric)], rows));
}

/** A day's values, each with the status and origin of its newest version. */
export function valuesCard(curve: Curve, clock: Clock, signal: AbortSignal): HTMLElement {
  const { kind, values, corrected } = curve;
  const [title, when] = kind === "messwert" ? ["Values", "Quarter hour from"] : ["Readings", "Time"];
  const times = curve.times.slice(0, MAX_ROWS);
  const region = new Region({ nested: true });
  void region.load(signal, async () => {
    const versions = (await versionsAt(curve, times, false, signal)).filter(
      ({ interval }) => (interval ?? "15m") === "15m",
    );
    const newest = new Map(versions.map((version) => [secondsOf(version.timestamp), version]));
    const rows = times.map((time, index) => {
      const version = newest.get(time);
      return [
        [clock.zonedTime(time), corrected.includes(time) && [" ", tag("corrected")]],
        values[index],
        version && dotted(version.status, originOf(version)),
      ];
    });
    return table(
      title,
      [{ name: when }, numeric("kWh"), { name: kind === "messwert" ? "Status and origin" : "Origin" }],
      rows,
    );
  });
  return card(
    title,
    region.element,
    curve.times.length > MAX_ROWS && note(`These are the first ${MAX_ROWS}. The downloads hold them all.`),
  );
}

export function gapsCard({ malo, gaps }: Curve, clock: Clock): Child {
  if (gaps.length === 0) return false;
  const rows = gaps
    .slice(0, MAX_ROWS)
    .map(({ from, to }) => [clock.moment(from), thousands(Math.ceil((to - from) / QUARTER_HOUR)), clock.moment(to)]);
  return card(
    "Gaps",
    table("Gaps", [{ name: "From" }, numeric("Missing"), { name: "Until" }], rows),
    gaps.length > MAX_ROWS &&
      note(sentence(`These are the first ${MAX_ROWS} of ${thousands(gaps.length)}; messwertd gaps lists all.`)),
    note(
      "The cause may be among this meter's ",
      h("a", { href: withQuery("/rejects", { meter: malo }) }, "rejects"),
      ".",
    ),
  );
}

export function heldCard({ held }: Curve, clock: Clock): Child {
  if (held.length === 0) return false;
  const rows = held.slice(0, MAX_ROWS).map(({ from, count, cause }) => [clock.moment(from), thousands(count), cause]);
  const remedies = new Map(held.map(({ message, cause }) => [message, cause]));
  return card(
    "Held values",
    table("Held values", [{ name: "From" }, numeric("Values"), { name: "Cause" }], rows),
    [...remedies].map(([message, cause]) => note(sentence(`${cause}: ${message}.`))),
  );
}

export function coarseCard({ coarse }: Curve, clock: Clock): Child {
  if (coarse.length === 0) return false;
  const title = "Values longer than a quarter hour";
  const rows = coarse.slice(0, MAX_ROWS).map(({ from, to, kwh }) => [clock.moment(from), kwh, clock.moment(to)]);
  return card(
    title,
    table(title, [{ name: "From" }, numeric("kWh"), { name: "Until" }], rows),
    note("They count in the sums, but are no canonical lines, so the downloads leave them out."),
    coarse.length > MAX_ROWS && note(`These are the first ${MAX_ROWS} of ${thousands(coarse.length)}.`),
  );
}
