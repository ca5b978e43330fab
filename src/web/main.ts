import { meterView } from "./meter.js";
import { overview } from "./overview.js";
import { rejectsView } from "./rejects.js";
import { startRouter } from "./router.js";
import { unmappedView } from "./unmapped.js";

startRouter(document.querySelector("main") as HTMLElement, (path, lifetime) => {
  const [, name, malo = ""] = path.split("/");
  if (name === "meter") return meterView(malo);
  if (name === "rejects") return rejectsView();
  return name === "unmapped" ? unmappedView() : overview(lifetime);
});
