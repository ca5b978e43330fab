export type Child = Node | string | false | null | undefined | Child[];
export type Attributes = Record<string, string | number | boolean | undefined>;

/** Builds an element. A string only ever becomes a text node, so foreign text cannot turn into markup. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  setAttributes(element, attributes);
  fill(element, children);
  return element;
}

/** `false` and `undefined` remove an attribute. */
export function setAttributes(element: Element, attributes: Attributes): void {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, String(value));
  }
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...flatten(children));
}

function flatten(child: Child): (Node | string)[] {
  return Array.isArray(child) ? child.flatMap(flatten) : child ? [child] : [];
}

/** Like `fill`, but changes only what differs, so that focus and selected text survive. Listeners are not copied. */
export function patch(element: Element, ...children: Child[]): void {
  const wanted = [...h("div", {}, children).childNodes];
  for (const surplus of [...element.childNodes].slice(wanted.length)) surplus.remove();
  for (const [index, node] of wanted.entries()) {
    const present = element.childNodes[index];
    if (!present) element.append(node);
    else if (present.isEqualNode(node)) continue;
    else if (present instanceof Element && present.cloneNode().isEqualNode(node.cloneNode()))
      patch(present, [...node.childNodes]);
    else present.replaceWith(node);
  }
}

/** Tells screen readers of a change that does not move the focus. */
export function announce(text: string): void {
  patch(document.getElementById("announcer") as HTMLElement, text);
}
