import type { Log } from "../common/log.js";
import type { Input } from "../formats/message.js";
import type { Intake } from "../intake/intake.js";

/** Of a payload over the limit, the journal keeps this much. */
export const KEPT_OF_OVERSIZED = 4096;

/** What the daemon gives each of its inputs. */
export interface InputContext {
  intake: Intake;
  log: Log;
  /** Read at each use, as a reload may change it. */
  maxPayloadBytes: number;
  counters: { received: Record<Input, number>; refusedLogins: Record<Input, number>; brokerConnects: number };
}
