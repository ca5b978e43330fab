import { type Attributes, type Child, h } from "./dom.js";
import { Region } from "./region.js";
import { navigate, type View } from "./router.js";
import { here } from "./urls.js";
import { pageHeading } from "./widgets.js";

const TYPING_PAUSE_MS = 300;

/** A field that stands for a parameter of the address. What is typed in one go is one step for the back button. */
export class Field {
  readonly input: HTMLInputElement;
  private shown = "";

  constructor(
    private readonly parameter: string,
    attributes: Attributes,
    lifetime: AbortSignal,
    { whileTyping = true } = {},
  ) {
    const input = h("input", { autocomplete: "off", spellcheck: "false", ...attributes });
    this.input = input;
    let pause: number | undefined;
    let lastUrl: string | undefined;
    const apply = (): void => {
      clearTimeout(pause);
      const url = here({ [parameter]: input.value.trim(), page: null });
      // A date that is still being typed is none yet.
      if (lifetime.aborted || !input.validity.valid || !this.differs()) return;
      navigate(url, { replace: here({}) === lastUrl });
      lastUrl = url;
    };
    input.addEventListener("input", () => {
      clearTimeout(pause);
      if (whileTyping || input.value === "") pause = window.setTimeout(apply, TYPING_PAUSE_MS);
    });
    input.addEventListener("keydown", ({ key }) => key === "Enter" && apply());
    input.addEventListener("blur", () => {
      apply();
      lastUrl = undefined;
    });
  }

  /** Follows the address, or shows `fallback` if that has no such parameter. */
  show(fallback = ""): void {
    this.shown = new URLSearchParams(location.search).get(this.parameter) ?? fallback;
    // Setting even the same value would interrupt the typing.
    if (this.differs()) this.input.value = this.shown;
  }

  private differs(): boolean {
    return this.input.value.trim() !== this.shown;
  }
}

export function searchField(label: string, placeholder: string, lifetime: AbortSignal): Field {
  return new Field("search", { type: "search", "aria-label": label, placeholder }, lifetime);
}

/** A view of one report, with a search field in its heading. */
export function searchView(
  title: string,
  lead: string,
  field: Field,
  render: (query: URLSearchParams, signal: AbortSignal) => Promise<Child>,
): View {
  const region = new Region();
  return {
    title,
    content: [pageHeading(title, lead, field.input), region.element],
    show(query, signal) {
      field.show();
      return region.load(signal, () => render(query, signal));
    },
  };
}
