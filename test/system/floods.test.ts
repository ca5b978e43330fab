import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { range, until } from "../support/basics.js";
import { startScriptedBroker } from "../support/brokers.js";
import { enerchartFeed, value } from "../support/feeds.js";
import { flood } from "../support/flood.js";
import { Wire } from "../support/wire.js";

async function setUp() {
  const broker = await startScriptedBroker();
  const app = new App({
    broker: { url: broker.url },
    http: { address: "127.0.0.1:0" },
    feeds: [enerchartFeed(1000)],
  });
  return { app, daemon: await app.start(), wire: await broker.connection(0) };
}

test("memory stays flat, under 200 MB, through 5,000,000 messages at QoS 0", async () => {
  const { app, daemon, wire } = await setUp();
  const samples = await flood(wire, daemon, 5_000_000, (i) =>
    value(Math.floor(i / 1000), ((i * 7919) % 1_000_003) / 1000, i % 1000),
  );
  await app.untilJournalled(5_000_000);
  expect((await app.status()).totals.values).toBe(5_000_000);
  expect(daemon.megabytes()).toBeLessThan(200);
  expect(Math.max(...samples.slice(5))).toBeLessThan(Math.max(...samples.slice(0, 5)) + 20);
});

test("a flood of ever new topics lists 100,000 and levels off", async () => {
  const { app, daemon, wire } = await setUp();
  await flood(wire, daemon, 1_000_000, (i) => value(0, 1, 1000 + i));
  await app.untilJournalled(1_000_000);
  expect((await app.status()).totals.unmapped).toBe(100_000);
  expect((await app.run("unmapped", "--feed", "none")).stderr).toContain("900,000 readings");
  expect(daemon.megabytes()).toBeLessThan(200);
});

test("while the store is locked, a flood is read only up to a limit, and stored in order afterwards", async () => {
  const { app, daemon, wire } = await setUp();
  const unlock = app.lock();
  const flooding = flood(wire, daemon, 1_000_000, (i) => value(i % 10_000, Math.floor(i / 10_000)));
  await daemon.logged("the store cannot be written");
  expect(await until(() => daemon.metric("waiting_messages"))).toBeLessThan(250_000);
  unlock();
  await flooding;
  await app.untilJournalled(1_000_000);
  expect(await app.values()).toEqual(range(10_000).map(() => "99"));
  expect(daemon.megabytes()).toBeLessThan(200);
});

test("a client that never logs in is cut off on both direct ports", async () => {
  const direct = { name: "d", input: "listen", format: "thingsboard", tokens: { a: "t" } };
  const daemon = await new App({
    listen: { address: "127.0.0.1:0" },
    webhook: { address: "127.0.0.1:0" },
    feeds: [direct],
  }).start();
  const wires = [await Wire.open(daemon.port("listen")), await Wire.open(daemon.port("webhook"))];
  await until(() => wires.every(({ isClosed }) => isClosed), 30_000);
  expect(daemon.entries("disconnected a device")).toMatchObject([{ cause: "no login within 10 s" }]);
});
