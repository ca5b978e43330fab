import { readFileSync } from "node:fs";
import mqtt from "mqtt";
import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { malo, range, until } from "../support/basics.js";
import { onCleanup } from "../support/cleanup.js";
import { listenFeed, telemetry, webhookFeed } from "../support/feeds.js";
import { Wire } from "../support/wire.js";

const TOPIC = "v1/devices/me/telemetry";
const mapping = (device, n) => ({ device, key: "consumption", malo: malo(n) });
const devices = (tokens) => listenFeed(tokens, [mapping("a", 0), mapping("b", 1)]);
const gateways = {
  name: "gw",
  input: "listen",
  format: "thingsboard-gateway",
  unit: "kWh",
  tokens: { g: "token-g" },
  mappings: [mapping("c", 2)],
};
const reading = (n, consumption, topic = TOPIC) => ({ topic, payload: JSON.stringify(telemetry(n, { consumption })) });

async function setUp(listen = {}) {
  const feeds = [devices({ a: "token-a", b: "token-b" }), gateways];
  const app = new App({ listen: { address: "127.0.0.1:0", ...listen }, http: { address: "127.0.0.1:0" }, feeds });
  const daemon = await app.start();
  const port = daemon.port("listen");
  return { app, daemon, port, login: (username, options) => Wire.login(port, { username, ...options }) };
}

test.each([4, 5])(
  "MQTT.js delivers with protocol level %i at every QoS and topic, and a kill after the ack loses nothing",
  async (protocolVersion) => {
    const { app, daemon, port } = await setUp();
    const client = await mqtt.connectAsync(`mqtt://127.0.0.1:${port}`, {
      protocolVersion,
      username: "token-a",
      clientId: "token-a",
      reconnectPeriod: 0,
    });
    onCleanup(() => client.end(true));
    for (const [qos, topic] of [TOPIC, "v2/t", "v2/t/j"].entries()) {
      await client.publishAsync(topic, reading(0, qos).payload, { qos, retain: true });
      await client.publishAsync(topic, reading(qos + 1, qos).payload, { qos });
    }
    await daemon.kill();
    expect(await app.values()).toEqual(["2", "0", "1", "2"]);
    expect((await app.lines("history", "--json"))[0]).toMatchObject({ input: "listen", feed: "direct", sender: "a" });
    expect(daemon.stderr + readFileSync(app.store) + readFileSync(`${app.store}-wal`)).not.toContain("token-a");
  },
);

test("an unknown or absent token is refused, and what follows it is not stored", async () => {
  const { app, daemon, port, login } = await setUp();
  expect([
    (await login("wrong")).connack.returnCode,
    (await login(undefined, { protocolVersion: 5 })).connack.reasonCode,
  ]).toEqual([5, 0x87]);
  for (const before of [[{ cmd: "connect", clientId: "x", username: "token-A" }], []]) {
    const wire = await Wire.open(port);
    wire.send(...before, { cmd: "publish", qos: 1, messageId: 1, ...reading(0, 1) });
    await wire.closed;
    expect(wire.received("puback")).toEqual([]);
  }
  expect([app.journalled(), await daemon.metric('refused_logins_total{input="listen"}')]).toEqual([0, 3]);
  expect(daemon.stderr).not.toMatch(/wrong|token-A/);
});

test("a token writes only its own device, or its own feed's gateway devices", async () => {
  const { app, login } = await setUp();
  const batch = (val) =>
    JSON.stringify(Object.fromEntries(["a", "b", "c"].map((device) => [device, [telemetry(0, { consumption: val })]])));
  await (await login("token-g")).publishAll([{ topic: "v1/gateway/telemetry", payload: batch(1) }]);
  await (await login("token-a")).publishAll([
    { topic: "v1/gateway/telemetry", payload: batch(2) },
    reading(0, 3, "v1/devices/me/attributes"),
    reading(1, 4),
  ]);
  expect((await app.lines("export")).map((row) => [row.malo, row.value])).toEqual([
    [malo(0), "4"],
    [malo(2), "1"],
  ]);
});

