import { once } from "node:events";
import { range } from "./basics.js";
import { encodePublish } from "./wire.js";

const PORTION = 5000;

/** Writes `count` messages at QoS 0 as fast as the daemon reads them, and samples its resident megabytes ten times. */
export async function flood(wire, daemon, count, messageAt) {
  const samples = [];
  for (let sent = 0; sent < count; ) {
    const packets = range(PORTION).map(() => encodePublish({ ...messageAt(sent++), qos: 0 }, 0, 5));
    if (!wire.socket.write(Buffer.concat(packets))) await once(wire.socket, "drain");
    if (sent % (count / 10) === 0) samples.push(daemon.megabytes("VmRSS"));
  }
  return samples;
}
