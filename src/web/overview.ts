import { count, thousands } from "../common/text.js";
import type { Completeness } from "../reports/completeness.js";
import { getJson } from "./api.js";
import { addDays, type Day, dayRange, longDay } from "./dates.js";
import { announce, type Child, h } from "./dom.js";
import { searchField } from "./filters.js";
import { heatMap } from "./heat-map.js";
import { Region } from "./region.js";
import { navigate, type View } from "./router.js";
import { statusReport } from "./status.js";
import { foreign } from "./text.js";
import { here, withQuery } from "./urls.js";
import { barCard, linkButton, note, notice, pager } from "./widgets.js";

const STATUS_EVERY_MS = 15_000;
const HEAT_MAP_EVERY_MS = 60_000;

export function overview(lifetime: AbortSignal): View {
  const status = new Region({ everyMs: STATUS_EVERY_MS, inPlace: true });
  void status.load(lifetime, async () => statusReport(await getJson("status", {}, lifetime)));
  const results = new Region({ everyMs: HEAT_MAP_EVERY_MS });
  const field = searchField("Search meters", "MaLo, meter, OBIS code, topic or device", lifetime);
  let days = daysThatFit();
  addEventListener("resize", () => days !== daysThatFit() && navigate(here({}), { replace: true }), {
    signal: lifetime,
  });
  return {
    title: "Overview",
    content: [
      h("h1", { class: "hidden" }, "Overview"),
      status.element,
      barCard("Completeness", "Completeness", field.input, results.element),
    ],
    show(query, signal) {
      field.show();
      days = daysThatFit();
      const [search, yesterday] = [query.get("search") ?? "", query.has("yesterday")];
      const filters = { search, page: query.get("page"), to: query.get("to"), days, yesterday };
      return results.load(signal, async () =>
        result(await getJson("completeness", filters, signal), search, yesterday),
      );
    },
  };
}

/** Fewer days on a small screen keep each cell large enough for a finger. */
function daysThatFit(): number {
  return innerWidth < 640 ? 7 : innerWidth < 1040 ? 14 : 28;
}

function result(report: Completeness, search: string, isYesterday: boolean): Child {
  const { dates, today, total, stale, unmapped, page, pages } = report;
  const [first, last] = [dates[0] as Day, dates.at(-1) as Day];
  const summary = `${isYesterday ? longDay(first) : dayRange(first, last)}: ${findings(report)}`;
  announce(summary);
  const matches = `${count(unmapped, "unmapped source matches", "unmapped sources match")} this search`;
  const elsewhere = unmapped > 0 && h("p", {}, h("a", { href: withQuery("/unmapped", { search }) }, matches));
  if (total === 0) return stale > 0 ? [note(summary), elsewhere] : nothingFound(search, elsewhere);
  const endingOn = (day: Day): string => here({ to: day < today && addDays(day, 1), page: null });
  const span = (label: string, yesterday: boolean): HTMLElement =>
    linkButton(label, here({ yesterday, to: null, page: null }), {
      id: `span-${yesterday}`,
      "aria-current": yesterday === isYesterday,
    });
  const steps = h(
    "nav",
    { class: "buttons", "aria-label": "Days" },
    h("div", { class: "segments" }, span("By day", false), span("Yesterday", true)),
    !isYesterday && [
      linkButton("‹ Earlier", endingOn(addDays(first, -1)), { id: "earlier" }),
      linkButton("Later ›", last < today && endingOn(addDays(last, dates.length)), { id: "later" }),
    ],
  );
  return [
    h("p", { class: "summary" }, summary),
    elsewhere,
    h("div", { class: "bar" }, steps, pager(page, pages)),
    heatMap(report),
  ];
}

function findings(report: Completeness): string {
  const { total, incomplete, missing, behind, awaiting, without_values: empty, stale } = report;
  const all = count(total, "series");
  const isWhole = incomplete + awaiting + empty + stale === 0;
  return [
    incomplete > 0
      ? `${thousands(incomplete)} of ${all} with gaps, ${count(missing, "value")} missing`
      : `${all}, ${isWhole ? "nothing missing" : "no gaps so far"}`,
    behind > 0 && `${count(behind, "lags behind its", "lag behind their")} feed`,
    empty > 0 && `${count(empty, "has", "have")} no value at all`,
    awaiting > 0 && `${count(awaiting, "still awaits", "still await")} values`,
    stale > 0 && `${count(stale, "stale MaLo is", "stale MaLos are")} left out`,
  ]
    .filter(Boolean)
    .join("; ");
}

function nothingFound(search: string, elsewhere: Child): HTMLElement {
  if (search === "") {
    const advice = "Add a mapping to the config for each meter. What has arrived without one is kept.";
    return notice("neutral", "No meter is mapped yet", h("p", {}, advice), linkButton("Unmapped sources", "/unmapped"));
  }
  return notice(
    "neutral",
    "No meter matches",
    h("p", {}, "No MaLo, meter, OBIS code, topic, device or key in the config contains “", foreign(search), "”."),
    elsewhere,
    linkButton("Clear the search", here({ search: null, page: null })),
  );
}
