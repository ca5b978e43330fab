import type { Curve } from "../reports/curve.js";
import { type Clock, secondsOf } from "./clock.js";
import { type Day, dayRange, type Period, periodAround } from "./dates.js";
import { type Child, h } from "./dom.js";
import { downloads } from "./download.js";
import { completenessOf } from "./totals.js";
import { meterUrl } from "./urls.js";
import { dotted, notice } from "./widgets.js";

/** Where another series is exported for some of the period, this one's sum is not what a bill would have. */
export function exportedNotice(curve: Curve, period: Period, date: Day, clock: Clock): Child {
  if (!curve.export) return false;
  const { malo, kind } = curve;
  const { kwh, incomplete, parts } = curve.export;
  const items = parts.map((part) => {
    const days = dayRange(clock.day(part.from), clock.day(secondsOf(part.to) - 1));
    const link = h("a", { href: meterUrl({ ...part, kind }, period, date) }, part.obis);
    return h("li", {}, dotted(link, days, `${part.kwh} kWh`, completenessOf(part)));
  });
  return notice(
    "warning",
    `This MaLo exports ${incomplete > 0 ? "an incomplete " : ""}${kwh} kWh for this period`,
    h("p", {}, `The figures below are only those of ${curve.obis}. The export is made of:`),
    h("ul", {}, items),
    downloads("export", { malo, kind, ...periodAround(period, date) }),
  );
}
