import { expect, test } from "vitest";
import { freePort, range, until } from "../support/basics.js";
import { startAedes, startRelay } from "../support/brokers.js";
import { enerchartFeed, value } from "../support/feeds.js";
import { Site } from "../support/site.js";

const siteOn = (url, extra = {}) => new Site({ broker: { url }, feeds: [enerchartFeed()], ...extra });

test("falls back to MQTT 3.1.1; a duplicate is one row and a correction replaces", async () => {
  const broker = await startAedes();
  const site = siteOn(broker.url);
  await site.start();
  await broker.publish(value(0, 1), value(0, 1), value(1, 2), value(1, 2.5));
  await site.untilJournalled(4);
  expect(await site.values()).toEqual(["1", "2.5"]);
  expect(await site.status()).toMatchObject({
    running: true,
    ready: true,
    connected: true,
    mqtt_version: "3.1.1",
    totals: { messages: 4, values: 2 },
  });
});

test("values sent while the daemon was down arrive, with no client id configured", async () => {
  const broker = await startAedes();
  const site = siteOn(broker.url);
  expect(await (await site.start()).stop()).toBe(0);
  expect(await site.status()).toMatchObject({ running: false, connected: false });
  await broker.publish(value(0, 1), value(1, 2), value(0, 3));
  const daemon = await site.start();
  await site.untilJournalled(3);
  expect(await site.values()).toEqual(["3", "2"]);
  expect(daemon.log.filter(({ level }) => level !== "info")).toEqual([]);
});

test("messages whose acks were lost with the link come again, and converge", async () => {
  const broker = await startAedes();
  const relay = await startRelay(broker.port);
  const site = siteOn(relay.url);
  await site.start();
  relay.swallowing = true;
  await broker.publish(value(0, 1), value(0, 2));
  await site.untilJournalled(2);
  relay.cut();
  relay.swallowing = false;
  await site.untilJournalled(4);
  expect(await site.values()).toEqual(["2"]);
});

test("1,100 broken messages are kept, cost no good one, and do not flood the log", async () => {
  const broker = await startAedes();
  const site = siteOn(broker.url);
  const daemon = await site.start();
  await broker.publish(...range(1100).map((n) => value(n, "{")), value(0, 1));
  await site.untilJournalled(1101);
  expect(await site.values()).toEqual(["1"]);
  expect(await site.lines("rejects", "--json")).toHaveLength(1100);
  expect(daemon.entries("rejected")).toHaveLength(1);
});

test("waits for a broker that is down, then refuses the login, and says why without the password", async () => {
  const port = await freePort();
  const site = siteOn(`mqtt://user:s3cret@127.0.0.1:${port}`);
  const daemon = site.launch();
  expect((await daemon.logged("cannot connect to the broker")).cause).toContain("check that the broker runs");
  let admits = false;
  const authenticate = (_client, _user, password, done) => done(null, admits && String(password) === "s3cret");
  const broker = await startAedes({ port, authenticate });
  await until(async () => (await site.status()).problems.some(({ message }) => message.includes("refuses the login")));
  expect(await site.run("check", "--connect")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("broker.username"),
  });
  admits = true;
  await daemon.ready();
  expect((await site.run("check", "--connect")).stdout).toContain("subscribed to energiedaten/# at QoS 1");
  expect([broker.aedes.connectedClients, daemon.entries("disconnected from the broker")]).toEqual([1, []]);
  expect(daemon.stderr + JSON.stringify(await site.status())).not.toContain("s3cret");
});
