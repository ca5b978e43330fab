import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { range, until } from "../support/basics.js";
import { QUEUEING, startMosquitto, startRelay } from "../support/brokers.js";
import { blocks, shellIn } from "../support/docs.js";
import { enerchartFeed, value } from "../support/feeds.js";
import { startNats } from "../support/other-brokers.js";
import { Wire } from "../support/wire.js";

const RETAINED = { retain: true };
const appOn = ({ url }, settings = {}) => new App({ broker: { url, ...settings }, feeds: [enerchartFeed()] });

/** Waits for this message, and so for all before it. */
async function untilDelivered(app, broker, n) {
  await broker.publish([value(n, 999)]);
  await until(async () => (await app.values()).at(n) === "999");
  return (await app.values()).slice(0, n);
}

/** An app whose daemon was killed with 500 messages read and none acknowledged. */
async function killedBeforeAcks(broker) {
  const app = appOn(broker);
  const daemon = await app.start();
  const unlock = app.lock();
  await broker.publish(range(500).map((n) => value(n, 1)));
  await daemon.logged("the store cannot be written");
  await daemon.kill();
  unlock();
  return app;
}

test("NATS: what a stop left unacknowledged comes again behind the corrections, and undoes none", async () => {
  const broker = await startNats(['ack_wait: "5s"']);
  const app = await killedBeforeAcks(broker);
  await app.start();
  await broker.publish(range(500).map((n) => value(n, 2)));
  await app.untilJournalled(1000);
  await until(broker.isSettled);
  expect(await app.values()).toEqual(range(500).map(() => "2"));
  expect(await until(() => app.problem("out_of_order"))).toContain("max_ack_pending");
  expect((await app.run("replay")).stderr).toContain("No row differs");
});

test("Mosquitto's resends after a crash are not taken for being out of order", async () => {
  const broker = await startMosquitto(QUEUEING);
  const app = await killedBeforeAcks(broker);
  await broker.publish(range(500).map((n) => value(n, 2)));
  const next = await app.start();
  await app.untilJournalled(1000);
  await next.reload();
  expect(await app.problem("out_of_order")).toBeUndefined();
});

async function startBridge(topicLine) {
  const far = await startMosquitto();
  const relay = await startRelay(far.port);
  const bridge = ["connection far", `address 127.0.0.1:${relay.port}`, "restart_timeout 1", "notifications false"];
  const near = await startMosquitto([...bridge, topicLine]);
  const app = appOn(near);
  await app.start();
  return { far, relay, app };
}

test("a bridge that reconnects does not bring a retained value back, and a sender that always retains can correct", async () => {
  const { far, relay, app } = await startBridge("topic energiedaten/# in 1");
  await far.publish([value(0, 1, 0, RETAINED)]);
  await app.untilJournalled(1);
  await far.publish([value(0, 2)]);
  await app.untilJournalled(2);
  relay.cut();
  await app.untilJournalled(3);
  await far.publish([value(1, 3, 0, RETAINED), value(1, 4, 0, RETAINED)]);
  expect(await untilDelivered(app, far, 2)).toEqual(["2", "4"]);
  expect((await app.run("replay")).stderr).toContain("No row differs");
  expect(await app.problem("qos_0")).toBeUndefined();
});

test("a bridge with no QoS on its topic line shows in status", async () => {
  const { far, app } = await startBridge("topic energiedaten/# in");
  await far.publish([value(0, 1, 0, RETAINED)]);
  expect(await until(() => app.problem("qos_0"))).toContain("bridge");
});

test("an older session gets Retain As Published with no message lost, and what it had queued can be corrected", async () => {
  const broker = await startMosquitto(QUEUEING);
  const app = appOn(broker, { mqtt_version: "3.1.1", keepalive_seconds: 1 });
  await (await app.start()).stop();
  await broker.publish([value(0, 1, 0, RETAINED)]);
  app.configure({ broker: { url: broker.url, keepalive_seconds: 1 } });
  const sender = await Wire.login(broker.port);
  let [sent, isReady] = [2, false];
  const starting = app.start().finally(() => {
    isReady = true;
  });
  while (!isReady) await sender.publishAll(range(20).map(() => value(sent++, 7)));
  const daemon = await starting;
  await broker.publish([value(0, 2, 0, RETAINED)]);
  await until(
    async () => {
      await daemon.reload();
      const [{ value: session }] = app.sql("SELECT value FROM meta WHERE key = 'broker_session'");
      return JSON.parse(session).caughtUpAt >= JSON.parse(session).retainShownSince;
    },
    20_000,
    200,
  );
  await broker.publish([value(1, 3), value(1, 4, 0, RETAINED)]);
  expect(await untilDelivered(app, broker, sent)).toEqual(["2", "3", ...range(sent - 2).map(() => "7")]);
});

test("back under MQTT 3.1.1, a sender that always retains can still correct", async () => {
  const broker = await startMosquitto();
  const app = appOn(broker);
  await (await app.start()).stop();
  app.configure({ broker: { url: broker.url, mqtt_version: "3.1.1" } });
  await app.start();
  await broker.publish([value(0, 1, 0, RETAINED), value(0, 2, 0, RETAINED)]);
  expect(await untilDelivered(app, broker, 1)).toEqual(["2"]);
});

test("a broker that restarts again and again is not taken for another client on our id", async () => {
  const broker = await startMosquitto(QUEUEING);
  const daemon = await appOn(broker, { client_id: "ours" }).start();
  for (const _ of range(5)) {
    await broker.stop();
    const from = broker.log.length;
    await broker.start();
    await until(() => broker.log.includes(" as ours (", from));
  }
  expect(daemon.stderr).not.toContain("client id");
});

test("a backlog in Mosquitto is not taken for a small window", async () => {
  const broker = await startMosquitto(QUEUEING);
  const app = appOn(broker);
  await (await app.start()).stop();
  await broker.publish(range(50_000).map((n) => value(n, 1)));
  await app.start();
  await app.untilJournalled(50_000, 60_000);
  expect(await app.problem("small_window")).toBeUndefined();
});

test("the recipe for a gateway answers its first request for session limits", async () => {
  const broker = await startMosquitto();
  const [, recipe] = blocks("docs/thingsboard.md", "sh");
  await shellIn(new App())(`${recipe.trim()} -h 127.0.0.1 -p ${broker.port}`);
  const gateway = await Wire.login(broker.port);
  gateway.send({ cmd: "subscribe", messageId: 1, subscriptions: [{ topic: "v1/devices/me/rpc/response/+", qos: 1 }] });
  const { topic, payload } = await gateway.next("publish");
  expect([topic, JSON.parse(payload)]).toEqual(["v1/devices/me/rpc/response/1", { error: "no limits" }]);
});