test("it grants subscriptions and answers getSessionLimits, but forwards nothing and ignores wills", async () => {
  const { app, login } = await setUp();
  const listener = await login("token-g", { protocolVersion: 5 });
  listener.send({
    cmd: "subscribe",
    messageId: 1,
    subscriptions: [
      { topic: "v1/devices/me/rpc/response/+", qos: 1 },
      { topic: "#", qos: 0 },
    ],
  });
  expect((await listener.next("suback")).granted).toEqual([1, 0]);
  const sender = await login("token-a", { will: reading(5, 5) });
  await sender.publishAll([reading(0, 1)]);
  sender.socket.destroy();
  listener.publish(2, { topic: "v1/devices/me/rpc/request/7", payload: '{"method":"getSessionLimits","params":{}}' });
  await listener.next("puback");
  expect(listener.received("publish").map(({ topic, payload }) => [topic, Object.keys(JSON.parse(payload))])).toEqual([
    ["v1/devices/me/rpc/response/7", ["error"]],
  ]);
  expect(await app.values()).toEqual(["1"]);
});

test("a QoS 2 message repeated before its release does not undo a later one", async () => {
  const { app, login } = await setUp();
  const wire = await login("token-a");
  for (const [id, val] of [
    [1, 1],
    [2, 2],
    [1, 1],
  ])
    wire.publish(id, { ...reading(0, val), qos: 2 });
  wire.send({ cmd: "pubrel", messageId: 1 });
  wire.publish(1, { ...reading(1, 3), qos: 2 });
  wire.socket.end();
  await wire.closed;
  expect(wire.packets.map(({ cmd, messageId }) => `${cmd} ${messageId}`)).toEqual([
    "pubrec 1",
    "pubrec 2",
    "pubrec 1",
    "pubcomp 1",
    "pubrec 1",
  ]);
  expect(await app.values()).toEqual(["2", "3"]);
});

test("a client id evicts only under its own token, and a reload disconnects a removed token", async () => {
  const { app, daemon, login } = await setUp();
  const [first, other] = [await login("token-a", { clientId: "same" }), await login("token-b", { clientId: "same" })];
  expect(await first.publishAll([reading(0, 1)])).toBe(1);
  const second = await login("token-a", { clientId: "same" });
  await first.closed;
  app.configure({ feeds: [devices({ b: "token-b" }), gateways] });
  await daemon.reload();
  await second.closed;
  expect([await other.publishAll([reading(0, 2)]), (await login("token-a")).connack.returnCode]).toEqual([1, 5]);
  expect((await app.run("replay", "--apply")).stderr).toContain("No row differs");
});

test("limits: bytes before the login, connections, and the keepalive", async () => {
  const { port, login } = await setUp({ max_connections: 2 });
  const greedy = await Wire.open(port);
  greedy.socket.write(Buffer.from([0x10, 0xff, 0xff, 0x7f]));
  await greedy.closed;
  const [sleepy, patient] = [
    await login("token-a", { keepalive: 1 }),
    await until(() => login("token-b").catch(() => {})),
  ];
  await expect(login("token-g")).rejects.toThrow();
  await sleepy.closed;
  patient.send({ cmd: "pingreq" });
  await patient.next("pingresp");
});

test("a fast sender is held back while another's message is still read", async () => {
  const { app, daemon, login } = await setUp();
  const [fast, slow] = [await login("token-a"), await login("token-b")];
  const unlock = app.lock();
  const flood = fast.publishAll(
    range(60_000).map((n) => reading(n, 1)),
    60_000,
  );
  await daemon.logged("the store cannot be written");
  const waiting = await daemon.metric("waiting_messages");
  expect(waiting).toBeLessThan(6000);
  const single = slow.publishAll([reading(0, 2)]);
  await until(async () => (await daemon.metric("waiting_messages")) === waiting + 1);
  unlock();
  expect([await single, await flood]).toEqual([1, 60_000]);
});

