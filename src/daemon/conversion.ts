import type { Log } from "../common/log.js";
import type { Progress } from "../writer/writer-thread.js";
import type { Systemd } from "./systemd.js";

const EVERY_MS = 2000;

/** Shows how far the conversion of an older store has come, and keeps systemd from giving up on the start. */
export function conversionReporter(log: Log, systemd: Systemd): (progress: Progress) => void {
  let reportedAt = Number.NEGATIVE_INFINITY;
  return ({ unit, done, total }) => {
    if (done < total && performance.now() - reportedAt < EVERY_MS) return;
    reportedAt = performance.now();
    log.info("converting the store", { unit, done, total });
    systemd.setStatus(`converting the store: ${unit} ${done} of ${total}`);
    void systemd.extendTimeout();
  };
}
