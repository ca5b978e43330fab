import { count, thousands } from "../common/text.js";
import type { Completeness, CompletenessRow } from "../reports/completeness.js";
import { type Day, dayOfMonth, longDay, shortMonth, weekdayOf } from "./dates.js";
import { type Child, fill, h } from "./dom.js";
import { steerByArrowKeys } from "./grid-keys.js";
import { foreign } from "./text.js";
import { meterUrl } from "./urls.js";
import { lacking, legend, note } from "./widgets.js";

const STATES = {
  complete: "Complete",
  partial: "Partly missing",
  missing: "Wholly missing",
  behind: "Behind its feed",
  pending: "Rest awaited or not due",
  awaited: "Awaited",
  idle: "Not expected",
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
  const grid = h("table", {
    class: report.dates.length === 1 ? "heat-map one-day" : "heat-map",
    role: "grid",
    "aria-label": "Completeness by meter and day",
  });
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
  // By its id, a link keeps the focus through a refresh.
  const id = `${row.malo}-${row.kind}-${row.obis}`.replace(" ", "");
  const cells = dates.map((day, index) => {
    const [state, words] = judge(row, index, lengths[index] as number);
    const label = `${row.malo}, ${longDay(day)}: ${words}`;
    return h(
      "td",
      {},
      h("a", { class: `cell ${state}`, id: `${id}-${day}`, href: meterUrl(row, "day", day), "aria-label": label }),
    );
  });
  const source = h("span", { class: "note source" }, foreign(row.source));
  return h(
    "tr",
    {},
    h(
      "th",
      { scope: "row", class: "series" },
      h("a", { id, href: meterUrl(row) }, row.malo),
      " ",
      h("span", { class: "note" }, row.obis),
      source,
    ),
    cells,
    h("td", { class: "total" }, lack(row)),
  );
}

function lack({ missing_total: missing, behind, has_values: hasValues }: CompletenessRow): Child {
  const remark = hasValues ? behind > 0 && `${thousands(behind)} behind` : "no value";
  return [missing > 0 ? lacking(thousands(missing)) : !remark && "–", remark && note(remark)];
}

function judge(row: CompletenessRow, index: number, quarterHours: number): [State, string] {
  const [stored = 0, missing = 0, awaited = 0, behind = 0] = [
    row.stored,
    row.missing,
    row.awaited,
    row.behind_by_day,
  ].map((byDay) => byDay[index]);
  const rest = awaited > 0 ? `, ${awaited} still awaited` : "";
  if (missing > 0 && stored === 0) return ["missing", `wholly missing, ${count(missing, "value")} due${rest}`];
  if (missing > 0) return ["partial", `partly missing, ${stored} stored and ${missing} missing${rest}`];
  if (row.kind === "zaehlerstand") return [stored > 0 ? "readings" : "idle", count(stored, "register reading")];
  if (stored === quarterHours) return ["complete", `complete, ${stored} values`];
  const counts = `${stored} of ${quarterHours} values${rest}`;
  if (behind > 0) return ["behind", `${counts}, ${behind} of which its feed's other meters have`];
  if (stored > 0) return ["pending", counts];
  return awaited > 0 ? ["awaited", counts] : ["idle", "not expected"];
}
