import { connect } from "node:net";
import mqttPacket from "mqtt-packet";

// The broker's limit, for comparison: a consumer that acknowledges at once and stores nothing. It reports when it has
// seen as many messages as it is told to expect.

const [port, expected] = process.argv.slice(2).map(Number);
const send = (packet) => socket.write(mqttPacket.generate(packet, { protocolVersion: 5 }));
const socket = connect({ port, host: "127.0.0.1", noDelay: true });
const properties = { receiveMaximum: 65_535, sessionExpiryInterval: 3600 };
send({ cmd: "connect", protocolVersion: 5, clientId: "ack-only", clean: false, keepalive: 0, properties });
send({ cmd: "subscribe", messageId: 1, subscriptions: [{ topic: "energiedaten/#", qos: 1 }] });

let [rest, seen] = [Buffer.alloc(0), 0];
socket.on("data", (data) => {
  const bytes = rest.length > 0 ? Buffer.concat([rest, data]) : data;
  const acks = Buffer.allocUnsafe(bytes.length);
  let [at, length] = [0, 0];
  // Every packet here is under 16 KiB, so its length takes one byte or two.
  while (at + 3 < bytes.length) {
    const isLong = bytes[at + 1] > 127;
    const body = at + (isLong ? 3 : 2);
    const end = body + (isLong ? (bytes[at + 1] & 127) | (bytes[at + 2] << 7) : bytes[at + 1]);
    if (end > bytes.length) break;
    if (bytes[at] >> 4 === 3)
      length = acks.writeUInt32BE(0x4002_0000 + bytes.readUInt16BE(body + 2 + bytes.readUInt16BE(body)), length);
    at = end;
  }
  rest = bytes.subarray(at);
  socket.write(acks.subarray(0, length));
  seen += length / 4;
  if (length > 0 && seen === expected) console.log("done");
});
