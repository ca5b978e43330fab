import { count } from "../../common/text.js";
import { HOUR } from "../../common/time.js";
import type { Problem } from "../../store/meta.js";

// What can cost values later, although they arrive now.

const WINDOW_REMEDY =
  "a burst can overflow its queue, so raise max_inflight_messages in Mosquitto and VerneMQ, mqtt.prefetch in RabbitMQ, or max_inflight in EMQX";

export const UNSTATED_LIMITS = `under MQTT 3.1.1 the broker does not say how long it keeps our session, so see that it never expires; it also chooses how many messages it sends at a time, and if that is few, ${WINDOW_REMEDY}`;

export function cappedSession(seconds: number): Problem {
  const span = seconds > 0 && seconds % HOUR === 0 ? count(seconds / HOUR, "hour") : count(seconds, "second");
  return {
    code: "session_capped",
    message: `the broker keeps our session for only ${span}, so a longer stop loses all that it has queued; lift its limit on session expiry (in RabbitMQ: mqtt.max_session_expiry_interval_seconds = infinity)`,
  };
}

export function smallWindow(messages: number): Problem {
  return { code: "small_window", message: `the broker sends only ${messages} messages at a time; ${WINDOW_REMEDY}` };
}

export const OUT_OF_ORDER: Problem = {
  code: "out_of_order",
  message:
    "the broker resends old messages behind newer ones, so after two breaks in a row an old value can undo its correction; in NATS set max_ack_pending: 1 in the mqtt block, and elsewhere use MQTT 5",
};
