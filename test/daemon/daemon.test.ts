import { once } from "node:events";
import { statSync } from "node:fs";
import { expect, test } from "vitest";
import { App, execute } from "../support/app.js";
import { freePort, malo, parseLines, ROOT, range, slot, until } from "../support/basics.js";
import { startAedes, startScriptedBroker } from "../support/brokers.js";
import { enerchartFeed, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

async function setUp(options = {}) {
  const broker = await startScriptedBroker();
  const app = new App({ broker: { url: broker.url }, http: { address: "127.0.0.1:0" }, feeds: [enerchartFeed()] });
  const daemon = await app.start(options);
  return { broker, app, daemon, wire: await broker.connection(0) };
}

test("a second daemon on the same store refuses to start, and a killed one leaves no lock behind", async () => {
  const { app, daemon } = await setUp();
  expect(await app.run("run")).toMatchObject({ code: 1, stderr: expect.stringContaining("already running") });
  await daemon.kill();
  await app.start();
});

test("a reload in mid-stream loses nothing and applies the new mappings", async () => {
  const { broker, app, daemon, wire } = await setUp();
  const stream = wire.publishAll(
    range(3000).map((n) => value(n, 1)),
    3,
  );
  app.configure({ feeds: [enerchartFeed(2)] });
  await daemon.reload();
  expect(await stream).toBe(3000);
  await wire.publishAll([value(0, 2, 1)]);
  expect(await app.values()).toEqual([...Array(3000).fill("1"), "2"]);
  expect(broker.connections).toHaveLength(1);
});

test("a broken config, a port that is taken and another store each leave the old config running", async () => {
  const { broker, app, daemon, wire } = await setUp();
  const good = { ...app.config, listen: undefined };
  const faults = [
    [{ feeds: [enerchartFeed(1, { unit: "Watt" })] }, /config.yaml:\d+: feeds\[0\].unit/],
    [
      { feeds: [enerchartFeed(1, { unit: "Wh" })], listen: { address: new URL(broker.url).host } },
      /listen.address: cannot listen/,
    ],
    [{ store: "other.db" }, /restart/],
  ];
  for (const [change, cause] of faults) {
    app.configure({ ...good, ...change });
    expect((await daemon.reload("reload failed, keeping the old config")).cause).toMatch(cause);
  }
  app.configure({ ...good, unti: "Wh" });
  expect((await app.run("status")).stderr).toContain(`(pid ${daemon.child.pid}) still runs`);
  expect((await app.run("backup", "copy.db")).code).toBe(0);
  app.configure({ ...good, unti: undefined });
  await wire.publishAll([value(0, 5)]);
  expect([await app.values(), await daemon.metric("config_loaded"), await daemon.metric("ready")]).toEqual([
    ["5"],
    0,
    1,
  ]);
  expect((await app.status()).problems.map(({ code }) => code)).toContain("reload_failed");
  await daemon.reload();
  expect(await daemon.metric("config_loaded")).toBe(1);
});

test("a reload can move to another broker and another port", async () => {
  const { app, daemon, wire } = await setUp();
  const [other, port] = [await startScriptedBroker(), await freePort()];
  app.configure({ broker: { url: other.url }, http: { address: `127.0.0.1:${port}` } });
  await daemon.reload();
  await wire.next("disconnect");
  await (await other.connection(0)).publishAll([value(0, 1)]);
  expect([await app.values(), (await fetch(`http://127.0.0.1:${port}/healthz`)).status]).toEqual([["1"], 200]);
  await expect(daemon.get("/healthz")).rejects.toThrow();
});

test("silence, rejects and values show in status and in the metrics, with no label for a meter", async () => {
  const { app, daemon, wire } = await setUp();
  expect((await app.status()).problems.map(({ code }) => code)).toEqual(["nothing_arrives", "silent"]);
  expect((await app.run("status", "--fail")).code).toBe(1);
  expect([await daemon.metric("last_message_timestamp_seconds"), await daemon.metric("series_silent")]).toEqual([0, 1]);
  await wire.publishAll([value(0, 1), value(0, 2), value(0, "null"), value(0, 1, 9)]);
  const text = await (await daemon.get("/metrics")).text();
  expect(text.split("\n")).toEqual(
    expect.arrayContaining([
      'messwertd_messages_total{input="broker"} 4',
      'messwertd_values_total{feed="energiedaten",outcome="changed"} 1',
      'messwertd_rejects_total{feed="energiedaten",code="no_value"} 1',
      'messwertd_unmapped_total{feed="energiedaten"} 1',
    ]),
  );
  expect(text).not.toMatch(new RegExp(`${malo(0)}|AT000`));
  expect(await daemon.metric("last_message_timestamp_seconds")).toBeGreaterThan(Date.now() / 1000 - 60);
});

test("gaps show in the metrics", async () => {
  const { daemon, wire } = await setUp();
  const now = Math.floor((Date.now() / 1000 - slot(0)) / 900);
  await wire.publishAll([value(now - 4, 1), value(now - 1, 1)]);
  await until(() => daemon.metric('problem{code="gaps"}'));
  expect(await daemon.metric('problem{code="silent"}')).toBeUndefined();
});

test("with a clock far in the past the cause is named, and replay brings the values in", async () => {
  const { app, daemon, wire } = await setUp({ nodeArgs: ["--import", "data:text/javascript,Date.now=()=>86400000"] });
  await wire.publishAll([value(0, 1), value(0, 2)]);
  expect((await app.lines("rejects", "--json"))[0].message).toMatch(/this machine's clock \(1970-01-02.*run replay/);
  await daemon.stop();
  await app.start();
  await app.run("replay", "--apply");
  expect([await app.values(), await app.lines("rejects", "--json")]).toEqual([["2"], []]);
});

test("a reload brings in a late meter by itself, also after a kill, and the API never gives a part of it", async () => {
  const { app, daemon, wire } = await setUp();
  await wire.publishAll([1, 2].flatMap((meter) => range(2000).map((n) => value(n, 1, meter))));
  app.configure({ feeds: [enerchartFeed(2)] });
  expect((await daemon.get("/api/export")).status).toBe(409);
  await daemon.reload();
  expect(parseLines(await (await daemon.get("/api/export")).text())).toHaveLength(2000);
  expect(await daemon.logged("brought in a config edit")).toMatchObject({ malos: 1 });

  app.configure({ feeds: [enerchartFeed(3)] });
  await daemon.reload();
  await daemon.kill();
  await app.start();
  expect([(await app.values()).length, await app.lines("unmapped", "--json")]).toEqual([4000, []]);
});

test("replay --apply reloads the daemon itself, beside live intake", async () => {
  const { app, daemon, wire } = await setUp();
  await wire.publishAll([value(0, 310)]);
  app.configure({ feeds: [enerchartFeed(1, { unit: "Wh" })] });
  expect((await app.run("check")).stdout).toContain(
    `stale, as the config gives other rows than are stored: ${malo(0)}`,
  );
  const stream = wire.publishAll(
    range(2000).map((n) => value(1, n + 1)),
    1,
  );
  expect(await app.lines("replay", "--apply", "--json")).toMatchObject([{ malo: malo(0), added: 0, withdrawn: 0 }]);
  await stream;
  expect([await app.values(), daemon.entries("reloaded").length]).toEqual([["0.31", "2"], 1]);
});

test("an altering edit shows in the log and the metrics until it is applied", async () => {
  const { app, daemon, wire } = await setUp();
  await wire.publishAll([value(0, 310)]);
  app.configure({ feeds: [enerchartFeed(1, { unit: "Wh" })] });
  await daemon.reload();
  expect([(await daemon.logged("MaLos are stale")).malos, await daemon.metric("malos_stale")]).toEqual([malo(0), 1]);
  await app.lines("replay", "--apply", "--json");
  await until(async () => (await daemon.metric("malos_stale")) === 0);
});

test("replay --apply changes nothing if the daemon refuses the config", async () => {
  const { broker, app, wire } = await setUp();
  await wire.publishAll([value(0, 310)]);
  app.configure({ feeds: [enerchartFeed(1, { unit: "Wh" })], listen: { address: new URL(broker.url).host } });
  expect(await app.run("replay", "--apply")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("cannot listen"),
  });
  expect(app.sql("SELECT value FROM messwerte")).toEqual([{ value: "310" }]);
});

test("a replay that is killed between two transactions leaves every MaLo either mended or as it was", async () => {
  const app = new OfflineApp([enerchartFeed(3)]);
  app.sendAll(range(3).map((meter) => value(0, 1000, meter)));
  app.remap(enerchartFeed(3, { unit: "Wh" }));
  // A clock that jumps makes each transaction one step long, and a report of progress ends the process.
  const dieMidway = `let now = 0; performance.now = () => (now += 5000);
    process.stderr.write = (text) => /comparing 66/.test(text) && process.kill(process.pid, "SIGKILL");`;
  app.env.NODE_OPTIONS = `--import data:text/javascript,${encodeURIComponent(dieMidway)}`;
  expect((await app.run("replay", "--apply")).code).toBe("SIGKILL");
  app.env.NODE_OPTIONS = "";
  expect([(await app.status()).stale, app.sql("SELECT value FROM messwerte ORDER BY malo")]).toEqual([
    [malo(2)],
    [{ value: "1" }, { value: "1" }, { value: "1000" }],
  ]);
  expect(await app.lines("replay", "--apply", "--json")).toMatchObject([{ malo: malo(2), changed: 1 }]);
  expect(await app.values()).toEqual(["1", "1", "1"]);
});

test("intake goes on beside a stalled export, and the WAL shrinks afterwards", async () => {
  const { app, wire } = await setUp();
  await wire.publishAll(range(20_000).map((n) => value(n, 1)));
  const stalled = app.spawn(["export"]);
  await once(stalled.stdout, "readable");
  const walBytes = () => statSync(`${app.store}-wal`).size;
  for (let round = 2; walBytes() < 20e6; round++)
    expect(
      await wire.publishAll(
        range(200).map((n) => value(n * 96, round)),
        1,
      ),
    ).toBe(200);
  stalled.stdout.resume();
  expect(await stalled.exited).toBe(0);
  await until(() => walBytes() < 1e6);
});

test("the main thread does not load the store, which would cost memory", async () => {
  const modules = [
    "daemon/daemon",
    "inputs/broker/subscriber",
    "inputs/listener/listener",
    "inputs/webhook/webhook",
    "http/server",
  ];
  const script = `${modules.map((name) => `import "./dist/${name}.js";`).join("")}
    import { require } from "./dist/common/package.js"; console.log(Object.keys(require.cache).join())`;
  const { stdout } = await execute(process.execPath, ["--input-type=module", "-e", script], { cwd: ROOT });
  expect([stdout.includes("/prom-client/"), stdout.includes("/better-sqlite3/")]).toEqual([true, false]);
});

test("a retained replay does not undo a correction", async () => {
  const broker = await startAedes();
  const app = new App({ broker: { url: broker.url }, feeds: [enerchartFeed()] });
  await broker.publish(value(0, 1, 0, { retain: true }));
  const daemon = await app.start();
  await app.untilJournalled(1);
  await broker.publish(value(0, 2));
  await app.untilJournalled(2);
  await daemon.stop();
  broker.aedes.persistence.cleanSubscriptions({
    id: (await app.sql("SELECT value ->> '$.broker.clientId' AS id FROM meta WHERE key = 'daemon'"))[0].id,
  });
  await app.start();
  await app.untilJournalled(3);
  expect([await app.values(), await app.lines("rejects", "--json")]).toMatchObject([
    ["2"],
    [{ code: "retained_conflict" }],
  ]);
});
