import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { randomConfig, randomMessages } from "../replay/scenarios.js";
import { App, execute } from "../support/app.js";
import { freePort, iso, malo, range, seeded, slot, until } from "../support/basics.js";
import { onCleanup } from "../support/cleanup.js";
import { eraseIn } from "../support/custody.js";
import { blocks } from "../support/docs.js";
import { delivery, enerchartFeed, record, topicOf, value, webhookFeed } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";
import { PASSWORD, Postgres } from "../support/postgres.js";

const VIEWS = ["messwerte", "zaehlerstaende"];
const AS_IN_SQLITE = `jsonb_build_object('value', trim_scale(value)::text, 'exported', exported::int,
  'timestamp', to_char("timestamp" AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'))`;

const sorted = (rows) => rows.map((row) => JSON.stringify(row, Object.keys(row).sort())).sort();
const viewsOf = (...apps) => VIEWS.map((view) => sorted(apps.flatMap((app) => app.sql(`SELECT * FROM ${view}`))));
const tablesOf = (server) =>
  Promise.all(
    VIEWS.map(async (table) =>
      sorted(
        (await server.query(`SELECT to_jsonb(t) || ${AS_IN_SQLITE} AS row FROM ${table} t`)).map(({ row }) => row),
      ),
    ),
  );

function mirrored(app, server) {
  app.write("mirror.pass", `${PASSWORD}\n`);
  app.configure({ mirror: { url: server.url, password_file: "mirror.pass" } });
  return app;
}

const feedOf = (...mappings) => enerchartFeed(0, { mappings });
const meter = (n, fields = {}) => ({ topic: topicOf(n), malo: malo(n), ...fields });

test("an erasure of a customer, and retention, reach the tables", async () => {
  const server = await Postgres.create();
  const app = mirrored(new OfflineApp([feedOf(meter(0), meter(1))]), server);
  app.sendAll(range(200).flatMap((n) => [value(n, n), value(n, n, 1)]));
  app.spawn(["mirror", "--follow"]);
  const untilRows = (count) =>
    until(async () => (await tablesOf(server).catch(() => [[]]))[0].length === count, 60_000);
  await untilRows(400);
  app.edit(feedOf(meter(1)));
  await eraseIn(app, { malos: [malo(0)] });
  await untilRows(200);
  await eraseIn(app, { to: slot(96) });
  await untilRows(104);
  await until(async () => (await server.query("SELECT malo FROM messwertd_series")).length === 1);
  expect(await tablesOf(server)).toEqual(viewsOf(app));
});

test("the tables follow new values, corrections, withdrawals, meters and the time zone", async () => {
  const server = await Postgres.create();
  const app = mirrored(new OfflineApp([feedOf(meter(0), meter(1))]), server);
  const expectPass = async (rows) => {
    expect(await app.run("mirror")).toMatchObject({ code: 0, stdout: expect.stringMatching(`^${rows} rows? written`) });
    expect(await tablesOf(server)).toEqual(viewsOf(app));
  };
  await expectPass(0);
  app.sendAll([...range(96 * 130).map((n) => value(n, 0.001 * n)), value(0, "-999999999999.999999", 1)]);
  await expectPass("12,481");
  await expectPass(0);
  app.send(value(5, 7), value(1, 2, 1));
  await expectPass(2);
  app.remap(feedOf(meter(0, { valid_to: iso(slot(10)) }), meter(1)));
  await app.replay();
  await expectPass(0);
  app.remap(feedOf(meter(0, { valid_to: iso(slot(10)), meter: "a\\N\tb\nc'" }), meter(1)));
  await expectPass(10);
  app.configure({ timezone: "America/New_York" });
  app.edit(feedOf(meter(1)));
  await app.replay({ withdraw: true });
  await expectPass(2);
  expect(await server.query("SELECT malo FROM messwertd_series")).toEqual([{ malo: malo(1) }]);
  const [query] = blocks("docs/mirror.md", "sql").filter((sql) => sql.includes("$__timeFilter"));
  const asGrafanaDoes = query.replace(/\$__timeFilter\((.*?)\)/, "$1 < now()").replace("68283561554", malo(1));
  expect(await server.query(asGrafanaDoes)).toHaveLength(2);
});

test("a restored store is refused until it starts over", async () => {
  const server = await Postgres.create();
  const app = mirrored(new OfflineApp([enerchartFeed()]), server);
  app.send(value(0, 1));
  await app.run("backup", "copy.db");
  app.send(value(0, 2), value(1, 2));
  await app.run("mirror");
  const newer = await tablesOf(server);
  app.opened.close();
  expect((await app.run("restore", "copy.db")).code).toBe(0);
  app.restart();
  app.send(value(2, 3), value(3, 3), value(4, 3));
  expect(await app.run("mirror")).toMatchObject({ code: 1, stderr: expect.stringMatching(/restored.*--start-over/) });
  expect(await tablesOf(server)).toEqual(newer);
  expect((await app.run("mirror", "--start-over")).code).toBe(0);
  expect(await tablesOf(server)).toEqual(viewsOf(app));
});