/** The times that `status` tells the operator to ask for again. */
const droppedSpan = async (app) => (await app.problem("listener_dropped"))?.match(/\d{4}-\S+Z/g).map(Date.parse);

test("while the store keeps failing, devices are turned away; what they had sent is stored, and status gives the span", async () => {
  const { app, login } = await setUp();
  const wire = await login("token-a");
  const [unlock, sentAt] = [app.lock(), Date.now()];
  // More than its share, so that some of it is still unread when we hang up.
  expect(await wire.publishAll(range(8000).map((n) => reading(n, 1)))).toBe(0);
  expect([
    (await login("token-b")).connack.returnCode,
    (await login("token-b", { protocolVersion: 5 })).connack.reasonCode,
  ]).toEqual([3, 0x88]);
  const unlockedAt = Date.now();
  unlock();
  const [from, to] = await until(() => droppedSpan(app));
  expect([from <= sentAt, to >= unlockedAt]).toEqual([true, true]);
  await app.untilJournalled(8000);
  expect(await (await login("token-b")).publishAll([reading(0, 2)])).toBe(1);
});

test("SIGTERM takes no new connection, and stores all of a sender that never sends anything again", async () => {
  const { app, daemon, login } = await setUp();
  const wire = await login("token-a");
  // Like a client whose last messages cross our goodbye.
  wire.socket.allowHalfOpen = true;
  let sent = 0;
  const send = () => wire.publish(sent + 1, reading(sent++, 1));
  const sender = setInterval(send, 2);
  onCleanup(() => clearInterval(sender));
  wire.socket.on("end", () => {
    clearInterval(sender);
    range(9).forEach(send);
    wire.socket.end();
  });
  await wire.next("puback");
  const stopped = daemon.stop();
  await until(() =>
    login("token-b").then(
      () => false,
      () => true,
    ),
  );
  expect([await stopped, app.journalled(), await droppedSpan(app)]).toEqual([0, sent, undefined]);
  await app.start();
  expect(await droppedSpan(app)).toBeUndefined();
});

test.each(["SIGTERM", "SIGKILL"])(
  "what %s drops under a write lock shows in status, before and after the next start",
  async (signal) => {
    const { app, daemon, login } = await setUp();
    const wire = await login("token-a");
    const [unlock, sentAt] = [app.lock(), Date.now()];
    wire.publish(1, reading(0, 1));
    await until(async () => (await daemon.metric("waiting_messages")) === 1);
    await daemon.stop(signal);
    unlock();
    expect((await droppedSpan(app))[0]).toBeLessThanOrEqual(sentAt);
    await (await app.start()).stop();
    const [from, to] = await droppedSpan(app);
    expect([from <= sentAt, to >= sentAt]).toEqual([true, true]);
  },
);

test("what a killed listener may have dropped stays in status if the next config has no listener", async () => {
  const { app, daemon } = await setUp();
  await daemon.kill();
  app.configure({ listen: undefined, webhook: { address: "127.0.0.1:0" }, feeds: [webhookFeed()] });
  await app.start();
  expect(await droppedSpan(app)).toHaveLength(2);
});

test("a packet that is cut off shows in status", async () => {
  const { app, login } = await setUp();
  const wire = await login("token-a");
  wire.socket.end(wire.encode({ cmd: "publish", qos: 1, messageId: 1, ...reading(0, 1) }).subarray(0, 30));
  expect(await until(() => droppedSpan(app))).toHaveLength(2);
});

test("a gateway's statistics are not unmapped sources", async () => {
  const { app, login } = await setUp();
  const statistics = { ALL_ERRORS_COUNT: 0, connectorsStats: {}, machineStats: { cpu: 1 }, serviceStats: {} };
  const payloads = [statistics, telemetry(0, { ...statistics, other: 1 })];
  await (await login("token-g")).publishAll(payloads.map((one) => ({ topic: TOPIC, payload: JSON.stringify(one) })));
  expect(await app.lines("unmapped", "--json")).toMatchObject([{ device: "g", key: "other" }]);
});
