import { count } from "../common/text.js";
import type { StatusReport } from "../reports/status.js";
import type { UnmappedRow } from "../reports/unmapped.js";
import { apiUrl, getJson, getLines, Trouble } from "./api.js";
import { Clock } from "./clock.js";
import { type Child, h } from "./dom.js";
import { Region } from "./region.js";
import type { View } from "./router.js";
import { foreign, payload, sentence } from "./text.js";
import { dotted, linkButton, note, notice, pageHeading, pager } from "./widgets.js";

const PAGE_SIZE = 50;
const REASONS: Record<UnmappedRow["reason"], { name: string; advice: string }> = {
  no_feed: { name: "No feed", advice: "No feed claims this topic. Add one, or widen a feed's topic filter." },
  wrong_topic: {
    name: "Wrong topic",
    advice: "This is not a telemetry topic of its feed's format. Check the sender's topic, and the format.",
  },
  no_mapping: {
    name: "No mapping",
    advice: "Give it a MaLo in the config, and reload the daemon, which then brings its values in.",
  },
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

export function unmappedView(): View {
  const region = new Region();
  const lead = "Topics and devices that no mapping covers. Their messages stay in the journal, so nothing is lost.";
  return {
    title: "Unmapped sources",
    content: [pageHeading("Unmapped sources", lead), region.element],
    show: (query, signal) =>
      region.load(signal, async () => {
        const page = readPage(query.get("page") || "1");
        const [rows, status] = await Promise.all([
          getLines<UnmappedRow>("unmapped", { limit: PAGE_SIZE, offset: (page - 1) * PAGE_SIZE }, signal),
          getJson<StatusReport>("status", {}, signal),
        ]);
        return listing(rows, page, status);
      }),
  };
}

function readPage(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw Trouble.badAddress(`page: "${text}" is not a whole number from 1 on`);
  return Number(text);
}

function listing(rows: UnmappedRow[], page: number, { totals, timezone }: StatusReport): Child {
  if (totals.unmapped === 0)
    return notice("good", "Every source is mapped", h("p", {}, "A new topic or device would show here."));
  if (rows.length === 0)
    return notice("neutral", `There is no page ${page}`, linkButton("Go to the first page", "/unmapped"));
  const clock = new Clock(timezone);
  const download = linkButton("Download as CSV", apiUrl("unmapped", { csv: true }), { download: "" });
  return h(
    "section",
    { class: "card", "aria-label": "Sources" },
    h("div", { class: "bar" }, h("h2", {}, count(totals.unmapped, "source")), download),
    note("The CSV holds the sources that lack only a MaLo. Fill those in, and name the file as mappings_file."),
    pager(page, Math.ceil(totals.unmapped / PAGE_SIZE)),
    h(
      "ul",
      { class: "entries" },
      rows.map((row) => entry(row, clock)),
    ),
  );
}

function entry(row: UnmappedRow, clock: Clock): HTMLElement {
  const { name, advice } = REASONS[row.reason];
  const source = dotted(...[row.topic, row.device, row.key].map((part) => part && foreign(part)));
  const seen = [`first ${clock.moment(row.first_seen)}`, `last ${clock.moment(row.last_seen)}`];
  return h(
    "li",
    {},
    h("p", {}, h("span", { class: "tag" }, name), " ", h("strong", {}, source)),
    h("p", {}, sentence(advice)),
    note(dotted(row.feed && foreign(row.feed), count(row.count, "reading"), ...seen)),
    payload(row.sample),
  );
}
