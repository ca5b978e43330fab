import { count, printable, thousands } from "../common/text.js";
import type { Completeness, CompletenessRow } from "../reports/completeness.js";
import { type Day, dayOfMonth, longDay, shortMonth, weekdayOf } from "./dates.js";
import { type Child, fill, h } from "./dom.js";
import { steerByArrowKeys } from "./grid-keys.js";
import { foreign } from "./text.js";
import { meterUrl } from "./urls.js";
import { legend } from "./widgets.js";

const STATES = {
  complete: "Complete",
  partial: "Partly missing",
  missing: "Wholly missing",
  pending: "Rest not due",
  idle: "Not due or not expected",
  readings: "Register readings",
};
type State = keyof typeof STATES;

const HINT = "Choose a day to open its curve. The arrow keys move between days and meters.";

export function heatMap(report: Completeness): Child {
  const head = h(
    "tr",
    {},
    h("th", { scope: "col", class: "series" }, "Meter"),
    report.dates.map(dayHeading),
    h("th", { scope: "col", class: "total" }, "Missing"),
  );
  const body = h(
    "tbody",
    {},
    report.rows.map((row) => seriesRow(row, report)),
  );
  const grid = h("table", { class: "heat-map", role: "grid", "aria-label": "Completeness by meter and day" });
  grid.append(h("thead", {}, head), body);
  steerByArrowKeys(body);
  // A tooltip would not show for the keyboard. Screen readers have the same words as the cell's label.
  const readout = h("p", { class: "readout note", "aria-hidden": true }, HINT);
  for (const type of ["focusin", "pointerover"]) {
    body.addEventListener(type, ({ target }) => fill(readout, (target as Element).ariaLabel ?? HINT));
  }
  return [legend(Object.entries(STATES)), grid, readout];
}

function dayHeading(day: Day, index: number): HTMLElement {
  const isWeekend = ["Sat", "Sun"].includes(weekdayOf(day));
  const startsMonth = index === 0 || dayOfMonth(day) === 1;
  return h(
    "th",
    { scope: "col", class: isWeekend && "weekend", "aria-label": longDay(day) },
    h("span", { class: "month" }, startsMonth && shortMonth(day)),
    String(dayOfMonth(day)),
  );
}

function seriesRow(row: CompletenessRow, { dates, quarter_hours: lengths }: Completeness): HTMLElement {
  const cells = dates.map((day, index) => {
    const [state, words] = judge(row, index, lengths[index] as number);
    const label = `${row.malo}, ${longDay(day)}: ${words}`;
    return h("td", {}, h("a", { class: `cell ${state}`, href: meterUrl(row, "day", day), "aria-label": label }));
  });
  const source = h("span", { class: "source", title: printable(row.source) }, foreign(row.source));
  const origin = h("span", { class: "note" }, row.obis, " ", source);
  return h(
    "tr",
    {},
    h("th", { scope: "row", class: "series" }, h("a", { href: meterUrl(row) }, row.malo), origin),
    cells,
    h("td", { class: "total" }, row.missing_total > 0 ? thousands(row.missing_total) : "–"),
  );
}

function judge(row: CompletenessRow, index: number, quarterHours: number): [State, string] {
  const [stored, missing] = [row.stored[index] as number, row.missing[index] as number];
  if (row.kind === "zaehlerstand") return [stored > 0 ? "readings" : "idle", count(stored, "register reading")];
  if (missing > 0 && stored === 0) return ["missing", `wholly missing, ${count(missing, "value")} due`];
  if (missing > 0) return ["partial", `partly missing, ${stored} stored and ${missing} missing`];
  if (stored === quarterHours) return ["complete", `complete, ${stored} values`];
  if (stored > 0) return ["pending", `${stored} of ${quarterHours} values, the rest not due`];
  return ["idle", "not due yet or not expected"];
}
