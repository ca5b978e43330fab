import type { Route } from "../http/routes.js";
import { apiUrl, get, type Trouble } from "./api.js";
import { type Child, fill, h } from "./dom.js";
import { capitalised, sentence } from "./text.js";
import type { Query } from "./urls.js";
import { linkButton, note, notice } from "./widgets.js";

/** Long enough for the browser to have taken the file. */
const KEEP_MS = 60_000;
const FORMATS = {
  "JSON lines": { format: "jsonl" },
  CSV: { format: "csv" },
  "CSV for German Excel": { format: "excel" },
};

/** A link for each form. The page fetches a file itself, as a browser would keep quiet about a refusal and about notes. */
export function downloads(route: Route, query: Query, forms: Record<string, Query> = FORMATS): Child {
  const outcome = h("div", { class: "outcome", role: "status" });
  const links = Object.entries(forms).map(([label, form]) => {
    const url = apiUrl(route, { ...query, ...form });
    const link = linkButton(label, url, { download: "" });
    link.addEventListener("click", (event) => {
      event.preventDefault();
      fill(outcome, note("Fetching…"));
      void save(url).then((said) => fill(outcome, said));
    });
    return link;
  });
  const label = "Download";
  return [
    h("div", { class: "buttons", role: "group", "aria-label": label }, h("span", { class: "note" }, label), links),
    outcome,
  ];
}

/** Returns what the reader should know. */
async function save(url: string): Promise<Child> {
  try {
    const { headers, body } = await get(url);
    const [, name] = /filename="(.*)"/.exec(headers.get("Content-Disposition") ?? "") ?? [];
    const href = URL.createObjectURL(body);
    h("a", { href, download: name ?? "" }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
    const notes = headers.get("Messwertd-Note");
    return notes && notice("warning", "About this download", h("p", {}, sentence(capitalised(notes))));
  } catch (error) {
    return notice("error", "The download failed", h("p", {}, sentence(capitalised((error as Trouble).message))));
  }
}
