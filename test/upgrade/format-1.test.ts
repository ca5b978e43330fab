import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import Sqlite from "better-sqlite3";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { iso, malo, parseLines, ROOT, slot, until } from "../support/basics.js";
import { startScriptedBroker } from "../support/brokers.js";
import { AS_SENT, enerchartFeed, topicOf, value } from "../support/feeds.js";

const FOLDER = join(ROOT, "testdata/format-1");
const unzip = (name) => gunzipSync(readFileSync(join(FOLDER, `${name}.gz`)));
const recorded = (name) => String(unzip(`outputs/${name}`));
const STORE = { "messwerte.db": "messwerte.db", "messwerte.db-wal": "messwerte.db-wal" };

/** `rules` go on every feed. The changelog's upgrade step is `AS_SENT`. */
async function setUp(files, rules = AS_SENT) {
  const config = load(readFileSync(join(FOLDER, "config.yaml"), "utf8"));
  const broker = await startScriptedBroker({ connack: () => ({ sessionPresent: true }) });
  const app = new App({
    ...config,
    broker: { url: broker.url },
    feeds: config.feeds.map((feed) => ({ ...feed, ...rules })),
  });
  for (const [name, source] of Object.entries(files)) writeFileSync(app.path(name), unzip(source));
  for (const cursor of ["early.cursor", "registers.cursor"]) copyFileSync(join(FOLDER, cursor), app.path(cursor));
  return { app, broker };
}

async function expectRecorded(app, prefix = "") {
  const output = async (...args) => (await app.run(...args)).stdout;
  expect(await output("export")).toBe(recorded(`${prefix}export`));
  expect(await output("export", "--kind", "zaehlerstand")).toBe(recorded(`${prefix}registers`));
  expect(await output("export", "--cursor-file", "early.cursor")).toBe(recorded(`${prefix}changes`));
  expect(await app.lines("history", "--json")).toMatchObject(parseLines(recorded(`${prefix}history`)));
}

const versionOf = (app) => app.sql("PRAGMA user_version")[0].user_version;

test("the daemon converts a store with commits in its WAL, and all gives what it gave", async () => {
  const { app, broker } = await setUp(STORE);
  const before = new Sqlite(app.store);
  const [{ id }] = before.prepare("SELECT value ->> '$.broker.clientId' AS id FROM meta WHERE key = 'daemon'").all();
  before.exec("CREATE VIEW mine AS SELECT count(*) AS n FROM messwerte; CREATE TABLE notes (text)");
  const daemon = await app.start();
  before.close();
  await expectRecorded(app);
  expect([versionOf(app), daemon.entries("converting the store").at(-1)]).toMatchObject([
    2,
    { unit: "series", done: 10, total: 10 },
  ]);
  expect((await app.run("export", "--kind", "zaehlerstand", "--cursor-file", "registers.cursor")).stdout).toBe(
    recorded("register-changes"),
  );
  expect((await app.run("export", "--obis", "1-1:1.9.0 G.01")).stdout).toBe(recorded("other-code"));
  expect(
    (await app.run("gaps", "--json", "--kind", "messwert", "--from", "2025-03-16", "--to", "2025-03-17")).stdout,
  ).toBe(recorded("gaps"));
  expect((await app.run("unmapped", "--json")).stdout).toBe(recorded("unmapped"));
  expect(await app.lines("rejects", "--json")).toMatchObject(
    parseLines(recorded("rejects")).map(({ message, ...rest }) => rest),
  );
  const views = [
    ...app.sql("SELECT * FROM messwerte ORDER BY malo, obis, timestamp"),
    ...app.sql("SELECT * FROM zaehlerstaende ORDER BY malo, timestamp"),
  ].map(({ meter, local_date, ...rest }) => rest);
  expect([views, app.sql("SELECT n > 0 AS works FROM mine, (SELECT count(*) FROM notes)")]).toEqual([
    JSON.parse(recorded("views")),
    [{ works: 1 }],
  ]);

  const wire = await broker.connection(0);
  expect(wire.received("connect")[0].clientId).toBe(id);
  await wire.publishAll([value(3, 999)]);
  expect([await app.values("--cursor-file", "early.cursor"), await app.lines("replay", "--all", "--json")]).toEqual([
    ["0.999"],
    [],
  ]);
});

