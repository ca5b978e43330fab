import { setTimeout as sleep } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import mqtt from "mqtt";
import { expect, test } from "vitest";
import { App, execute } from "../support/app.js";
import { iso, malo, range, seeded, slot, until } from "../support/basics.js";
import { QUEUEING, startMosquitto, startRelay } from "../support/brokers.js";
import { onCleanup } from "../support/cleanup.js";
import { enerchartFeed, topicOf, value } from "../support/feeds.js";
import { smallDisk } from "../support/small-disk.js";

const appOn = (broker, meters = 1, settings = {}) =>
  new App({ broker: { url: broker.url, ...settings }, feeds: [enerchartFeed(meters)] });
const day = (meters, val) => range(meters * 96).map((i) => value(i % 96, val(i), Math.floor(i / 96)));
const pub = (broker, { topic, payload }, ...flags) =>
  execute("mosquitto_pub", ["-h", "127.0.0.1", "-p", broker.port, "-t", topic, "-m", payload, ...flags]);

test.each(["5", "3.1.1"])(
  "kill -9 at random moments in a backlog with corrections loses nothing, under MQTT %s",
  async (version) => {
    const broker = await startMosquitto(QUEUEING);
    const app = appOn(broker, 500, { mqtt_version: version });
    await (await app.start()).stop();
    await broker.publish([...day(500, () => 0.5), ...day(500, (i) => i), value(96, 1, 499)]);
    const random = seeded(12);
    const cutShort = [];
    for (const _ of range(5)) {
      const before = app.journalled();
      const daemon = app.launch();
      await until(
        () => app.journalled() > before || app.sql(`SELECT 1 FROM messwerte WHERE unix_time = ${slot(96)}`).length,
        60_000,
        1,
      );
      await sleep(random(15));
      await daemon.kill();
      cutShort.push(app.journalled() < 96_000);
    }
    expect(cutShort[0]).toBe(true);
    await app.start();
    await broker.publish([value(97, 2, 499)]);
    await until(async () => (await app.values("--from", iso(slot(97)))).length > 0, 120_000);
    expect(await app.values()).toEqual([...range(48_000).map(String), "1", "2"]);
    expect((await app.status()).mqtt_version).toBe(version);
  },
);

test("mosquitto_pub's values arrive after a restart with no client id configured", async () => {
  const broker = await startMosquitto();
  const app = appOn(broker);
  await (await app.start()).stop();
  await pub(broker, value(0, 0.31), "-q", "1");
  await app.start();
  await app.untilJournalled(1);
  expect(await app.lines("export")).toMatchObject([{ malo: malo(0), value: "0.31" }]);
});

test.each(["5", "3.1.1"])(
  "a retained value is stored once and never undoes its correction, under MQTT %s",
  async (version) => {
    const broker = await startMosquitto();
    const app = appOn(broker, 1, { mqtt_version: version });
    await pub(broker, value(0, 1), "-q", "1", "-r");
    const daemon = await app.start();
    await app.untilJournalled(1);
    expect(await app.values()).toEqual(["1"]);
    await broker.publish([value(0, 2)]);
    await app.untilJournalled(2);
    await daemon.stop();
    await app.start();
    await broker.publish([value(1, 3)]);
    await until(async () => (await app.values()).length === 2);
    expect(await app.values()).toEqual(["2", "3"]);
    expect(await app.lines("rejects", "--json")).toHaveLength(version === "5" ? 0 : 1);
  },
);

test.each([48_000, 96_000])("a burst of %i through a stock broker arrives whole", async (count) => {
  const broker = await startMosquitto();
  const app = appOn(broker, count / 96);
  await app.start();
  await broker.publish(
    day(count / 96, (i) => i),
    { window: 65_000 },
  );
  await app.untilJournalled(count).catch(() => {});
  expect(broker.log).not.toContain("dropped");
  expect(await app.values()).toEqual(range(count).map(String));
});

test.each([1, 20, 1000])("a window of %i does not stall", async (window) => {
  const broker = await startMosquitto([...QUEUEING, `max_inflight_messages ${window}`]);
  const app = appOn(broker, 50, { mqtt_version: "3.1.1" });
  await (await app.start()).stop();
  await broker.publish(
    day(50, (i) => i),
    { window: 1 },
  );
  await app.start();
  await app.untilJournalled(4800, 60_000);
  expect(await app.values()).toEqual(range(4800).map(String));
});

test("1,100 broken messages do not block the good one behind them", async () => {
  const broker = await startMosquitto();
  const app = appOn(broker);
  const daemon = await app.start();
  await broker.publish([...range(1100).map((n) => value(n, "nan")), value(0, 1)]);
  await app.untilJournalled(1101);
  expect([await app.values(), (await app.status()).totals.rejects, daemon.entries("rejected").length]).toEqual([
    ["1"],
    1100,
    1,
  ]);
});

