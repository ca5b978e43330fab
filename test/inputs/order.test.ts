import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { malo } from "../support/basics.js";
import { startScriptedBroker } from "../support/brokers.js";
import { delivery, enerchartFeed, record, telemetry, value, webhookFeed } from "../support/feeds.js";
import { Wire } from "../support/wire.js";

const [DUP, RETAINED] = [{ dup: true }, { retain: true }];

async function setUp() {
  const broker = await startScriptedBroker();
  const app = new App({ broker: { url: broker.url }, feeds: [enerchartFeed()] });
  const daemon = await app.start();
  broker.connack = () => ({ sessionPresent: true });
  return { broker, app, daemon, wire: await broker.connection(0) };
}

async function deliver(wire, ...messages) {
  for (const message of messages) {
    wire.publish(1, message);
    await wire.next("puback");
  }
}

async function expectValues(app, values) {
  expect(await app.values()).toEqual(values);
  expect((await app.run("replay")).stderr).toContain("No row differs");
}

test("old, new, and old again as a duplicate on one connection ends at new; a duplicate fills an empty place", async () => {
  const { app, wire } = await setUp();
  await deliver(wire, value(0, 1), value(0, 2), value(0, 1, 0, DUP), value(1, 3, 0, DUP), value(1, 4, 0, DUP));
  await expectValues(app, ["2", "4"]);
});

test("A, B, A ends at A when the last comes only as a redelivery after a crash", async () => {
  const { broker, app, daemon, wire } = await setUp();
  await deliver(wire, value(0, 1), value(0, 2));
  await daemon.kill();
  await app.start();
  await deliver(await broker.connection(1), value(0, 1, 0, DUP));
  await expectValues(app, ["1"]);
});

test("a value that is confirmed on a new connection stands against a late duplicate there", async () => {
  const { broker, app, wire } = await setUp();
  await deliver(wire, value(0, 1));
  wire.socket.destroy();
  await deliver(await broker.connection(1), value(0, 1), value(0, 2, 0, DUP));
  await expectValues(app, ["1"]);
});

test("a retained message corrects a retained one, but not one that was not retained", async () => {
  const { app, wire } = await setUp();
  await deliver(wire, value(0, 1, 0, RETAINED), value(0, 2), value(0, 1, 0, RETAINED));
  await deliver(wire, value(1, 3, 0, RETAINED), value(1, 4, 0, RETAINED));
  await expectValues(app, ["2", "4"]);
});

test("on the listener, a duplicate replaces only a value from another connection", async () => {
  const mappings = [{ device: "a", key: "consumption", malo: malo(0) }];
  const feed = { name: "d", input: "listen", format: "thingsboard", unit: "kWh", tokens: { a: "t" }, mappings };
  const app = new App({ listen: { address: "127.0.0.1:0" }, feeds: [feed] });
  const port = (await app.start()).port("listen");
  const reading = (consumption, flags) => ({
    topic: "v2/t",
    payload: JSON.stringify(telemetry(1, { consumption })),
    ...flags,
  });
  await deliver(await Wire.login(port, { username: "t" }), reading(1), reading(2, RETAINED), reading(1, DUP));
  await expectValues(app, ["2"]);
  await deliver(await Wire.login(port, { username: "t" }), reading(3, DUP));
  await expectValues(app, ["3"]);
});

test("a webhook's late retry does not replace a newer delivery, unless its quality is better", async () => {
  const app = new App({ webhook: { address: "127.0.0.1:0" }, feeds: [webhookFeed()] });
  const { addresses } = await app.start();
  const post = (timestamp, ...records) =>
    fetch(`http://${addresses.webhook}/hook`, {
      method: "POST",
      body: delivery(records, { timestamp }),
      headers: { Authorization: "Bearer hook-token" },
    });
  await post("2025-03-17T06:10:00Z", record(0, 2), record(1, 2, 2), record(2, 2));
  await post("2025-03-17T07:00:00+01:00", record(0, 1), record(1, 1));
  await post("2025-03-17T06:11:00Z", record(2, 3));
  await expectValues(app, ["2", "1", "3"]);
});
