import { thousands } from "../common/text.js";
import type { Curve } from "../reports/curve.js";
import { type Clock, QUARTER_HOUR } from "./clock.js";
import { longDay } from "./dates.js";
import { type Child, h } from "./dom.js";
import { sentence } from "./text.js";
import { meterUrl } from "./urls.js";
import { type Column, card, note, table } from "./widgets.js";

const MAX_ROWS = 300;

const numeric = (name: string): Column => ({ name, numeric: true });

export function daysCard(curve: Curve): HTMLElement {
  const isRegister = curve.kind === "zaehlerstand";
  const title = isRegister ? "Last reading of each day" : "Daily sums";
  const counts = isRegister ? ["Readings"] : ["Values", "Missing"];
  const rows = curve.days.map(({ date, value, stored, missing }) => [
    h("a", { href: meterUrl(curve, "day", date) }, longDay(date)),
    value ?? "–",
    thousands(stored),
    ...(isRegister ? [] : [missing > 0 ? h("strong", { class: "lacking" }, String(missing)) : "–"]),
  ]);
  return card(title, table(title, [{ name: "Day" }, ...["kWh", ...counts].map(numeric)], rows));
}

export function valuesCard({ kind, times, values, corrected }: Curve, clock: Clock): HTMLElement {
  const [title, when] = kind === "messwert" ? ["Values", "Quarter hour from"] : ["Readings", "Time"];
  const isCorrected = new Set(corrected);
  const rows = times
    .slice(0, MAX_ROWS)
    .map((time, index) => [
      [clock.zonedTime(time), isCorrected.has(time) && [" ", h("span", { class: "tag" }, "corrected")]],
      values[index],
    ]);
  return card(
    title,
    table(title, [{ name: when }, numeric("kWh")], rows),
    times.length > MAX_ROWS && note(`These are the first ${MAX_ROWS}. The downloads hold them all.`),
  );
}

export function gapsCard({ gaps }: Curve, clock: Clock): Child {
  if (gaps.length === 0) return false;
  const rows = gaps
    .slice(0, MAX_ROWS)
    .map(({ from, to }) => [clock.moment(from), thousands((to - from) / QUARTER_HOUR), clock.moment(to)]);
  return card(
    "Gaps",
    table("Gaps", [{ name: "From" }, numeric("Missing"), { name: "Until" }], rows),
    gaps.length > MAX_ROWS &&
      note(sentence(`These are the first ${MAX_ROWS} of ${thousands(gaps.length)}; messwertd gaps lists all.`)),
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
