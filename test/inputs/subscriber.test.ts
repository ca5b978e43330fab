import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { malo, range, until } from "../support/basics.js";
import { startScriptedBroker } from "../support/brokers.js";
import { AS_SENT, enerchartFeed, telemetry, topicOf, value } from "../support/feeds.js";

async function setUp(script = {}, { broker: settings = {}, ...config } = {}) {
  const broker = await startScriptedBroker(script);
  const app = new App({
    broker: { url: broker.url, ...settings },
    http: { address: "127.0.0.1:0" },
    feeds: [enerchartFeed()],
    ...config,
  });
  const daemon = app.launch();
  return { broker, app, daemon, wire: await broker.connection(0) };
}

const ids = (wire) => wire.received("puback").map(({ messageId }) => messageId);

test("asks for a lasting session, the largest window, QoS 1, and retained messages only once", async () => {
  const { wire } = await setUp();
  const [connect] = wire.received("connect");
  expect(connect).toMatchObject({
    protocolVersion: 5,
    clean: false,
    clientId: expect.stringMatching(/^messwertd-\w{13}$/),
  });
  expect(connect.properties).toEqual({ receiveMaximum: 65_535, sessionExpiryInterval: 0xffff_ffff });
  expect(wire.received("subscribe")[0].subscriptions).toMatchObject([
    { topic: "energiedaten/#", qos: 1, rh: 1, rap: true },
  ]);
});

test("under a write lock that outlasts the keepalive nothing is acknowledged, and then all is, in order", async () => {
  const { app, daemon, wire, broker } = await setUp({}, { broker: { keepalive_seconds: 1 } });
  await daemon.ready();
  const unlock = app.lock();
  wire.publish(1, value(0, 1));
  await daemon.logged("the store cannot be written");
  wire.publish(2, value(0, 2));
  await until(() => wire.received("pingreq").length >= 2);
  const readiness = await daemon.get("/readyz");
  expect([readiness.status, (await readiness.json()).reason]).toEqual([503, expect.stringContaining("write lock")]);
  expect([ids(wire), await daemon.metric("store_writable"), await daemon.metric("waiting_messages")]).toEqual([
    [],
    0,
    2,
  ]);
  unlock();
  await until(() => ids(wire).length === 2);
  expect([ids(wire), await app.values(), broker.connections.length]).toEqual([[1, 2], ["2"], 1]);
  expect((await daemon.get("/readyz")).status).toBe(200);
});

test("no ack of a dropped connection goes out on the next one", async () => {
  const { app, daemon, wire, broker } = await setUp();
  await daemon.ready();
  const unlock = app.lock();
  wire.publish(7, value(0, 1));
  wire.socket.end();
  await until(() => broker.connections[1]?.received("connect").length);
  unlock();
  const next = await broker.connection(1);
  next.publish(8, value(1, 2));
  await until(() => ids(next).length > 0);
  expect([ids(next), await app.values()]).toEqual([[8], ["1", "2"]]);
});

test.each([
  [0x87, "refuses the subscription"],
  [0, "only at QoS 0"],
])("a SUBACK of %i is said clearly, is not ready, and is tried again", async (code, cause) => {
  const { broker, app, daemon } = await setUp({ grant: () => code });
  expect((await daemon.logged("cannot subscribe")).cause).toContain(cause);
  expect(await app.status()).toMatchObject({ connected: true, ready: false });
  expect(await app.run("check", "--connect")).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  expect(daemon.entries("ready")).toEqual([]);
  broker.grant = () => 1;
  await daemon.ready();
});

test("a lost session is resubscribed, and reported with the span to ask for again", async () => {
  const { broker, app, daemon, wire } = await setUp();
  await daemon.ready();
  expect(await daemon.metric("session_lost_timestamp_seconds")).toBe(0);
  const cutAt = new Date().toISOString();
  wire.socket.destroy();
  await broker.connection(1);
  const { from, to } = await daemon.logged("the broker has lost our session");
  expect([from <= cutAt, to >= cutAt]).toEqual([true, true]);
  expect(await daemon.metric("session_lost_timestamp_seconds")).toBe(Date.parse(to) / 1000);
  expect((await app.status()).problems).toContainEqual({
    code: "session_lost",
    message: expect.stringContaining(from),
  });
  broker.connections[1].socket.destroy();
  const second = await daemon.logged("the broker has lost our session", 2);
  await until(async () =>
    (await app.status()).problems.some(({ message }) => message.includes(`${from} to ${second.to}`)),
  );
});

test("a half-open link is given up and replaced", async () => {
  const { broker, daemon } = await setUp({ answersPings: false }, { broker: { keepalive_seconds: 1 } });
  await broker.connection(1);
  expect((await daemon.logged("disconnected from the broker")).cause).toMatch(/keepalive/i);
});

test("a message that takes longer to arrive than the keepalive allows is still taken", async () => {
  const { broker, wire } = await setUp({ answersPings: false }, { broker: { keepalive_seconds: 1 } });
  const packet = wire.encode({ cmd: "publish", qos: 1, messageId: 1, ...value(0, `1${" ".repeat(10_000)}`) });
  let sent = 0;
  await until(
    () => wire.socket.write(packet.subarray(sent, ++sent)) && wire.received("pingreq").length >= 2,
    20_000,
    20,
  );
  wire.socket.write(packet.subarray(sent));
  await wire.next("puback");
  expect(broker.connections).toHaveLength(1);
});

