import { meterView } from "./meter.js";
import { overview } from "./overview.js";
import { rejectsView } from "./rejects.js";
import { startRouter } from "./router.js";
import { totalsView } from "./totals.js";
import { unmappedView } from "./unmapped.js";

startRouter(document.querySelector("main") as HTMLElement, (path, lifetime) => {
  const [, name, malo = ""] = path.split("/");
  if (name === "meter") return meterView(malo, lifetime);
  if (name === "totals") return totalsView(lifetime);
  if (name === "rejects") return rejectsView(lifetime);
  return name === "unmapped" ? unmappedView(lifetime) : overview(lifetime);
});
