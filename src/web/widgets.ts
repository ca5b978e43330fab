import { type Attributes, type Child, h } from "./dom.js";
import { here } from "./urls.js";

type Tone = "good" | "warning" | "error" | "neutral";

interface Column {
  name: string;
  numeric?: boolean;
}

export function numeric(name: string): Column {
  return { name, numeric: true };
}

export function lacking(text: string): HTMLElement {
  return h("strong", { class: "lacking" }, text);
}

export function pageHeading(title: string, lead: Child, action?: Child): HTMLElement {
  return h(
    "div",
    { class: "page-heading" },
    h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, lead)),
    action,
  );
}

export function card(title: string, ...content: Child[]): HTMLElement {
  return h("section", { class: "card", "aria-label": title }, h("h2", {}, title), content);
}

/** A card whose heading shares its line with controls. */
export function barCard(label: string, heading: Child, controls: Child, ...content: Child[]): HTMLElement {
  const bar = h("div", { class: "bar" }, h("h2", {}, heading), controls);
  return h("section", { class: "card", "aria-label": label }, bar, content);
}

export function entryList(items: HTMLElement[]): HTMLElement {
  return h("ul", { class: "entries" }, items);
}

export function notice(tone: Tone, title: string, ...content: Child[]): HTMLElement {
  return h(
    "div",
    { class: `notice ${tone}`, role: tone === "error" && "alert" },
    h("span", { class: "sign", "aria-hidden": true }),
    h("div", {}, h("h2", {}, title), content),
  );
}

export function note(...content: Child[]): HTMLElement {
  return h("p", { class: "note" }, content);
}

export function tag(text: string, tone: "good" | "warning" = "warning"): HTMLElement {
  return h("span", { class: `tag ${tone}` }, text);
}

export function labelled(label: string, input: HTMLElement): HTMLElement {
  return h("label", {}, h("span", { class: "note" }, label), input);
}

export function tile(label: string, value: Child, detail: Child): HTMLElement {
  return h("div", {}, h("dt", {}, label), h("dd", { class: "figure" }, value), h("dd", { class: "note" }, detail));
}

/** Without `href` it is shown as disabled. */
export function linkButton(label: Child, href: string | false, attributes: Attributes = {}): HTMLAnchorElement {
  return h("a", { class: "button", href, role: !href && "link", "aria-disabled": !href, ...attributes }, label);
}

export function pager(page: number, pages: number): Child {
  const urlOf = (other: number): string => here({ page: other > 1 && other });
  return (
    pages > 1 &&
    h(
      "nav",
      { class: "buttons", "aria-label": "Pages" },
      linkButton("Previous page", page > 1 && urlOf(page - 1), { id: "previous-page" }),
      h("span", { class: "note" }, `Page ${page} of ${pages}`),
      linkButton("Next page", page < pages && urlOf(page + 1), { id: "next-page" }),
    )
  );
}

/** The first cell of a row is its heading. The table scrolls in a box of its own, which the keyboard can reach. */
export function table(label: string, columns: Column[], rows: Child[][]): HTMLElement {
  const cell = (content: Child, index: number, scope: string | false): HTMLElement =>
    h(scope ? "th" : "td", { scope, class: columns[index]?.numeric && "numeric" }, content);
  const head = columns.map(({ name }, index) => cell(name, index, "col"));
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((content, index) => cell(content, index, index === 0 && "row")),
    ),
  );
  return h(
    "div",
    { class: "scroller", tabindex: 0, role: "group", "aria-label": label },
    h("table", { class: "data", "aria-label": label }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)),
  );
}

/** Each entry is the class of a swatch, and what it means. */
export function legend(entries: [string, string][]): HTMLElement {
  const items = entries.map(([look, meaning]) =>
    h("li", {}, h("span", { class: `swatch ${look}`, "aria-hidden": true }), meaning),
  );
  return h("ul", { class: "legend", "aria-label": "Legend" }, items);
}

/** Joins what is there with dots. */
export function dotted(...parts: Child[]): Child {
  return parts.filter(Boolean).map((part, index) => [index > 0 && " · ", part]);
}