test("a series belongs to one store, until that gives it up or another takes it over", async () => {
  const server = await Postgres.create();
  const [first, second] = [2, 3].map((meters) => mirrored(new OfflineApp([enerchartFeed(meters)]), server));
  first.send(value(0, 1, 0), value(0, 1, 1));
  second.send(value(1, 2, 1), value(1, 2, 2));
  await first.run("mirror");
  const refusal = (holder) => ({ code: 1, stderr: expect.stringMatching(`${holder.store}.*${malo(1)} 1-1:1.9.0`) });
  const values = async () => (await server.query("SELECT kwh FROM messwerte ORDER BY malo")).map(({ kwh }) => kwh);
  expect([await second.run("mirror"), await values()]).toMatchObject([refusal(first), [1, 1, 2]]);
  expect([await second.run("mirror", "--start-over"), await values()]).toMatchObject([{ code: 0 }, [1, 2, 2]]);
  first.send(value(0, 5, 0), value(0, 5, 1));
  expect([await first.run("mirror"), await values()]).toMatchObject([refusal(second), [5, 2, 2]]);
  second.remap(feedOf(meter(2)));
  await second.replay({ withdraw: true });
  expect([(await second.run("mirror")).code, (await first.run("mirror")).code]).toEqual([0, 0]);
  expect(await tablesOf(server)).toEqual(viewsOf(first, second));
});

test("a wrong password, another program's table and a second mirror are named, and no secret is", async () => {
  const server = await Postgres.create();
  const app = mirrored(new OfflineApp([enerchartFeed()]), server);
  await server.query("CREATE TABLE messwerte (other text)");
  expect((await app.run("mirror")).stderr).toContain('"messwerte" already exists');
  await server.query("DROP TABLE messwerte");
  app.spawn(["mirror", "--follow"]);
  await until(() =>
    server.query("SELECT FROM messwertd_stores").then(
      (rows) => rows.length,
      () => false,
    ),
  );
  expect((await app.run("mirror")).stderr).toContain("another messwertd mirror is running");
  app.write("mirror.pass", "not-this-one");
  const { code, stderr } = await app.run("mirror");
  expect([code, stderr.includes("password authentication failed"), stderr.includes("not-this-one")]).toEqual([
    1,
    true,
    false,
  ]);
});

async function liveApp(server) {
  const [port, http] = [await freePort(), { address: "127.0.0.1:0" }];
  const mappings = webhookFeed().mappings.map((mapping) => ({ ...mapping, malo: malo(100) }));
  const feeds = [webhookFeed(undefined, { mappings })];
  const app = mirrored(new App({ webhook: { address: `127.0.0.1:${port}` }, http, feeds }), server);
  const headers = { authorization: "Bearer hook-token" };
  const post = (records) =>
    fetch(`http://127.0.0.1:${port}/hook`, { method: "POST", headers, body: delivery(records) });
  return { app, post };
}

test("a database that hangs holds no read on the store, and shows as lag", async () => {
  const server = await Postgres.create();
  const { app, post } = await liveApp(server);
  const daemon = await app.start();
  await post([record(0, 1)]);
  app.spawn(["mirror", "--follow"]);
  await until(async () => (await daemon.metric("mirror_lag_seconds")) === 0);
  const blocker = await server.connect();
  onCleanup(() => blocker.end());
  await blocker.query("BEGIN; LOCK TABLE messwerte");
  await post([record(1, 1)]);
  await until(async () => (await server.query("SELECT FROM pg_locks WHERE NOT granted")).length > 0);
  expect((await post([record(2, 1)])).ok).toBe(true);
  const { stdout } = await execute("sqlite3", ["-cmd", ".timeout 5000", app.store, "PRAGMA wal_checkpoint(TRUNCATE)"]);
  expect(stdout).toBe("0|0|0\n");
  await until(async () => (await daemon.metric("mirror_lag_seconds")) > 0);
  await blocker.query("ROLLBACK");
  await until(async () => (await daemon.metric("mirror_lag_seconds")) === 0);
  expect(await tablesOf(server)).toEqual(viewsOf(app));
});

test("with two stores writing, the mirror equals the views after kills of itself, the daemon and PostgreSQL", async () => {
  const random = seeded(Number(process.env.MIRROR_SEED ?? 1));
  const server = await Postgres.create();
  const { app: live, post } = await liveApp(server);
  let daemon = await live.start();
  let choices = randomConfig.edit(random, undefined, false);
  const edited = mirrored(new OfflineApp(randomConfig.feeds(choices)), server);
  const follow = (app) => app.spawn(["mirror", "--follow"], { stdio: "ignore" });
  const apps = [live, edited];
  const mirrors = apps.map(follow);
  const killMirror = async (index) => {
    // At best in the middle of a transaction.
    const isAtWork = async () =>
      (await server.query("SELECT FROM pg_stat_activity WHERE backend_xid IS NOT NULL")).length;
    await until(isAtWork, 1500, 1).catch(() => {});
    mirrors[index].kill("SIGKILL");
    mirrors[index] = follow(apps[index]);
  };
  const faults = [
    () => killMirror(0),
    () => killMirror(1),
    async () => {
      await daemon.kill();
      daemon = await live.start();
    },
    async () => {
      await server.crash();
      await server.start();
    },
  ];
  for (const round of range(24)) {
    const first = random(5000);
    const posted = post(range(2000).map((n) => record(first + n, random(50) === 0 ? 9e7 : random(4)))).catch(() => {});
    for (const _ of range(5)) edited.sendAll(randomMessages(random, false));
    choices = randomConfig.edit(random, choices, false);
    edited.remap(...randomConfig.feeds(choices));
    if (random(3) > 0) await edited.replay({ withdraw: true });
    await sleep(random(1200));
    await faults[(round + random(2)) % faults.length]();
    await posted;
  }
  const expected = viewsOf(...apps);
  expect(expected[0].length).toBeGreaterThan(3000);
  const isEqual = async () => String(await tablesOf(server).catch(() => "")) === String(expected);
  await until(isEqual, 60_000, 500).catch(() => {});
  expect(await tablesOf(server)).toEqual(expected);
});