test("days of 92 and 100 quarter hours have no false gap and no collision", async () => {
  const broker = await startMosquitto();
  const app = appOn(broker);
  await app.start();
  const days = [
    ["2025-03-30T00:00:00+01:00", "2025-03-31", 92],
    ["2025-10-26T00:00:00+02:00", "2025-10-27", 100],
  ];
  const message = (from, n) => ({
    topic: topicOf(0),
    payload: `{"val":${n},"ts":${Date.parse(from) / 1000 + n * 900}}`,
  });
  await broker.publish(days.flatMap(([from, , length]) => range(length).map((n) => message(from, n))));
  await app.untilJournalled(192);
  for (const [from, to, length] of days) {
    const flags = ["--from", from.slice(0, 10), "--to", to];
    expect([await app.values(...flags), await app.lines("gaps", "--json", ...flags)]).toEqual([
      range(length).map(String),
      [],
    ]);
  }
});

test("a correction wins although the write of its predecessor failed, also across a kill", async () => {
  const broker = await startMosquitto();
  const app = appOn(broker);
  const daemon = await app.start();
  const sql = (text) => new Sqlite(app.store).exec(text).close();
  sql(
    "CREATE TRIGGER fault BEFORE INSERT ON blocks WHEN new.vals = '1' BEGIN SELECT RAISE(ABORT, 'write failed'); END",
  );
  await broker.publish([value(0, 1)]);
  await daemon.logged("the store cannot be written");
  await broker.publish([value(0, 2)]);
  await daemon.kill();
  expect(app.journalled()).toBe(0);
  sql("DROP TRIGGER fault");
  await app.start();
  await app.untilJournalled(2);
  expect(await app.values()).toEqual(["2"]);
});

test("a link that drops between commit and ack loses nothing", async () => {
  const broker = await startMosquitto();
  const relay = await startRelay(broker.port);
  const app = appOn(relay);
  await app.start();
  relay.swallowing = true;
  await broker.publish([value(0, 1), value(0, 2)]);
  await app.untilJournalled(2);
  relay.cut();
  relay.swallowing = false;
  await broker.publish([value(0, 3)]);
  await app.untilJournalled(5);
  expect(await app.values()).toEqual(["3"]);
});

test("on a full disk nothing is acknowledged, and the daemon recovers by itself", async () => {
  const [broker, disk] = [await startMosquitto(QUEUEING), smallDisk(16)];
  const app = new App(
    { broker: { url: broker.url }, http: { address: "127.0.0.1:0" }, feeds: [enerchartFeed(200)] },
    disk.folder,
  );
  const daemon = await app.start();
  disk.fill();
  await broker.publish([...day(200, () => 0.5), ...day(200, (i) => i)]);
  expect((await daemon.logged("the store cannot be written")).cause).toContain("SQLITE_FULL");
  expect([(await daemon.get("/readyz")).status, (await daemon.get("/healthz")).status]).toEqual([503, 200]);
  disk.makeRoom();
  await app.untilJournalled(38_400);
  expect(await app.values()).toEqual(range(19_200).map(String));
  expect([(await daemon.get("/readyz")).status, app.sql("PRAGMA integrity_check")]).toEqual([
    200,
    [{ integrity_check: "ok" }],
  ]);
});

test("after a broker restart the session resumes; without persistence its loss is reported", async () => {
  for (const settings of [QUEUEING, []]) {
    const broker = await startMosquitto(settings);
    const app = appOn(broker);
    const daemon = await app.start();
    await broker.stop();
    await daemon.logged("cannot connect to the broker");
    await broker.start();
    await until(async () => (await app.status()).ready);
    await broker.publish([value(0, 1)]);
    await app.untilJournalled(1);
    expect(daemon.entries("the broker has lost our session")).toHaveLength(settings === QUEUEING ? 0 : 1);
  }
});

test("with another client on its id, the daemon backs off and names the likely cause", async () => {
  const broker = await startMosquitto();
  const daemon = await appOn(broker, 1, { client_id: "twin" }).start();
  const twin = mqtt.connect(broker.url, { clientId: "twin", clean: false, reconnectPeriod: 20 }).on("error", () => {});
  onCleanup(() => twin.end(true));
  expect((await daemon.logged("the broker keeps ending our connection")).cause).toContain("same client id (twin)");
});

test("a publisher's QoS 2 and 0 are stored in order", async () => {
  const broker = await startMosquitto();
  const app = appOn(broker);
  await app.start();
  for (const [n, qos] of ["2", "0", "2"].entries()) {
    await pub(broker, value(0, n), "-q", qos);
    await app.untilJournalled(n + 1);
  }
  expect((await app.lines("history", "--json")).map((version) => version.value)).toEqual(["0", "1", "2"]);
});

test("a 200 MB payload is one reject, costs no memory, and does not come again", async () => {
  const broker = await startMosquitto();
  const app = appOn(broker);
  const daemon = await app.start();
  await broker.publish([{ topic: topicOf(0), payload: Buffer.alloc(200e6, "x") }, value(0, 1)]);
  await app.untilJournalled(2, 60_000);
  expect(daemon.megabytes()).toBeLessThan(200);
  await daemon.stop();
  await app.start();
  await broker.publish([value(1, 2)]);
  await app.untilJournalled(3);
  expect([await app.values(), await app.lines("rejects", "--summary", "--json")]).toMatchObject([
    ["1", "2"],
    [{ code: "too_large", count: 1 }],
  ]);
});
