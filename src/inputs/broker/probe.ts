import { Failure } from "../../common/errors.js";
import type { BrokerSettings } from "../../config/types.js";
import { TopicPattern } from "../../formats/topic-pattern.js";
import { asVisitor, connect } from "./connect.js";
import { explain } from "./explain.js";
import { Link } from "./link.js";
import { cappedSession, UNSTATED_LIMITS } from "./risks.js";

/** Tries the login, a lasting session and every subscription, without touching the daemon's session. */
export async function probeBroker(
  settings: BrokerSettings,
): Promise<{ mqttVersion: string; filters: string[]; warnings: string[] }> {
  const filters = settings.topics.map(({ pattern }) => new TopicPattern(pattern).filter);
  const visitor = asVisitor(settings);
  const refusals: string[] = [];
  const warnings: string[] = [];
  let link: Link | undefined;
  try {
    // A broker names its cap only when asked for more. This session has no subscription, and the next login ends it.
    link = await connect(settings, { ...visitor, persistent: true });
    if (link.sessionCapSeconds !== undefined) warnings.push(cappedSession(link.sessionCapSeconds).message);
    if (link.protocolVersion === 4) warnings.push(UNSTATED_LIMITS);
    await link.disconnect();
    link = await Link.open(settings, link.protocolVersion, visitor);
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
  return { mqttVersion: link.mqttVersion, filters, warnings };
}
