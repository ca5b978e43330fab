import { connect, isIP } from "node:net";
import type { Duplex } from "node:stream";
import { connect as connectTls } from "node:tls";
import { bareHost } from "../../common/address.js";
import type { BrokerSettings } from "../../config/types.js";

/** A WebSocket frame is buffered whole, and refusing one would only make the broker send it again. */
const LARGEST_MQTT_PACKET = 2 ** 28 + 5;

/** Returns a function that opens a byte stream to the broker. Certificates are always verified. */
export async function transportFor({ url, tls }: BrokerSettings): Promise<() => Duplex> {
  const { protocol, hostname, port } = new URL(url);
  const host = bareHost(hostname);
  const verified = { ...tls, rejectUnauthorized: true };
  if (protocol === "mqtt:") return () => connect({ host, port: Number(port || 1883), noDelay: true });
  if (protocol === "mqtts:") {
    return () =>
      connectTls({
        ...verified,
        host,
        port: Number(port || 8883),
        servername: isIP(host) ? undefined : host,
      }).setNoDelay(true);
  }
  const { WebSocket, createWebSocketStream } = await import("ws");
  return () =>
    createWebSocketStream(
      new WebSocket(url, "mqtt", { ...verified, perMessageDeflate: false, maxPayload: LARGEST_MQTT_PACKET }),
    );
}
