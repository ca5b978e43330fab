import { connect, isIP, type OnReadOpts, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { connect as connectTls } from "node:tls";
import { bareHost } from "../../common/address.js";
import type { BrokerSettings } from "../../config/types.js";

/** A WebSocket frame is buffered whole, and refusing one would only make the broker send it again. */
const LARGEST_MQTT_PACKET = 2 ** 28 + 5;

const READ_BYTES = 256 * 1024;

/**
 * Returns a function that opens a byte stream to the broker. A chunk of it is valid only during its event.
 * Certificates are always verified.
 */
export async function transportFor({ url, query, tls }: BrokerSettings): Promise<() => Duplex> {
  const { protocol, hostname, port } = new URL(url);
  const host = bareHost(hostname);
  const verified = { ...tls, rejectUnauthorized: true };
  if (protocol === "mqtt:")
    return () => withOneBuffer((onread) => connect({ host, port: Number(port || 1883), onread }));
  if (protocol === "mqtts:") {
    const options = { ...verified, host, port: Number(port || 8883), servername: isIP(host) ? undefined : host };
    return () => withOneBuffer((onread) => connectTls(Object.assign({ onread }, options)));
  }
  const { WebSocket, createWebSocketStream } = await import("ws");
  return () =>
    createWebSocketStream(
      new WebSocket(url + query, "mqtt", { ...verified, perMessageDeflate: false, maxPayload: LARGEST_MQTT_PACKET }),
    );
}

/** Node would allocate for every read, and collects those buffers only once they add up to 32 MB. */
function withOneBuffer(open: (onread: OnReadOpts) => Socket): Socket {
  const buffer = Buffer.allocUnsafe(READ_BYTES);
  const callback = (length: number): boolean => {
    socket.emit("data", buffer.subarray(0, length));
    return true;
  };
  const socket = open({ buffer, callback });
  return socket.setNoDelay(true);
}
