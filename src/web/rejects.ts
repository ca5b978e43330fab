import { thousands } from "../common/text.js";
import type { RejectRow, RejectSummaryRow } from "../reports/rejects.js";
import type { StatusReport } from "../reports/status.js";
import { getJson, getLines } from "./api.js";
import { Clock } from "./clock.js";
import { type Child, h } from "./dom.js";
import { Region } from "./region.js";
import type { View } from "./router.js";
import { foreign, payload, sentence } from "./text.js";
import { here } from "./urls.js";
import { card, dotted, linkButton, note, notice, pageHeading, table } from "./widgets.js";

const NEWEST = 50;

export function rejectsView(): View {
  const region = new Region();
  const lead = "What arrived for a mapped source but could not be stored. The messages stay in the journal.";
  return {
    title: "Rejects",
    content: [pageHeading("Rejects", lead), region.element],
    show: (query, signal) =>
      region.load(signal, async () => {
        const code = query.get("code");
        const [totals, rows, { timezone }] = await Promise.all([
          getLines<RejectSummaryRow>("rejects", { summary: true }, signal),
          getLines<RejectRow>("rejects", { code, limit: NEWEST }, signal),
          getJson<StatusReport>("status", {}, signal),
        ]);
        if (totals.length === 0)
          return notice("good", "Nothing was refused", h("p", {}, "A value that cannot be stored would show here."));
        const clock = new Clock(timezone);
        return [summary(totals, code, clock), newest(rows.reverse(), code, clock)];
      }),
  };
}

function summary(totals: RejectSummaryRow[], chosen: string | null, clock: Clock): HTMLElement {
  const columns = [{ name: "Cause" }, { name: "Count", numeric: true }, { name: "Feed" }, { name: "Last received" }];
  const rows = totals.map(({ code, count, feed, last_received_at: last }, index) => [
    h("a", { id: `cause-${index}`, href: here({ code }), "aria-current": code === chosen }, code),
    thousands(count),
    feed ? foreign(feed) : "–",
    clock.moment(last),
  ]);
  return card("By cause", table("Rejects by cause", columns, rows));
}

function newest(rows: RejectRow[], code: string | null, clock: Clock): Child {
  const items = rows.map((row) =>
    h(
      "li",
      {},
      h("p", {}, h("span", { class: "tag" }, row.code), " ", sentence(row.message)),
      note(dotted(clock.moment(row.received_at), row.feed && foreign(row.feed), row.topic && foreign(row.topic))),
      payload(row.payload),
    ),
  );
  const title = h("h2", {}, "Newest", code && [" with the cause ", foreign(code)]);
  return h(
    "section",
    { class: "card", "aria-label": "Newest" },
    h("div", { class: "bar" }, title, code && linkButton("Show all causes", here({ code: null }))),
    rows.length === 0 ? note("Nothing was refused for this cause.") : h("ul", { class: "entries" }, items),
    rows.length === NEWEST && note(sentence(`These are the newest ${NEWEST}; messwertd rejects lists all.`)),
  );
}
