import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { iso, malo, range, seeded, slot, until } from "../support/basics.js";
import { startAedes } from "../support/brokers.js";
import { importText, line, registerLine, undo } from "../support/entering.js";
import { enerchartFeed, topicOf, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const emptyApp = () => new App({ broker: { url: "mqtt://127.0.0.1:1" }, feeds: [enerchartFeed(0)] });
const valuesOf = (app) => app.rows().map((row) => row.value);

test("export, import into an empty store and export give the same bytes, in every format and of both kinds", async () => {
  const random = seeded(1);
  const pick = (choices) => choices[random(choices.length)];
  const number = () => pick(["0", "-1.5", "1.234", "999999999999.999999", "0.000001", String(random(5000))]);
  const messwerte = range(3).flatMap((meter) =>
    range(300).map((n) => {
      const status = pick(["wahr", "vorlaeufig", "ersatzwert"]);
      const fields = {
        status,
        herkunft: status === "wahr" ? "fremd" : pick(["fremd", "mqa"]),
        profiltyp: pick(["haushalt", "gewerbe", "industrie", "unbekannt"]),
      };
      return line(21_450 + n, number(), { malo: malo(meter), ...fields, richtung: pick(["bezug", "einspeisung"]) });
    }),
  );
  const registers = range(50).map((n) => registerLine(n + random(900) / 900, number()).replace(/\.\d+Z/, "Z"));
  const first = emptyApp();
  first.write("all.jsonl", [...registers, ...messwerte.toReversed()].join(""));
  await first.lines("import", "all.jsonl", "--json");
  expect(first.sql("SELECT count(*) AS n FROM messwerte WHERE herkunft = 'mqa'")).toEqual([
    { n: messwerte.filter((one) => one.includes("mqa")).length },
  ]);
  for (const format of ["jsonl", "csv", "excel"]) {
    const second = emptyApp();
    for (const kind of ["messwert", "zaehlerstand"])
      await first.run("export", "--kind", kind, "--format", format, "-o", second.path(kind));
    expect(await second.run("import", "messwert", "zaehlerstand")).toMatchObject({ code: 0, stderr: "" });
    expect((await second.run("export")).stdout).toBe(messwerte.join(""));
    expect((await second.run("export", "--kind", "zaehlerstand")).stdout).toBe(registers.join(""));
  }
});

test("it fills empty places, replaces only when told, says what it read, and can be undone", async () => {
  const app = new OfflineApp([enerchartFeed(1)]);
  app.send(value(0, 1), value(1, 0.999));
  app.write(
    "a.jsonl",
    line(0, 1) + line(1, 0.059) + line(2, 3) + line(3, 0, { value: null, herkunft: null, status: "fehlend" }),
  );
  const counts = { new: 1, equal: 1, different: 1, skipped: 1 };
  const series = [{ meter: topicOf(0).split("/")[1], from: iso(slot(0)), to: iso(slot(3)), kwh: "4.059" }];
  expect(await app.lines("import", "a.jsonl", "--dry-run", "--json")).toMatchObject([
    { import: null, ...counts, series },
  ]);
  expect(valuesOf(app)).toEqual(["1", "0.999"]);
  expect((await app.run("import", "a.jsonl", "--note", "portal")).stdout).toMatch(
    /1 new, 1 equal, 1 different \(not stored.*1 skipped/,
  );
  expect(valuesOf(app)).toEqual(["1", "0.999", "3"]);
  await app.run("import", "a.jsonl", "--replace");
  expect(valuesOf(app)).toEqual(["1", "0.059", "3"]);
  expect((await app.run("history", "--at", iso(slot(2)))).stdout).toContain('import 1 "portal"');
  const cursor = app.journalled();
  await app.run("import", "--undo", "2");
  await app.run("import", "--undo", "1");
  expect(app.rows({}, cursor).map((row) => row.value)).toEqual(["1", "0.999", null]);
  expect(await app.lines("imports", "--json")).toMatchObject([
    { import: 1, undone: true, file: "a.jsonl", note: "portal", ...counts },
    { import: 2 },
  ]);
  expect(await app.run("import", "--undo", "1")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("undone already"),
  });
});

test.each([
  [line(1, 1).replace('"1"', '"1.50"'), /value/],
  [line(1, 1, { malo: "10000000001" }), /check digit/],
  [line(1, 1, { herkunft: "mqa" }), /must be fremd/],
  [line(1, 1).replace(":15:00", ":16:00"), /quarter hour/],
  [line(1, 1).replace("03-15", "02-30"), /not a real date/],
  [line(1, 1).slice(0, 50), /not JSON/],
  [line(0, 2), /but has 1 kWh in line 1/],
])("a bad last line is named, and nothing is stored: %s", async (bad, cause) => {
  const app = emptyApp();
  app.write("bad.jsonl", line(0, 1) + line(2, 1) + bad);
  const { code, stderr } = await app.run("import", "bad.jsonl");
  expect([code, stderr.split(" ")[0], existsSync(app.store)]).toEqual([1, "bad.jsonl:3:", false]);
  expect(stderr).toMatch(cause);
});

test("values without a mapping survive replays, join the mapping that comes, and outlive it", async () => {
  const app = new OfflineApp([enerchartFeed(0)]);
  await importText(app, line(0, 1));
  expect((await app.replay({ all: true })).differences).toEqual([]);
  await app.reload(enerchartFeed(0, { mappings: [{ topic: topicOf(0), malo: malo(0), obis: "1-1:1.9.0 P.01" }] }));
  expect(app.rows({ obis: "1-1:1.9.0 P.01" })).toHaveLength(1);
  app.send(value(0, 5), value(1, 2));
  expect(valuesOf(app)).toEqual(["5", "2"]);
  app.edit(enerchartFeed(0));
  await app.replay({ withdraw: true });
  expect(valuesOf(app)).toEqual(["1"]);
});

test("a first mapping that would push imported values out of the export waits for a person", async () => {
  const app = new OfflineApp([enerchartFeed(0)]);
  await importText(app, line(0, 1, { richtung: "einspeisung" }));
  await app.reload(enerchartFeed(1));
  expect(() => app.rows()).toThrow("stale");
});

test("a profile's values leave a MaLo whose mapping no longer covers them, once a person agrees", async () => {
  const app = new OfflineApp([enerchartFeed(1)]);
  await importText(app, "Von;kWh\n16.03.2025 23:45;1\n17.03.2025 00:00;2", { malos: [malo(0)] });
  await app.reload(enerchartFeed(0, { mappings: [{ topic: topicOf(0), malo: malo(0), last_day: "16.03.2025" }] }));
  expect(() => app.rows()).toThrow("stale");
  await app.replay();
  expect(valuesOf(app)).toEqual(["1"]);
});

test("imported quarter hours do not make a sender's daily value pass for one", async () => {
  const app = new OfflineApp([enerchartFeed(1, { interval: undefined })]);
  app.send(value(0, 96));
  await importText(
    app,
    range(96)
      .map((n) => line(n, 1))
      .join(""),
  );
  expect(valuesOf(app)).toEqual(range(95).map(() => "1"));
  app.send(value(4, 0.5));
  expect(app.table()[iso(slot(4))]).toBe("0.5");
});

test("an import that is cut short is refused by readers until a running daemon has finished it", async () => {
  const broker = await startAedes();
  const app = new OfflineApp([enerchartFeed(2)], { broker: { url: broker.url } });
  const stop = () => {
    throw new Error("killed");
  };
  await expect(importText(app, line(0, 1) + line(0, 2, { malo: malo(1) }), { onProgress: stop })).rejects.toThrow(
    "killed",
  );
  expect(() => app.rows()).toThrow("stale");
  await app.start();
  await until(() => app.state().stale.length === 0);
  await broker.publish(value(1, 7));
  await until(() => app.rows().length === 3);
  await expect(undo(app, 1, stop)).rejects.toThrow("killed");
  await until(() => app.state().stale.length === 0);
  expect(valuesOf(app)).toEqual(["7"]);
});

test("an import that is killed while it is being journalled never counts", async () => {
  const app = new OfflineApp([enerchartFeed(1)]);
  app.write("a.jsonl", line(0, 1));
  // The commit record cannot be written, so the command ends just before it.
  app.opened.db.exec("CREATE TRIGGER stop BEFORE UPDATE ON imports BEGIN SELECT raise(ABORT, 'killed'); END");
  expect((await app.run("import", "a.jsonl")).code).toBe(1);
  expect(app.journalled()).toBe(1);
  await app.replay({ all: true });
  expect([app.rows(), await app.lines("imports", "--json")]).toEqual([[], []]);
});
