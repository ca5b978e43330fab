import { count, thousands } from "../common/text.js";
import type { RejectRow, RejectSummaryRow, RejectsPage } from "../reports/rejects.js";
import { getJson } from "./api.js";
import { Clock } from "./clock.js";
import { addDays, DATE_FIELD, isDay } from "./dates.js";
import { type Child, h } from "./dom.js";
import { Field } from "./filters.js";
import { Region } from "./region.js";
import type { View } from "./router.js";
import { foreign, payload, sentence } from "./text.js";
import { here, meterUrl } from "./urls.js";
import {
  barCard,
  card,
  dotted,
  entryList,
  labelled,
  linkButton,
  note,
  notice,
  numeric,
  pageHeading,
  pager,
  table,
  tag,
} from "./widgets.js";

/** A longer payload is folded away behind the part that was refused. */
const SHORT_PAYLOAD = 200;

export function rejectsView(lifetime: AbortSignal): View {
  const region = new Region();
  const lead = "What arrived for a mapped source but could not be stored. The messages stay in the journal.";
  const fields = {
    "MaLo or meter": new Field("meter", { type: "search" }, lifetime, { whileTyping: false }),
    "Received from": new Field("from", DATE_FIELD, lifetime),
    "Up to and including": new Field("until", DATE_FIELD, lifetime),
  };
  const filters = h(
    "div",
    { class: "fields" },
    Object.entries(fields).map(([label, { input }]) => labelled(label, input)),
  );
  return {
    title: "Rejects",
    content: [pageHeading("Rejects", lead), filters, region.element],
    show(query, signal) {
      for (const field of Object.values(fields)) field.show();
      const [code, feed, meter, from, until, page] = ["code", "feed", "meter", "from", "until", "page"].map(
        (name) => query.get(name) || undefined,
      );
      const whose = /^\d{11}$/.test(meter ?? "") ? { malo: meter } : { meter };
      const asked = { code, feed, ...whose, from, to: until && isDay(until) ? addDays(until, 1) : until, page };
      return region.load(signal, async () => {
        const report = await getJson<RejectsPage>("rejects-page", asked, signal);
        if (report.summary.length > 0) return [summary(report, code, feed), entries(report, code, feed)];
        return meter || from || until
          ? notice("neutral", "No reject matches", linkButton("Clear the filters", "/rejects"))
          : notice("good", "Nothing was refused", h("p", {}, "A value that cannot be stored would show here."));
      });
    },
  };
}

function summary(report: RejectsPage, chosenCode: string | undefined, chosenFeed: string | undefined): HTMLElement {
  const clock = new Clock(report.timezone);
  const columns = [{ name: "Cause" }, numeric("Count"), { name: "Feed" }, { name: "Last received" }];
  const row = ({ code, count, feed, last_received_at: last }: RejectSummaryRow, index: number): Child[] => {
    const isChosen = code === chosenCode && (chosenFeed ?? feed) === feed;
    return [
      h("a", { id: `cause-${index}`, href: here({ code, feed, page: null }), "aria-current": isChosen }, code),
      thousands(count),
      feed ? h("a", { id: `feed-${index}`, href: here({ code: null, feed, page: null }) }, foreign(feed)) : "–",
      clock.moment(last),
    ];
  };
  return card("By cause", table("Rejects by cause", columns, report.summary.map(row)));
}

function entries(
  { rows, total, page, pages, timezone }: RejectsPage,
  code: string | undefined,
  feed: string | undefined,
): Child {
  const clock = new Clock(timezone);
  const title = [
    count(total, "reject"),
    code && [" with the cause ", foreign(code)],
    feed && [" of the feed ", foreign(feed)],
  ];
  const all = (code || feed) && linkButton("Show all causes and feeds", here({ code: null, feed: null, page: null }));
  return barCard("Entries", title, [all, pager(page, pages)], entryList(rows.map((row) => entry(row, clock))));
}

function entry(row: RejectRow, clock: Clock): HTMLElement {
  const { malo, feed, topic, excerpt } = row;
  const meter = malo && h("a", { href: meterUrl({ malo }) }, malo);
  return h(
    "li",
    {},
    h("p", {}, tag(row.code), " ", sentence(clock.localised(row.message))),
    note(dotted(clock.moment(row.received_at), meter, feed && foreign(feed), topic && foreign(topic))),
    excerpt !== null && row.payload.length > SHORT_PAYLOAD
      ? [
          payload(excerpt),
          h("details", {}, h("summary", { class: "note" }, "The start of the message"), payload(row.payload)),
        ]
      : payload(row.payload),
  );
}
