import { addDays, DATE_FIELD, type Day, PERIODS, type Period, periodAround } from "./dates.js";
import { h, setAttributes } from "./dom.js";
import { Field } from "./filters.js";
import { capitalised } from "./text.js";
import { here } from "./urls.js";

/** Its controls are changed in place and at once, so that they keep the focus and can be pressed in quick succession. */
export class PeriodPicker {
  private readonly lengths = PERIODS.map((period) => h("a", { class: "button" }, capitalised(period)));
  private readonly previous = h("a", { class: "button" }, "‹");
  private readonly next = h("a", { class: "button" }, "›");
  private readonly date: Field;
  readonly element: HTMLElement;

  constructor(lifetime: AbortSignal) {
    this.date = new Field("date", { ...DATE_FIELD, required: true, "aria-label": "Date" }, lifetime);
    this.element = h(
      "nav",
      { class: "bar", "aria-label": "Period", hidden: true },
      h("div", { class: "segments" }, this.lengths),
      h("div", { class: "buttons" }, this.previous, this.date.input, this.next),
    );
  }

  show(period: Period, date: Day): void {
    const { from, to } = periodAround(period, date);
    const before = periodAround(period, addDays(from, -1)).from;
    this.element.hidden = false;
    this.date.show(date);
    setAttributes(this.previous, { href: here({ period, date: before }), "aria-label": `Previous ${period}` });
    setAttributes(this.next, { href: here({ period, date: to }), "aria-label": `Next ${period}` });
    for (const [index, link] of this.lengths.entries())
      setAttributes(link, { href: here({ period: PERIODS[index], date }), "aria-current": PERIODS[index] === period });
  }
}
