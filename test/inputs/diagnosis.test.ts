import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { expect, test } from "vitest";
import { WindowGauge } from "../../src/inputs/broker/window-gauge.js";
import { App } from "../support/app.js";
import { listenOnLoopback, ROOT, range, seeded, until } from "../support/basics.js";
import { startScriptedBroker } from "../support/brokers.js";
import { onCleanup } from "../support/cleanup.js";
import { enerchartFeed, topicOf, value } from "../support/feeds.js";
import { Wire } from "../support/wire.js";

async function setUp(script = {}) {
  const broker = await startScriptedBroker(script);
  const app = new App({ broker: { url: broker.url }, feeds: [enerchartFeed()] });
  return { broker, app, daemon: await app.start(), wire: await broker.connection(0) };
}

const stating = (properties) => ({ connack: () => ({ sessionPresent: false, properties }) });

test("a capped session shows in status and in check --connect, and the daemon is ready all the same", async () => {
  const { app, broker } = await setUp(stating({ sessionExpiryInterval: 86_400 }));
  const advice = /only 24 hours.*max_session_expiry_interval_seconds = infinity/;
  expect([await app.problem("session_capped"), (await app.status()).ready]).toEqual([
    expect.stringMatching(advice),
    true,
  ]);
  expect(await app.run("check", "--connect")).toMatchObject({ code: 0, stdout: expect.stringMatching(advice) });
  // The lasting session has no subscription, and a clean login under its id removes it.
  const [lasting, clean] = broker.connections.slice(1);
  expect(lasting.received("subscribe")).toEqual([]);
  expect(clean.received("connect")).toMatchObject([{ clean: true, clientId: lasting.received("connect")[0].clientId }]);
});

test("a message at QoS 0 shows in status, also after a restart", async () => {
  const { app, daemon, wire } = await setUp();
  wire.publish(0, value(0, 1, 0, { qos: 0 }));
  await app.untilJournalled(1);
  await daemon.stop();
  await app.start();
  expect(await app.problem("qos_0")).toMatch(new RegExp(`${topicOf(0)}.*topic # in 1`));
});

test("a resend behind a new message shows in status, and one before it does not", async () => {
  const { app, daemon, wire } = await setUp();
  wire.publish(1, value(0, 1, 0, { dup: true }));
  wire.publish(2, value(1, 1));
  await app.untilJournalled(2);
  await daemon.reload();
  expect(await app.problem("out_of_order")).toBeUndefined();
  wire.publish(3, value(2, 1, 0, { dup: true }));
  expect(await until(() => app.problem("out_of_order"))).toContain("max_ack_pending: 1");
});

test("a small window shows in status", async () => {
  const { app, wire } = await setUp();
  await wire.publishAll(
    range(3000).map((n) => value(n, 1)),
    10,
  );
  expect(await until(() => app.problem("small_window"))).toMatch(/only 10 messages.*mqtt.prefetch/);
});

test("a steady sender, equal bursts and a busy stream are not taken for a window", () => {
  const random = seeded(4);
  for (const [size, pauseMs] of [
    [() => 1, 10],
    [() => 96, 900_000],
    [() => 1 + random(20) + random(20) + random(20), 5],
  ]) {
    const gauge = new WindowGauge();
    const found = range(5000).map((round) => {
      const messages = size();
      const window = gauge.received(messages, round * pauseMs);
      gauge.acknowledged(messages, round * pauseMs + 2);
      return window;
    });
    expect(found.filter(Boolean)).toEqual([]);
  }
});

test("a DISCONNECT is given its own reason, however often it comes", async () => {
  const { broker, daemon } = await setUp();
  for (const n of range(4)) {
    const wire = await broker.connection(n);
    wire.socket.end(wire.encode({ cmd: "disconnect", reasonCode: 0x97 }));
  }
  await broker.connection(4);
  expect(daemon.entries("disconnected from the broker")[0].cause).toContain("a quota is exceeded");
  expect(daemon.stderr).not.toContain("client id");
});

test("Server Keep Alive sets the pace of the pings, and of giving a dead link up", async () => {
  const { broker, daemon, wire } = await setUp(stating({ serverKeepAlive: 1 }));
  await until(() => wire.received("pingreq").length >= 2);
  broker.answersPings = false;
  await broker.connection(1);
  expect((await daemon.logged("disconnected from the broker")).cause).toMatch(/keepalive/i);
});

/** Speaks MQTT 3.1.1 and 5, but hangs up on a login for which `hangsUp` says so. */
async function startCurtBroker(hangsUp) {
  const server = createServer((socket) => {
    const wire = new Wire(socket, 4);
    wire.onPacket = ({ cmd, messageId, protocolVersion }) => {
      if (cmd === "subscribe") wire.send({ cmd: "suback", messageId, granted: [1] });
      if (cmd === "disconnect" || (cmd === "connect" && hangsUp(protocolVersion))) socket.destroy();
      else if (cmd === "connect") {
        wire.protocolVersion = protocolVersion;
        wire.send({ cmd: "connack", returnCode: 0, reasonCode: 0 });
      }
    };
  });
  onCleanup(() => server.close());
  return `mqtt://127.0.0.1:${await listenOnLoopback(server)}`;
}

test("a broker that hangs up on MQTT 5 gets 3.1.1, or is named as the cause if the config insists", async () => {
  const url = await startCurtBroker((version) => version === 5);
  const app = new App({ broker: { url }, feeds: [enerchartFeed()] });
  expect((await app.start()).addresses.mqtt_version).toBe("3.1.1");
  expect((await app.run("check", "--connect")).stdout).toMatch(/warning: under MQTT 3.1.1.*max_inflight_messages/);
  app.configure({ broker: { url, mqtt_version: "5" } });
  expect((await app.run("check", "--connect")).stderr).toMatch(/^(?!.*TLS).*hangs up on MQTT 5/);
});

test("a broker that hangs up once keeps MQTT 5", async () => {
  let logins = 0;
  const url = await startCurtBroker(() => logins++ === 0);
  expect((await new App({ broker: { url }, feeds: [enerchartFeed()] }).start()).addresses.mqtt_version).toBe("5");
});

test("the libraries whose insides we rely on are pinned", () => {
  const { dependencies } = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8"));
  for (const name of ["mqtt", "mqtt-packet"]) expect(dependencies[name]).toMatch(/^\d+\.\d+\.\d+$/);
});
