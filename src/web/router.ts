import { type Child, fill, setAttributes } from "./dom.js";

/** A view lives as long as its path stays the same. */
export interface View {
  title: string;
  content: Child;
  /** Called at first and whenever the query changes. `signal` ends with the next change. */
  show(query: URLSearchParams, signal: AbortSignal): Promise<void>;
}

/** `lifetime` ends when another view takes over. */
type ViewAt = (path: string, lifetime: AbortSignal) => View;

export function navigate(url: string, { replace = false } = {}): void {
  if (replace || url === location.pathname + location.search) history.replaceState(null, "", url);
  else history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Follows links without loading the page anew, which keeps the focus in place and the chart library loaded. */
export function startRouter(main: HTMLElement, viewAt: ViewAt): void {
  let mounted: { path: string; view: View; lifetime: AbortController } | undefined;
  let showing: AbortController | undefined;
  const render = (): void => {
    showing?.abort();
    showing = new AbortController();
    const path = location.pathname;
    if (mounted?.path !== path) {
      const previous = mounted;
      previous?.lifetime.abort();
      const lifetime = new AbortController();
      mounted = { path, view: viewAt(path, lifetime.signal), lifetime };
      mount(main, mounted.view, path);
      if (previous) {
        main.focus({ preventScroll: true });
        scrollTo(0, 0);
      }
    }
    void mounted.view.show(new URLSearchParams(location.search), showing.signal);
  };
  addEventListener("popstate", render);
  document.addEventListener("click", followLink);
  render();
}

function mount(main: HTMLElement, view: View, path: string): void {
  document.title = `${view.title} · messwertd`;
  fill(main, view.content);
  for (const link of document.querySelectorAll<HTMLAnchorElement>(".masthead nav a"))
    setAttributes(link, { "aria-current": link.pathname === path && "page" });
}

function followLink(event: MouseEvent): void {
  const link = (event.target as Element).closest("a:not([download])");
  const href = link?.getAttribute("href");
  if (!href || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (href.startsWith("#")) document.querySelector<HTMLElement>(href)?.focus();
  else navigate(href);
  // A control stays where it is, to be pressed again. Any other link leads to something new, which starts at the top.
  if (!link?.id && !link?.closest("nav")) scrollTo(0, 0);
}
