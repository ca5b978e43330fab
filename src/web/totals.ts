import { count, thousands } from "../common/text.js";
import type { FleetTotals } from "../reports/fleet-totals.js";
import type { Total } from "../reports/totals.js";
import { getJson } from "./api.js";
import { Clock, secondsOf } from "./clock.js";
import { addDays, type Day, dayRange, periodAround, periodName } from "./dates.js";
import { announce, type Child, h } from "./dom.js";
import { downloads } from "./download.js";
import { searchField, searchView } from "./filters.js";
import type { View } from "./router.js";
import { byStatus, foreign } from "./text.js";
import { here, meterUrl } from "./urls.js";
import {
  barCard,
  card,
  dotted,
  entryList,
  lacking,
  linkButton,
  note,
  notice,
  numeric,
  pager,
  table,
  tag,
} from "./widgets.js";

export function totalsView(lifetime: AbortSignal): View {
  const field = searchField("Search totals", "MaLo, meter or OBIS code", lifetime);
  const lead = "The energy of each series in a month, and whether any of it is lacking.";
  return searchView("Totals", lead, field, async (query, signal) => {
    const asked = { month: query.get("month"), search: query.get("search"), page: query.get("page") };
    return month(await getJson("totals-page", asked, signal), asked.search);
  });
}

function month(report: FleetTotals, search: string | null): Child {
  const { from, to } = periodAround("month", `${report.month.replace(/-(\d)$/, "-0$1")}-01`);
  const name = periodName("month", from);
  announce(name);
  const step = (sign: string, day: Day, way: string): HTMLElement =>
    linkButton(sign, here({ month: day.slice(0, 7), page: null }), { id: way, "aria-label": `${way} month` });
  const steps = h(
    "nav",
    { class: "buttons", "aria-label": "Months" },
    step("‹", addDays(from, -1), "Previous"),
    h("h2", {}, name),
    step("›", to, "Next"),
  );
  if (report.total === 0 && !search) return [steps, notice("neutral", `No series is mapped for ${name}`)];
  return [
    h("div", { class: "bar" }, steps, downloads("totals", { month: report.month })),
    sums(report),
    listing(report, from, to),
  ];
}

function sums({ sums: all }: FleetTotals): Child {
  const rows = all.map(({ obis, kwh, count: series, incomplete }) => [
    obis,
    [
      kwh,
      note(
        incomplete > 0
          ? lacking(`${thousands(incomplete)} of ${thousands(series)} incomplete`)
          : `${count(series, "total")}, all complete`,
      ),
    ],
  ]);
  const title = "The fleet's exported energy";
  return (
    rows.length > 0 &&
    card(
      title,
      table(title, [{ name: "OBIS code" }, numeric("kWh")], rows),
      rows.length > 1 && note("Do not add these up: a register and its meter's Messwerte measure the same energy."),
    )
  );
}

function listing({ rows, total, page, pages, timezone }: FleetTotals, from: Day, to: Day): HTMLElement {
  if (total === 0) return notice("neutral", "No total matches", linkButton("Clear the search", here({ search: null })));
  const clock = new Clock(timezone);
  const items = rows.map((row) => {
    const [first, last] = [clock.day(row.from), clock.day(secondsOf(row.to) - 1)];
    const part = (first !== from || addDays(last, 1) !== to) && dayRange(first, last);
    return h(
      "li",
      { class: "total" },
      h(
        "div",
        {},
        h("a", { href: meterUrl(row, "month", from) }, row.malo),
        " ",
        !row.exported && tag("not exported"),
        note(dotted(row.obis, part, row.meter && foreign(row.meter))),
      ),
      h("div", {}, h("strong", {}, `${row.kwh} kWh`), note(completenessOf(row)), note(byStatus(row.kwh_by_status))),
    );
  });
  return barCard("By series", count(total, "total"), pager(page, pages), entryList(items));
}

export function completenessOf({ complete, missing, expected }: Total): Child {
  return complete
    ? `complete, ${count(expected, "quarter hour")}`
    : lacking(`lacks ${thousands(missing)} of ${thousands(expected)} quarter hours`);
}
