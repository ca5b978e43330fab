import { randomBytes } from "node:crypto";
import { Failure } from "../../common/errors.js";
import type { BrokerSettings } from "../../config/types.js";
import { TopicPattern } from "../../formats/topic-pattern.js";
import { explain } from "./explain.js";
import { Link } from "./link.js";

/** Tries the login and every subscription under an id of its own, so that the daemon's session is not touched. */
export async function probeBroker(settings: BrokerSettings): Promise<{ mqttVersion: string; filters: string[] }> {
  const filters = settings.topics.map(({ pattern }) => new TopicPattern(pattern).filter);
  const refusals: string[] = [];
  let link: Link | undefined;
  try {
    link = await Link.open(settings, {
      clientId: `${settings.clientId ?? "messwertd"}-check${randomBytes(3).toString("hex")}`,
      persistent: false,
      limits: { maxPayloadBytes: 0 },
      receiverFor: () => ({ publish: (): void => {}, endOfRead: (): void => {} }),
    });
    for (const filter of filters) {
      const refusal = await link.subscribe(filter);
      if (refusal) refusals.push(refusal);
    }
  } catch (error) {
    throw new Failure(`cannot connect to ${settings.url}: ${explain(error)}`);
  } finally {
    await link?.disconnect();
  }
  if (refusals.length > 0) throw new Failure(refusals.join("\n"));
  return { mqttVersion: link.mqttVersion, filters };
}
