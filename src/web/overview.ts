import { count, thousands } from "../common/text.js";
import type { Completeness } from "../reports/completeness.js";
import { getJson } from "./api.js";
import { addDays, type Day, dayRange } from "./dates.js";
import { announce, type Child, h } from "./dom.js";
import { heatMap } from "./heat-map.js";
import { Region } from "./region.js";
import { navigate, type View } from "./router.js";
import { statusPanel } from "./status-panel.js";
import { foreign } from "./text.js";
import { here } from "./urls.js";
import { linkButton, note, notice, pager } from "./widgets.js";

const TYPING_PAUSE_MS = 300;

export function overview(lifetime: AbortSignal): View {
  const results = new Region();
  const input = h("input", {
    type: "search",
    placeholder: "MaLo, OBIS code, topic or device",
    "aria-label": "Search meters",
    autocomplete: "off",
    spellcheck: "false",
  });
  const heading = h("div", { class: "bar" }, h("h2", {}, "Completeness"), searchForm(input, lifetime));
  return {
    title: "Overview",
    content: [
      h("h1", { class: "hidden" }, "Overview"),
      statusPanel(lifetime),
      h("section", { class: "card", "aria-label": "Completeness" }, heading, results.element),
    ],
    show(query, signal) {
      const search = query.get("search") ?? "";
      if (input.value.trim() !== search) input.value = search;
      const filters = { search, page: query.get("page"), to: query.get("to"), days: daysThatFit() };
      return results.load(signal, async () => result(await getJson("completeness", filters, signal), search));
    },
  };
}

/** Fewer days on a small screen keep each cell large enough for a finger. */
function daysThatFit(): number {
  return innerWidth < 640 ? 7 : innerWidth < 1040 ? 14 : 28;
}

function searchForm(input: HTMLInputElement, lifetime: AbortSignal): HTMLElement {
  const form = h("form", { role: "search" }, input);
  let pause: number | undefined;
  const search = (): void => {
    clearTimeout(pause);
    // Refining a search is no new step for the back button.
    const replace = new URLSearchParams(location.search).has("search");
    if (!lifetime.aborted) navigate(here({ search: input.value.trim(), page: null }), { replace });
  };
  input.addEventListener("input", () => {
    clearTimeout(pause);
    pause = window.setTimeout(search, TYPING_PAUSE_MS);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    search();
  });
  return form;
}

function result(report: Completeness, search: string): Child {
  const { dates, today, total, incomplete, stale, page, pages } = report;
  const [first, last] = [dates[0] as Day, dates.at(-1) as Day];
  const all = count(total, "series", "series");
  const missing = incomplete === 0 ? `${all}, nothing missing` : `${thousands(incomplete)} of ${all} with gaps`;
  const finding = stale === 0 ? missing : `${missing}; ${count(stale, "stale MaLo is", "stale MaLos are")} left out`;
  const summary = `${dayRange(first, last)}: ${finding}`;
  announce(summary);
  if (total === 0) return stale > 0 ? note(summary) : nothingFound(search);
  const endingOn = (day: Day): string => here({ to: day < today && addDays(day, 1), page: null });
  const steps = h(
    "nav",
    { class: "buttons", "aria-label": "Days" },
    linkButton("‹ Earlier", endingOn(addDays(first, -1)), { id: "earlier" }),
    linkButton("Later ›", last < today && endingOn(addDays(last, dates.length)), { id: "later" }),
  );
  return [
    h("div", { class: "bar" }, note(summary, incomplete > 0 && ", worst first"), pager(page, pages), steps),
    heatMap(report),
  ];
}

function nothingFound(search: string): HTMLElement {
  if (search === "") {
    const advice = "Add a mapping to the config for each meter. What has arrived without one is kept.";
    return notice("neutral", "No meter is mapped yet", h("p", {}, advice), linkButton("Unmapped sources", "/unmapped"));
  }
  return notice(
    "neutral",
    "No meter matches",
    h("p", {}, "No MaLo, OBIS code, topic, device or key in the config contains “", foreign(search), "”."),
    linkButton("Clear the search", here({ search: null, page: null })),
  );
}
