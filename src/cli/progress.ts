import { count } from "../common/text.js";
import { remark } from "./print.js";

const EVERY_MS = 2000;

/** Reports at the end of each phase, and every two seconds during it. */
export function progressReporter(): (phase: string, done: number, total: number, unit: string) => void {
  let reported = { at: performance.now(), end: "" };
  return (phase, done, total, unit) => {
    const end = done >= total ? phase + unit : "";
    if (end ? end === reported.end : performance.now() - reported.at < EVERY_MS) return;
    reported = { at: performance.now(), end };
    remark(`${phase} ${Math.floor((100 * done) / total)}% of ${count(total, unit)}`);
  };
}
