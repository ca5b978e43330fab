import { addDays, type Day, FIRST_DAY, isDay, LAST_DAY, PERIODS, type Period, periodAround } from "./dates.js";
import { h, setAttributes } from "./dom.js";
import { navigate } from "./router.js";
import { capitalised } from "./text.js";
import { here } from "./urls.js";

/** Its controls are changed in place and at once, so that they keep the focus and can be pressed in quick succession. */
export class PeriodPicker {
  private period: Period = "day";
  private readonly lengths = PERIODS.map((period) => h("a", { class: "button" }, capitalised(period)));
  private readonly previous = h("a", { class: "button" }, "‹");
  private readonly next = h("a", { class: "button" }, "›");
  private readonly date = h("input", { type: "date", min: FIRST_DAY, max: LAST_DAY, "aria-label": "Date" });
  readonly element = h(
    "nav",
    { class: "bar", "aria-label": "Period", hidden: true },
    h("div", { class: "segments" }, this.lengths),
    h("div", { class: "buttons" }, this.previous, this.date, this.next),
  );

  constructor() {
    this.date.addEventListener("change", () => {
      // A year that is still being typed is no day yet.
      if (isDay(this.date.value)) navigate(here({ period: this.period, date: this.date.value }));
    });
  }

  show(period: Period, date: Day): void {
    const { from, to } = periodAround(period, date);
    const before = periodAround(period, addDays(from, -1)).from;
    this.period = period;
    this.element.hidden = false;
    // Setting even the same value would interrupt the typing.
    if (this.date.value !== date) this.date.value = date;
    setAttributes(this.previous, { href: here({ period, date: before }), "aria-label": `Previous ${period}` });
    setAttributes(this.next, { href: here({ period, date: to }), "aria-label": `Next ${period}` });
    for (const [index, link] of this.lengths.entries())
      setAttributes(link, { href: here({ period: PERIODS[index], date }), "aria-current": PERIODS[index] === period });
  }
}
