import type { IPublishPacket } from "mqtt-packet";

const REQUEST = "v1/devices/me/rpc/request/";

/** ThingsBoard's gateway sends no telemetry until it has some answer to `getSessionLimits`; an error will do. */
export function answerToRpc(topicBytes: Uint8Array, payload: Uint8Array): IPublishPacket | undefined {
  if (topicBytes.length <= REQUEST.length || topicBytes.length > 100) return undefined;
  const topic = Buffer.from(topicBytes).toString();
  if (!topic.startsWith(REQUEST) || !Buffer.from(payload).includes("getSessionLimits")) return undefined;
  return {
    cmd: "publish",
    topic: topic.replace("/request/", "/response/"),
    payload: JSON.stringify({ error: "this server sets no session limits" }),
    qos: 0,
    dup: false,
    retain: false,
  };
}