test("a takeover by another client is named as the likely cause", async () => {
  const { daemon, wire } = await setUp();
  wire.socket.end(wire.encode({ cmd: "disconnect", reasonCode: 0x8e }));
  expect((await daemon.logged("the broker keeps ending our connection")).cause).toContain("same client id");
});

test("QoS 0, 1 and 2 are stored in order, and QoS 0 gets one warning", async () => {
  const { app, daemon, wire } = await setUp();
  for (const [n, qos] of [0, 2, 0, 1].entries()) wire.publish(n + 1, value(0, n, 0, { qos }));
  wire.send({ cmd: "pubrel", messageId: (await wire.next("pubrec")).messageId });
  await Promise.all([wire.next("pubcomp"), wire.next("puback")]);
  expect((await app.lines("history", "--json")).map((version) => version.value)).toEqual(["0", "1", "2", "3"]);
  expect(daemon.entries("a sender uses QoS 0")).toHaveLength(1);
});

test("an oversized payload is a reject of which the start is kept, and is acknowledged", async () => {
  const { app, wire } = await setUp({}, { max_payload_bytes: 10_000 });
  wire.publish(1, { topic: topicOf(0), payload: `start${"x".repeat(3_000_000)}` });
  wire.publish(2, value(0, 1));
  await until(() => ids(wire).length === 2);
  expect(await app.lines("rejects", "--json")).toMatchObject([
    { code: "too_large", payload: `start${"x".repeat(4091)}` },
  ]);
  expect(await app.values()).toEqual(["1"]);
});

test("a changed topic is unsubscribed, by reload and by restart, and its leftovers are journalled", async () => {
  const { broker, app, daemon, wire } = await setUp();
  await daemon.ready();
  app.configure({ feeds: [enerchartFeed(0, { topic: "second/#" })] });
  await daemon.reload();
  expect((await wire.next("unsubscribe")).unsubscriptions).toEqual(["energiedaten/#"]);
  wire.publish(1, value(0, 1));
  await wire.next("puback");
  expect(await app.lines("unmapped", "--json")).toMatchObject([{ topic: topicOf(0), reason: "no_feed" }]);
  await daemon.stop();
  broker.connack = () => ({ sessionPresent: true });
  app.configure({ feeds: [enerchartFeed(0, { topic: "third/#" })] });
  await app.start();
  expect(broker.connections[1].received("unsubscribe")).toMatchObject([{ unsubscriptions: ["second/#"] }]);
});

test("a topic stays subscribed while mappings in force have it, so a typo costs no message", async () => {
  const mappings = [{ device: "d", key: "e", obis: "1.9.0", malo: malo(0) }];
  const feeds = (topic) => [
    { name: "tb", format: "thingsboard", topic, device: "d", unit: "kWh", ...AS_SENT, mappings },
  ];
  const { app, daemon, wire } = await setUp({}, { feeds: feeds("tb/d") });
  const send = async (id, e) => {
    wire.publish(id, { topic: "tb/d", payload: JSON.stringify(telemetry(0, { e })) });
    await until(() => ids(wire).includes(id));
  };
  const dropped = () => wire.received("unsubscribe").flatMap(({ unsubscriptions }) => unsubscriptions);
  await daemon.ready();
  await send(1, 100);
  app.configure({ feeds: feeds("tx/d") });
  await daemon.reload();
  await send(2, 7);
  app.configure({ feeds: feeds("tb/d") });
  await daemon.reload();
  await until(() => dropped().length > 0);
  expect([dropped(), await app.lines("export")]).toMatchObject([["tx/d"], [{ value: "7" }]]);
  app.configure({ feeds: feeds("tx/d") });
  expect((await app.run("replay", "--apply", "--withdraw")).code).toBe(0);
  await until(() => dropped().includes("tb/d"));
});

test("SIGTERM in mid-burst acknowledges exactly what it has stored, disconnects and exits 0", async () => {
  const { app, daemon, wire } = await setUp();
  await daemon.ready();
  wire.send(...range(20_000).map((n) => ({ cmd: "publish", qos: 1, messageId: n + 1, ...value(n, n) })));
  await until(() => ids(wire).length > 0, 20_000, 1);
  expect(await daemon.stop()).toBe(0);
  await wire.closed;
  expect(ids(wire)).toEqual(range(app.journalled()).map((n) => n + 1));
  expect(wire.packets.at(-1).cmd).toBe("disconnect");
});

test("SIGTERM also ends a daemon whose store is locked, with nothing acknowledged", async () => {
  const { app, daemon, wire } = await setUp();
  await daemon.ready();
  app.lock();
  wire.publish(1, value(0, 1));
  await until(async () => (await daemon.metric("waiting_messages")) === 1);
  expect([await daemon.stop(), ids(wire), daemon.entries("stopped")[0].unacknowledged]).toEqual([0, [], 1]);
});
