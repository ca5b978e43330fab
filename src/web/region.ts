import { Trouble } from "./api.js";
import { type Child, fill, h } from "./dom.js";
import { sentence } from "./text.js";
import { notice } from "./widgets.js";

/** A part of the page that is fetched. What it showed stays, dimmed, until the new content or an error is there. */
export class Region {
  readonly element = h("div", { class: "region", tabindex: -1 }, h("p", { class: "loading" }, "Loading…"));

  async load(signal: AbortSignal, render: () => Promise<Child>): Promise<void> {
    this.element.ariaBusy = "true";
    const content = await render().catch((error) => troubleNotice(error, () => void this.load(signal, render)));
    if (signal.aborted) return;
    const focused = this.element.contains(document.activeElement) ? (document.activeElement as HTMLElement) : undefined;
    fill(this.element, content);
    this.element.ariaBusy = "false";
    if (!focused) return;
    // A control that comes back under the same id keeps the focus, so that Enter can be pressed again.
    const successor = document.getElementById(focused.id);
    (successor?.matches("[href], button") ? successor : this.element).focus({ preventScroll: true });
  }
}

export function troubleNotice(error: unknown, retry: () => void): HTMLElement {
  const { title, message, mayPass } =
    error instanceof Trouble ? error : new Trouble("The page has a fault", String(error), true);
  const wayOut = mayPass
    ? h("button", { class: "button", type: "button" }, "Try again")
    : h("a", { class: "button", href: "/" }, "Go to the overview");
  if (mayPass) wayOut.addEventListener("click", retry);
  return notice("error", title, h("p", {}, sentence(message)), wayOut);
}
