import { count } from "../common/text.js";
import type { UnmappedPage, UnmappedRow } from "../reports/unmapped.js";
import { getJson } from "./api.js";
import { Clock } from "./clock.js";
import { type Child, h } from "./dom.js";
import { downloads } from "./download.js";
import { searchField, searchView } from "./filters.js";
import type { View } from "./router.js";
import { foreign, payload, sentence } from "./text.js";
import { barCard, dotted, entryList, linkButton, note, notice, pager, tag } from "./widgets.js";

const REASONS: Record<UnmappedRow["reason"], { name: string; advice: string }> = {
  no_feed: { name: "No feed", advice: "No feed claims this topic. Add one, or widen a feed's topic filter." },
  wrong_topic: {
    name: "Wrong topic",
    advice: "This is not a telemetry topic of its feed's format. Check the sender's topic, and the format.",
  },
  no_mapping: { name: "No mapping", advice: "" },
  outside_validity: {
    name: "Outside validity",
    advice: "It has a mapping, but not for the time of these values. Check valid_from and valid_to.",
  },
  awaiting_replay: {
    name: "Awaiting replay",
    advice:
      "It is mapped now. A reload brings its values in; if the edit also alters rows, messwertd replay --apply does.",
  },
};

export function unmappedView(lifetime: AbortSignal): View {
  const field = searchField("Search sources", "Topic, device, key or OBIS code", lifetime);
  const lead = "Topics and devices that no mapping covers. Their messages stay in the journal, so nothing is lost.";
  return searchView("Unmapped sources", lead, field, async (query, signal) => {
    const asked = { search: query.get("search"), page: query.get("page") };
    return listing(await getJson("unmapped-page", asked, signal), asked.search);
  });
}

function listing(
  { rows, total, likely_meters: likely, page, pages, timezone }: UnmappedPage,
  search: string | null,
): Child {
  if (total === 0)
    return search
      ? notice("neutral", "No unmapped source matches", linkButton("Clear the search", "/unmapped"))
      : notice("good", "Every source is mapped", h("p", {}, "A new topic or device would show here."));
  const clock = new Clock(timezone);
  const title = `${count(total, "source")}, of which ${count(likely, "looks like a meter", "look like meters")}`;
  const csv = downloads("unmapped", { search }, { CSV: { csv: true } });
  return barCard("Sources", title, csv, steps(), pager(page, pages), entryList(rows.map((row) => entry(row, clock))));
}

function steps(): HTMLElement {
  const list = h("code", {}, "mappings_file: [meters.csv, new-meters.csv]");
  return h(
    "ol",
    { class: "steps" },
    h(
      "li",
      {},
      "Download the CSV. Fill in the MaLos and any empty OBIS code, and delete the rows that are not meters.",
    ),
    h("li", {}, "Save it under a new name. Add it to the feed's files, and keep those that are there: ", list),
    h(
      "li",
      {},
      sentence("Run messwertd reload. The daemon then brings in what these meters have sent. No replay is needed."),
    ),
  );
}

function entry(row: UnmappedPage["rows"][number], clock: Clock): HTMLElement {
  const { name, advice } = REASONS[row.reason];
  const source = dotted(...[row.topic, row.device, row.key].map((part) => part && foreign(part)));
  const seen = [`first ${clock.moment(row.first_seen)}`, `last ${clock.moment(row.last_seen)}`];
  return h(
    "li",
    {},
    h("p", {}, tag(name), " ", row.likely_meter && [tag("Likely a meter", "good"), " "], h("strong", {}, source)),
    advice && h("p", {}, sentence(advice)),
    note(dotted(row.feed && foreign(row.feed), count(row.count, "reading"), ...seen)),
    payload(row.sample),
  );
}
