import { once } from "node:events";
import { connect } from "node:net";
import mqttPacket from "mqtt-packet";
import { until } from "./basics.js";
import { onCleanup } from "./cleanup.js";

/** Either end of an MQTT connection, packet by packet, with nothing done on its own. */
export class Wire {
  packets = [];
  isClosed = false;
  onPacket = (packet) => void this.packets.push(packet);

  constructor(socket, protocolVersion) {
    this.socket = socket;
    this.protocolVersion = protocolVersion;
    const parser = mqttPacket.parser({ protocolVersion });
    parser.on("packet", (packet) => this.onPacket(packet)).on("error", () => socket.destroy());
    socket.on("data", (chunk) => parser.parse(chunk)).on("error", () => {});
    this.closed = new Promise((resolve) => socket.on("close", resolve)).then(() => {
      this.isClosed = true;
    });
    onCleanup(() => socket.destroy());
  }

  static async open(port, protocolVersion = 4) {
    const socket = connect({ port, host: "127.0.0.1", noDelay: true });
    await once(socket, "connect");
    return new Wire(socket, protocolVersion);
  }

  /** Logs in, and leaves the answer in `connack`. */
  static async login(port, { protocolVersion = 4, ...login } = {}) {
    const wire = await Wire.open(port, protocolVersion);
    wire.send({ cmd: "connect", protocolVersion, clientId: "", clean: true, keepalive: 0, ...login });
    wire.connack = await wire.next("connack");
    return wire;
  }

  encode(packet) {
    return mqttPacket.generate(packet, { protocolVersion: this.protocolVersion });
  }

  send(...packets) {
    this.socket.write(Buffer.concat(packets.map((packet) => this.encode(packet))));
  }

  publish(messageId, message) {
    this.send({ cmd: "publish", qos: 1, messageId, ...message });
  }

  received(cmd) {
    return this.packets.filter((packet) => packet.cmd === cmd);
  }

  /** Takes the oldest packet of this kind, waiting for one if need be. */
  async next(cmd) {
    await until(() => this.received(cmd).length > 0 || this.isClosed, 20_000, 1);
    const [packet] = this.received(cmd);
    if (!packet) throw new Error(`the connection closed before a ${cmd}`);
    this.packets.splice(this.packets.indexOf(packet), 1);
    return packet;
  }

  /**
   * Publishes at QoS 1 with up to `window` unacknowledged. Resolves with the number acknowledged, which is less than
   * all only if the connection ends.
   */
  publishAll(messages, window = 20_000) {
    return new Promise((resolve) => {
      let [sent, acknowledged] = [0, 0];
      const fill = () => {
        const packets = [];
        for (; sent < messages.length && sent - acknowledged < window; sent++) {
          packets.push(messages[sent].encoded ?? encodePublish(messages[sent], sent, this.protocolVersion));
        }
        if (packets.length > 0) this.socket.write(Buffer.concat(packets));
        if (acknowledged < messages.length) return;
        this.socket.off("data", fill);
        resolve(acknowledged);
      };
      this.onPacket = (packet) => {
        if (packet.cmd === "puback") acknowledged++;
      };
      this.socket.on("data", fill);
      void this.closed.then(() => resolve(acknowledged));
      fill();
    });
  }
}

/** The nth packet of a series. Written by hand, as a sender must be faster than what it tests. */
export function encodePublish({ topic, payload, retain = false, qos = 1 }, n, protocolVersion = 4) {
  const topicLength = Buffer.byteLength(topic);
  let rest = 2 + topicLength + (qos > 0 ? 2 : 0) + (protocolVersion === 5 ? 1 : 0) + Buffer.byteLength(payload);
  const packet = Buffer.allocUnsafe(5 + rest);
  let at = packet.writeUInt8(0x30 | (qos << 1) | Number(retain), 0);
  for (; rest > 127; rest >>= 7) packet[at++] = rest | 128;
  packet[at++] = rest;
  at = packet.writeUInt16BE(topicLength, at);
  at += packet.write(topic, at);
  if (qos > 0) at = packet.writeUInt16BE((n % 65_535) + 1, at);
  if (protocolVersion === 5) packet[at++] = 0;
  at += typeof payload === "string" ? packet.write(payload, at) : payload.copy(packet, at);
  return packet.subarray(0, at);
}

/** Connects, publishes and leaves. It fails unless all is acknowledged. */
export async function publish(port, messages, { window = undefined, ...login } = {}) {
  const wire = await Wire.login(port, login);
  const acknowledged = await wire.publishAll(messages, window);
  wire.socket.end(wire.encode({ cmd: "disconnect" }));
  if (acknowledged < messages.length)
    throw new Error(`only ${acknowledged} of ${messages.length} messages were acknowledged`);
}
