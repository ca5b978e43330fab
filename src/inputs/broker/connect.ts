import { randomBytes } from "node:crypto";
import type { BrokerSettings } from "../../config/types.js";
import { hungUp, isRefusal, refusesVersion } from "./explain.js";
import { Link, type LinkOptions } from "./link.js";

/** For a connection under an id of its own, which takes no messages and does not touch the daemon's session. */
export function asVisitor({ clientId = "messwertd" }: BrokerSettings, signal?: AbortSignal): LinkOptions {
  return {
    clientId: `${clientId}-check${randomBytes(3).toString("hex")}`,
    persistent: false,
    limits: { maxPayloadBytes: 0 },
    receiverFor: () => ({ publish: (): void => {}, endOfRead: (): void => {} }),
    signal,
  };
}

/** MQTT 5 first, and 3.1.1 only if the broker refuses that version or hangs up on it. */
export async function connect(settings: BrokerSettings, options: LinkOptions): Promise<Link> {
  if (settings.mqttVersion === "3.1.1") return Link.open(settings, 4, options);
  // Twice, because a broker that was just starting hangs up too, and must not cost us MQTT 5.
  for (let answersOlder = false; ; answersOlder = true) {
    try {
      return await Link.open(settings, 5, options);
    } catch (error) {
      const hangsUpOn5 = answersOlder && hungUp(error);
      if (settings.mqttVersion === "auto" && (hangsUpOn5 || refusesVersion(error)))
        return Link.open(settings, 4, options);
      if (hangsUpOn5) throw Object.assign(new Error("the broker hangs up on MQTT 5"), { code: "HANGS_UP_ON_5" });
      if (!hungUp(error) || !(await answersOlderVersion(settings, options.signal))) throw error;
    }
  }
}

function answersOlderVersion(settings: BrokerSettings, signal: AbortSignal | undefined): Promise<boolean> {
  return Link.open(settings, 4, asVisitor(settings, signal)).then(
    (link) => link.disconnect().then(() => true),
    isRefusal,
  );
}
