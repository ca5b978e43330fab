import type { StatusReport } from "../reports/status.js";
import { getJson } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { troubleNotice } from "./region.js";
import { statusReport } from "./status.js";

const REFRESH_MS = 15_000;

/** The daemon's status, kept fresh while the tab is visible. */
export function statusPanel(lifetime: AbortSignal): HTMLElement {
  const panel = h("div", { class: "region" }, h("p", { class: "loading" }, "Loading…"));
  let isAsking = false;
  const refresh = async (): Promise<void> => {
    if (isAsking) return;
    isAsking = true;
    try {
      patch(panel, statusReport(await getJson<StatusReport>("status", {}, lifetime)));
    } catch (error) {
      // The old figures go, or they would still say that all is well.
      const trouble = troubleNotice(error, () => void refresh());
      if (!trouble.isEqualNode(panel.firstChild)) fill(panel, trouble);
    }
    isAsking = false;
  };
  const refreshIfVisible = (): void => {
    if (!document.hidden) void refresh();
  };
  const timer = setInterval(refreshIfVisible, REFRESH_MS);
  lifetime.addEventListener("abort", () => clearInterval(timer));
  document.addEventListener("visibilitychange", refreshIfVisible, { signal: lifetime });
  void refresh();
  return panel;
}