test("without the upgrade step the new rules apply, and an old cursor withdraws what they hold", async () => {
  const { app } = await setUp(STORE, {});
  await app.start();
  const lines = await app.lines("export", "--cursor-file", "early.cursor");
  const withdrawn = lines
    .filter((row) => row.status === "fehlend" && row.malo !== malo(2))
    .map((row) => [row.malo, row.timestamp]);
  expect(withdrawn).toEqual([
    [malo(0), iso(slot(200))],
    ...[0, 1, 2, 3, 4].map((day) => [malo(3), iso(slot(day * 96))]),
  ]);
  expect(await app.lines("held", "--json")).toMatchObject([
    { cause: "implausible" },
    { cause: "interval_unknown", count: 5 },
  ]);
  expect(await app.lines("export")).toHaveLength(parseLines(recorded("export")).length - 6);
});

test("an old backup can be read as it is, replaced by a new one, and restored", async () => {
  const { app } = await setUp({ "backup.db": "backup.db", "monday.db": "backup.db" });
  app.configure({ store: "backup.db" });
  await expectRecorded(app, "backup-");
  expect([(await app.run("run")).stderr, readFileSync(app.path("backup.db"))]).toEqual([
    expect.stringContaining("messwertd restore"),
    unzip("backup.db"),
  ]);

  app.configure({ store: "messwerte.db" });
  copyFileSync(join(FOLDER, "early.cursor"), app.path("early.cursor"));
  expect((await app.run("restore", "backup.db")).code).toBe(0);
  await app.start();
  await expectRecorded(app, "backup-");
  expect((await app.run("backup", "monday.db")).code).toBe(0);
  expect(new Sqlite(app.path("monday.db"), { readonly: true }).pragma("user_version", { simple: true })).toBe(2);
});

test("a cursor that was moved on before the conversion goes on after it", async () => {
  const { app } = await setUp(STORE, {});
  const early = await app.lines("export", "--cursor-file", "early.cursor");
  expect([versionOf(app), early.length > 600]).toEqual([1, true]);
  await app.start();
  expect(await app.values("--cursor-file", "early.cursor")).toEqual(Array(6).fill(null));
});

test.each([1, 2, 5, 11])(
  "a conversion that is killed at its report number %i leaves the store as it was",
  async (nth) => {
    const { app } = await setUp(STORE);
    const dieMidway = `let [now, reports] = [0, 0]; performance.now = () => (now += 5000);
    process.stderr.write = (text) => /converting/.test(text) && ++reports === ${nth} && process.kill(process.pid, "SIGKILL");`;
    app.env.NODE_OPTIONS = `--import data:text/javascript,${encodeURIComponent(dieMidway)}`;
    expect([(await app.run("replay", "--apply")).code, versionOf(app)]).toEqual(["SIGKILL", 1]);
    app.env.NODE_OPTIONS = "";
    expect([await app.lines("replay", "--apply", "--json"), versionOf(app)]).toEqual([[], 2]);
    expect((await app.run("export")).stdout).toBe(recorded("export"));
    expect(readdirSync(app.folder).filter((name) => /partial|journal/.test(name))).toEqual([]);
  },
);

test("what format 1 had missed comes in by itself, and what it had mixed waits for replay --apply", async () => {
  const { app } = await setUp({ "messwerte.db": "outdated.db" });
  const fields = [{}, { unit: "Wh" }, { tolerance_seconds: 30 }, {}];
  app.configure({
    feeds: [enerchartFeed(0, { mappings: fields.map((more, n) => ({ topic: topicOf(n), malo: malo(n), ...more })) })],
  });
  await app.start();
  await until(async () => (await app.status()).stale.length === 3);
  expect([(await app.status()).stale, await app.values("--malo", malo(2), "--malo", malo(3))]).toEqual([
    [0, 1, 8].map(malo),
    ["7", "5"],
  ]);
  expect(app.sql(`SELECT value FROM messwerte WHERE malo = '${malo(1)}'`)).toEqual([
    { value: "310" },
    { value: "0.32" },
  ]);
  await app.lines("replay", "--apply", "--json");
  expect(await app.values()).toEqual(["7", "0.31", "0.32", "7", "5"]);
});

test("a converted store knows its past: each version of a value shows from its arrival on", async () => {
  const { app } = await setUp(STORE);
  await app.start();
  const versions = await app.lines("history", "--json", "--changed", "--kind", "messwert");
  const index = versions.findIndex(
    (one, i) =>
      versions[i + 1]?.timestamp === one.timestamp &&
      !one.replayed_at &&
      !versions[i + 1].replayed_at &&
      one.received_at < versions[i + 1].received_at,
  );
  for (const { malo, obis, timestamp, value, received_at } of [versions[index], versions[index + 1]]) {
    const span = ["--from", timestamp, "--to", new Date(Date.parse(timestamp) + 900_000).toISOString()];
    const totals = await app.lines("totals", "--json", "--malo", malo, "--obis", obis, ...span, "--as-of", received_at);
    expect(totals).toMatchObject([{ kwh: value, complete: true, changed_at: received_at }]);
  }
});
