import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { freePort, range, until } from "../support/basics.js";
import { startAedes, startRelay } from "../support/brokers.js";
import { enerchartFeed, value } from "../support/feeds.js";

const appOn = (url, extra = {}) => new App({ broker: { url }, feeds: [enerchartFeed()], ...extra });

test("falls back to MQTT 3.1.1; a duplicate is one row and a correction replaces", async () => {
  const broker = await startAedes();
  const app = appOn(broker.url);
  await app.start();
  await broker.publish(value(0, 1), value(0, 1), value(1, 2), value(1, 2.5));
  await app.untilJournalled(4);
  expect(await app.values()).toEqual(["1", "2.5"]);
  expect(await app.status()).toMatchObject({
    running: true,
    ready: true,
    connected: true,
    mqtt_version: "3.1.1",
    totals: { messages: 4, values: 2 },
  });
});

test("values sent while the daemon was down arrive, with no client id configured", async () => {
  const broker = await startAedes();
  const app = appOn(broker.url);
  expect(await (await app.start()).stop()).toBe(0);
  expect(await app.status()).toMatchObject({ running: false, connected: false });
  await broker.publish(value(0, 1), value(1, 2), value(0, 3));
  const daemon = await app.start();
  await app.untilJournalled(3);
  expect(await app.values()).toEqual(["3", "2"]);
  expect(daemon.log.filter(({ level }) => level !== "info")).toEqual([]);
});

test("messages whose acks were lost with the link come again, and converge", async () => {
  const broker = await startAedes();
  const relay = await startRelay(broker.port);
  const app = appOn(relay.url);
  await app.start();
  relay.swallowing = true;
  await broker.publish(value(0, 1), value(0, 2));
  await app.untilJournalled(2);
  relay.cut();
  relay.swallowing = false;
  await app.untilJournalled(4);
  expect(await app.values()).toEqual(["2"]);
});

test("1,100 broken messages are kept, cost no good one, and do not flood the log", async () => {
  const broker = await startAedes();
  const app = appOn(broker.url);
  const daemon = await app.start();
  await broker.publish(...range(1100).map((n) => value(n, "{")), value(0, 1));
  await app.untilJournalled(1101);
  expect(await app.values()).toEqual(["1"]);
  expect(await app.lines("rejects", "--json")).toHaveLength(1100);
  expect(daemon.entries("rejected")).toHaveLength(1);
});

test("waits for a broker that is down, then refuses the login, and says why without the password", async () => {
  const port = await freePort();
  const app = appOn(`mqtt://user:s3cret@127.0.0.1:${port}`);
  const daemon = app.launch();
  expect((await daemon.logged("cannot connect to the broker")).cause).toContain("check that the broker runs");
  let admits = false;
  const authenticate = (_client, _user, password, done) => done(null, admits && String(password) === "s3cret");
  const broker = await startAedes({ port, authenticate });
  await until(async () => (await app.status()).problems.some(({ message }) => message.includes("refuses the login")));
  expect(await app.run("check", "--connect")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("broker.username"),
  });
  admits = true;
  await daemon.ready();
  expect((await app.run("check", "--connect")).stdout).toContain("subscribed to energiedaten/# at QoS 1");
  expect([broker.aedes.connectedClients, daemon.entries("disconnected from the broker")]).toEqual([1, []]);
  expect(daemon.stderr + JSON.stringify(await app.status())).not.toContain("s3cret");
});
