import { connect } from "node:net";
import mqttPacket from "mqtt-packet";
import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { malo, range, seeded } from "../support/basics.js";
import { delivery, record, telemetry, webhookFeed } from "../support/feeds.js";
import { publish } from "../support/wire.js";

const payload = JSON.stringify(telemetry(0, { consumption: 1 }));

function mqttSession(protocolVersion) {
  const properties = { userProperties: { a: "b" } };
  const packets = [
    { cmd: "connect", protocolVersion, clientId: "c", username: "t", keepalive: 60, properties },
    { cmd: "subscribe", messageId: 1, subscriptions: [{ topic: "a/#", qos: 1 }] },
    ...[0, 1, 2].map((qos) => ({ cmd: "publish", qos, messageId: 2, topic: "v2/t", payload, properties })),
    { cmd: "publish", qos: 0, topic: "v1/devices/me/rpc/request/1", payload: "getSessionLimits" },
    { cmd: "pubrel", messageId: 2 },
    { cmd: "unsubscribe", messageId: 3, unsubscriptions: ["a/#"] },
    { cmd: "pingreq" },
    { cmd: "disconnect" },
  ];
  return Buffer.concat(packets.map((packet) => mqttPacket.generate(packet, { protocolVersion })));
}

function mutate(bytes, random) {
  let mutated = Buffer.from(bytes);
  for (let edits = 1 + random(4); edits > 0; edits--) {
    const at = random(mutated.length);
    const noise = Buffer.from(range(1 + random(6)).map(() => [0, 0xff, 0x80, random(256)][random(4)]));
    const [inserted, removed] = [
      [noise.subarray(0, 1), 1],
      [noise, 0],
      [noise, noise.length],
      [Buffer.alloc(0), random(40)],
    ][random(4)];
    mutated = Buffer.concat([mutated.subarray(0, at), inserted, mutated.subarray(at + removed)]);
  }
  return mutated;
}

/** Resolves only when the daemon has hung up. */
const exchange = (port, bytes) =>
  new Promise((resolve) =>
    connect(port, "127.0.0.1")
      .on("error", () => {})
      .on("close", resolve)
      .resume()
      .end(bytes),
  );

test("mangled bytes on both ports neither crash nor hang the daemon", async () => {
  const direct = {
    name: "d",
    input: "listen",
    format: "thingsboard",
    unit: "kWh",
    tokens: { a: "t", b: "fresh" },
    mappings: ["a", "b"].map((device, i) => ({ device, key: "consumption", malo: malo(i + 1) })),
  };
  const app = new App({
    listen: { address: "127.0.0.1:0" },
    webhook: { address: "127.0.0.1:0" },
    feeds: [direct, webhookFeed()],
  });
  const daemon = await app.start();
  const body = delivery([record(0, 1)]);
  const request = Buffer.from(
    `POST /hook HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer hook-token\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
  );
  const targets = [
    ["listen", mqttSession(4)],
    ["listen", mqttSession(5)],
    ["webhook", request],
  ];
  const random = seeded(11);
  for (const _ of range(100)) {
    await Promise.all(
      range(30).map((i) => exchange(daemon.port(targets[i % 3][0]), mutate(targets[i % 3][1], random))),
    );
  }
  expect(app.journalled()).toBeGreaterThan(1000);
  await publish(daemon.port("listen"), [{ topic: "v2/t", payload }], { username: "fresh" });
  expect(await app.values("--malo", malo(2))).toEqual(["1"]);
  expect([await daemon.stop(), daemon.log.filter(({ level }) => level === "error")]).toEqual([0, []]);
  expect(daemon.log.length).toBeLessThan(40);
});
