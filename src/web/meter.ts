import type { Curve } from "../reports/curve.js";
import { getJson, Trouble } from "./api.js";
import { Clock } from "./clock.js";
import { type Day, isDay, PERIODS, type Period, periodAround, periodName } from "./dates.js";
import { announce, type Child, fill, h } from "./dom.js";
import { exportedNotice } from "./exported.js";
import { meterReport } from "./meter-report.js";
import { PeriodPicker } from "./period-picker.js";
import { Region } from "./region.js";
import type { View } from "./router.js";
import { foreign, KIND_NAMES } from "./text.js";
import { here, meterUrl, type SeriesAddress } from "./urls.js";
import { dotted, linkButton, pageHeading, tag } from "./widgets.js";

export function meterView(malo: string, lifetime: AbortSignal): View {
  const title = `MaLo ${malo}`;
  const heading = h("div", {}, pageHeading(title, "\u00a0"));
  const picker = new PeriodPicker(lifetime);
  const report = new Region();
  return {
    title,
    content: [heading, picker.element, report.element],
    show: (query, signal) =>
      report.load(signal, async () => {
        const series = { malo, obis: query.get("obis") || undefined, kind: query.get("kind") || undefined };
        const { period, date = await latestDay(series, signal) } = readPeriod(query);
        // Else a date that is typed next would turn a week into a day.
        if (!query.has("period")) history.replaceState(null, "", here({ period }));
        picker.show(period, date);
        const curve = await getJson<Curve>("curve", { ...series, ...periodAround(period, date) }, signal);
        fill(heading, pageHeading(title, origin(curve), otherSeries(curve, period, date)));
        announce(periodName(period, date));
        return [
          exportedNotice(curve, period, date, new Clock(curve.timezone)),
          meterReport(curve, period, date, signal),
        ];
      }),
  };
}

function readPeriod(query: URLSearchParams): { period: Period; date: Day | undefined } {
  const date = query.get("date") || undefined;
  if (date && !isDay(date)) throw Trouble.badAddress(`date: "${date}" is not a date such as 2026-12-31`);
  const name = query.get("period") || (date ? "day" : "week");
  const period = PERIODS.find((candidate) => candidate === name);
  if (!period) throw Trouble.badAddress(`period: "${name}" is not one of ${PERIODS.join(", ")}`);
  return { period, date };
}

/** Values tend to come a day late, so today is a poor place to start. */
async function latestDay(series: SeriesAddress, signal: AbortSignal): Promise<Day> {
  const today = await getJson<Curve>("curve", { ...series, from: "today", to: "tomorrow" }, signal);
  return new Clock(today.timezone).day(today.last_time ?? today.from);
}

function origin({ kind, obis, sources, exported }: Curve): Child {
  const from = sources.length === 0 ? ["no mapping"] : [...new Set(sources)].map(foreign);
  return dotted(KIND_NAMES[kind], obis, exported ? tag("exported", "good") : tag("not exported"), ...from);
}

function otherSeries({ malo, others }: Curve, period: Period, date: Day): Child {
  const links = others.map(({ obis, kind, exported }) =>
    linkButton(
      `${KIND_NAMES[kind]} ${obis}${exported ? " (exported)" : ""}`,
      meterUrl({ malo, obis, kind }, period, date),
    ),
  );
  const label = "Other series";
  return (
    links.length > 0 && h("nav", { class: "buttons", "aria-label": label }, h("span", { class: "note" }, label), links)
  );
}
