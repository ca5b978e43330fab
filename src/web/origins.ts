import { formatInstant, type Seconds } from "../common/time.js";
import type { Curve } from "../reports/curve.js";
import type { Version } from "../reports/history.js";
import { getLines } from "./api.js";
import type { Child } from "./dom.js";
import { foreign } from "./text.js";
import { dotted } from "./widgets.js";

const BY_HAND: Record<string, string> = { set: "set by hand", withdraw: "withdrawn by hand" };
const COMPUTED = { sum: "sum of parts", derived: "derived from the register" };

/** The versions from the first of some ordered times to the last. */
export function versionsAt(
  { malo, obis, kind }: Curve,
  times: Seconds[],
  changed: boolean,
  signal: AbortSignal,
): Promise<Version[]> {
  const span = { from: formatInstant(times[0] as Seconds), to: formatInstant((times.at(-1) as Seconds) + 1) };
  return getLines("history", { malo, obis, kind, ...span, changed }, signal);
}

/** Where a version of a value came from, and why, if a person entered it. */
export function originOf({ feed, input, import: id, reason, computed }: Version): Child {
  const way = id === null ? (BY_HAND[input] ?? feed ?? input) : `import ${id}`;
  return dotted(foreign(way), computed && COMPUTED[computed], reason && foreign(reason));
}
