import { Trouble } from "./api.js";
import { type Child, fill, h, patch } from "./dom.js";
import { age, sentence } from "./text.js";
import { notice } from "./widgets.js";

interface Upkeep {
  /** Fetch anew this often, while the tab is visible. */
  everyMs?: number;
  /** Change only what differs. The content must have no listeners. */
  inPlace?: boolean;
  /** It belongs to another region, whose age is shown. */
  nested?: boolean;
}

/** So long, the old content stays, dimmed, so that a quick answer does not flicker. */
const OLD_CONTENT_STAYS_MS = 800;

/** A part of the page that is fetched, with the age of its figures. Old ones never stand in for an answer. */
export class Region {
  private readonly content = h("div", { class: "stack" }, loading());
  private readonly age = h("span", {});
  private readonly again = h("button", { class: "plain", type: "button" }, "Refresh");
  private readonly byline = h("p", { class: "note age", hidden: true }, this.age, " · ", this.again);
  readonly element = h("div", { class: "region", tabindex: -1 }, this.byline, this.content);

  constructor(private readonly upkeep: Upkeep = {}) {
    this.again.tabIndex = upkeep.everyMs ? -1 : 0;
  }

  /** Shows what `render` gives, and keeps it up until `signal` ends. */
  load(signal: AbortSignal, render: () => Promise<Child>): Promise<void> {
    const { everyMs = Number.POSITIVE_INFINITY, nested } = this.upkeep;
    let [answeredAt, isAsking] = [0, false];
    const ask = async (isRefresh = false): Promise<void> => {
      if (isAsking) return;
      isAsking = true;
      await this.replace(signal, render, isRefresh, () => void ask());
      [answeredAt, isAsking] = [Date.now(), false];
      if (!signal.aborted) tick();
    };
    const tick = (): void => {
      const elapsed = Date.now() - answeredAt;
      if (answeredAt > 0) fill(this.age, `Updated ${age(elapsed)}`);
      // Figures from before the tab was hidden or the machine slept are too old to wait beside.
      if (elapsed >= everyMs && !document.hidden) void ask(elapsed < 2 * everyMs);
    };
    if (!nested) {
      const timer = setInterval(tick, 1000);
      signal.addEventListener("abort", () => clearInterval(timer));
      document.addEventListener("visibilitychange", tick, { signal });
      this.again.addEventListener("click", () => void ask(), { signal });
    }
    return ask();
  }

  private async replace(
    signal: AbortSignal,
    render: () => Promise<Child>,
    isRefresh: boolean,
    retry: () => void,
  ): Promise<void> {
    const { element, content, byline, upkeep } = this;
    const focusedWithin = (): Element | null =>
      content.contains(document.activeElement) ? document.activeElement : null;
    let focused: Element | null = null;
    const clear = (): void => {
      if (signal.aborted) return;
      focused = focusedWithin();
      // Else the page would jump.
      element.style.minHeight = `${element.offsetHeight}px`;
      fill(content, loading());
      byline.hidden = true;
    };
    const clearing = isRefresh ? undefined : setTimeout(clear, OLD_CONTENT_STAYS_MS);
    element.ariaBusy = String(!isRefresh);
    const answer = await render().then(
      (shown) => ({ shown, isGood: true }),
      (error) => ({ shown: troubleNotice(error, retry), isGood: false }),
    );
    clearTimeout(clearing);
    if (signal.aborted) return;
    if (document.activeElement !== document.body) focused = focusedWithin();
    (upkeep.inPlace && answer.isGood ? patch : fill)(content, answer.shown);
    byline.hidden = !answer.isGood || upkeep.nested === true;
    element.ariaBusy = "false";
    element.style.minHeight = "";
    if (!focused || focused.isConnected) return;
    // A control that comes back under the same id keeps the focus, so that Enter can be pressed again.
    const successor = document.getElementById(focused.id);
    (successor?.matches("[href], button") ? successor : element).focus({ preventScroll: true });
  }
}

function loading(): HTMLElement {
  return h("p", { class: "loading" }, "Loading…");
}

function troubleNotice(error: unknown, retry: () => void): HTMLElement {
  const { title, message, mayPass } =
    error instanceof Trouble ? error : new Trouble("The page has a fault", String(error), true);
  const wayOut = mayPass
    ? h("button", { class: "button", type: "button", id: "retry" }, "Try again")
    : h(
        "a",
        { class: "button", href: location.search ? location.pathname : "/" },
        location.search ? "Start afresh" : "Go to the overview",
      );
  if (mayPass) wayOut.addEventListener("click", retry);
  return notice("error", title, h("p", {}, sentence(message)), wayOut);
}
