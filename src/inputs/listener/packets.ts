import { randomUUID } from "node:crypto";
import type { IPublishPacket, Packet } from "mqtt-packet";
import { require } from "../../common/package.js";
import { lengthOf, type Slice, textOf } from "../../common/slice.js";

const REQUEST = "v1/devices/me/rpc/request/";
const REFUSED = {
  version: { returnCode: 1 },
  login: { returnCode: 5, reasonCode: 0x87 },
  unavailable: { returnCode: 3, reasonCode: 0x88 },
};

export const mqttPacket: typeof import("mqtt-packet") = require("mqtt-packet");
// Its table of all 65,536 packet ids would cost 10 MB, for packets that we send once per connection.
(mqttPacket.writeToStream as unknown as { cacheNumbers: boolean }).cacheNumbers = false;

export function refusal(reason: keyof typeof REFUSED): Packet {
  return { cmd: "connack", sessionPresent: false, ...REFUSED[reason] };
}

export function welcome(clientId: string): Packet {
  const properties = { sessionExpiryInterval: 0, ...(clientId === "" && { assignedClientIdentifier: randomUUID() }) };
  return { cmd: "connack", sessionPresent: false, returnCode: 0, reasonCode: 0, properties };
}

/** For the packets that change nothing here. ThingsBoard's clients wait for a SUBACK, though nothing is ever forwarded. */
export function answerTo(packet: Packet): Packet | undefined {
  const { messageId } = packet;
  if (packet.cmd === "subscribe")
    return { cmd: "suback", messageId, granted: packet.subscriptions.map(({ qos }) => Math.min(qos, 1)) };
  if (packet.cmd === "unsubscribe") return { cmd: "unsuback", messageId, granted: packet.unsubscriptions.map(() => 0) };
  return packet.cmd === "pingreq" ? { cmd: "pingresp" } : undefined;
}

/** ThingsBoard's gateway sends no telemetry until it has some answer to `getSessionLimits`; an error will do. */
export function answerToRpc(topicBytes: Slice, payload: Slice): IPublishPacket | undefined {
  if (lengthOf(topicBytes) <= REQUEST.length || lengthOf(topicBytes) > 100) return undefined;
  const topic = textOf(topicBytes);
  if (!topic.startsWith(REQUEST) || !textOf(payload).includes("getSessionLimits")) return undefined;
  return {
    cmd: "publish",
    topic: topic.replace("/request/", "/response/"),
    payload: JSON.stringify({ error: "this server sets no session limits" }),
    qos: 0,
    dup: false,
    retain: false,
  };
}
