import { once } from "node:events";
import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { iso, malo, parseLines, range, slot, T0, until } from "../support/basics.js";
import { enerchartFeed, topicOf, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const at = (instant, val, meter = 0) => ({ topic: topicOf(meter), payload: `{"val":${val},"ts":"${instant}"}` });

function largeApp() {
  const app = new OfflineApp([enerchartFeed(2)]);
  app.sendAll(range(30_000).map((n) => value(n, n)));
  return app;
}

test("filters are half-open, in local days, and --malo may be repeated", async () => {
  const app = new OfflineApp([enerchartFeed(3)]);
  app.sendAll([2, 1, 0].flatMap((meter) => [96, 95, 0, -1].map((n) => value(n, n, meter))));
  const rows = await app.lines(
    "export",
    "--malo",
    malo(2),
    "--malo",
    malo(0),
    "--from",
    "2025-03-16",
    "--to",
    "17.03.2025",
  );
  expect(rows.map((row) => [row.malo, row.value])).toEqual([
    [malo(0), "0"],
    [malo(0), "95"],
    [malo(2), "0"],
    [malo(2), "95"],
  ]);
  app.now = slot(100) * 1000;
  expect(Object.values(app.table({ malo: [malo(1)], from: "yesterday", to: "today" }))).toEqual(["0", "95"]);
});

test("only one OBIS code of a MaLo is exported, and --obis reaches the others", () => {
  const mappings = [
    { topic: topicOf(0), malo: malo(0), obis: "1-1:1.9.0 G.01", export: false },
    { topic: topicOf(1), malo: malo(0), obis: "1-1:1.9.0 P.01" },
  ];
  const app = new OfflineApp([enerchartFeed(0, { mappings })]);
  app.send(value(0, 5, 0), value(1, 6, 0), value(0, 3, 1));
  expect(app.table({ fill: true, to: iso(slot(2)) })).toEqual({ [iso(T0)]: "3", [iso(slot(1))]: null });
  expect(Object.values(app.table({ obis: "01-01:1.9.0*255 g.01" }))).toEqual(["5", "6"]);
});

test("--fill writes valid fehlend rows, also for a meter that never sent", async () => {
  const app = new OfflineApp([enerchartFeed(2, { profiltyp: "haushalt" })]);
  app.send(value(1, 1), value(95, 2));
  await app.run("export", "--fill", "--from", "2025-03-16", "--to", "2025-03-17", "--output", "out.jsonl");
  const rows = parseLines(app.read("out.jsonl"));
  expect(rows.map((row) => row.malo + row.timestamp)).toEqual(
    [0, 1].flatMap((meter) => range(96).map((n) => malo(meter) + iso(slot(n)))),
  );
  expect(rows.filter((row) => row.status !== "fehlend").map((row) => row.value)).toEqual(["1", "2"]);
  expect(rows[0]).toMatchObject({ value: null, herkunft: null, profiltyp: "haushalt", richtung: "bezug" });
  expect(await app.run("validate", "out.jsonl")).toMatchObject({ code: 0, stderr: "192 lines, all valid\n" });
});

test("CSV has local time with its offset, through the repeated hour and midnight", () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.send(at("2025-10-26T00:45:00Z", 1.234), at("2025-10-26T01:00:00Z", -2), at("2025-10-26T23:00:00Z", 3));
  expect(app.text({ format: "csv" }).split("\n")).toEqual([
    "malo,timestamp,value,status,herkunft,profiltyp,richtung",
    `${malo(0)},2025-10-26T02:45:00+02:00,1.234,vorlaeufig,fremd,unbekannt,bezug`,
    `${malo(0)},2025-10-26T02:00:00+01:00,-2,vorlaeufig,fremd,unbekannt,bezug`,
    `${malo(0)},2025-10-27T00:00:00+01:00,3,vorlaeufig,fremd,unbekannt,bezug`,
    "",
  ]);
  expect(
    app
      .text({ format: "excel", fill: true, from: "2025-10-26T00:30:00Z", to: "2025-10-26T01:00:00Z" })
      .split("\n")
      .slice(1, 3),
  ).toEqual([
    `${malo(0)};2025-10-26T02:30:00+02:00;;fehlend;;unbekannt;bezug`,
    `${malo(0)};2025-10-26T02:45:00+02:00;1,234;vorlaeufig;fremd;unbekannt;bezug`,
  ]);
});

test("an hour of register readings, one a second and in reverse, comes out in order", () => {
  const app = new OfflineApp([enerchartFeed(0, { mappings: [{ topic: topicOf(0), malo: malo(0), obis: "1.8.0" }] })]);
  app.sendAll(range(3700).map((n) => at(iso(T0 + 3699 - n), "-999999999999.999999")));
  expect(app.rows({ kind: "zaehlerstand" })).toEqual(
    range(3700).map((n) => ({ malo: malo(0), timestamp: iso(T0 + n), value: "-999999999999.999999" })),
  );
});

test("a closed pipe ends the export quietly", async () => {
  const child = largeApp().spawn(["export"]);
  const stderr = child.stderr.toArray();
  await once(child.stdout, "data");
  child.stdout.destroy();
  expect([await stderr, await child.exited]).toEqual([[], 0]);
});

test("--output is private, leaves no draft, and never replaces the store or a good file", async () => {
  const app = largeApp();
  await app.run("export", "--output", "out.jsonl");
  expect(statSync(app.path("out.jsonl")).mode & 0o007).toBe(0);
  expect((await app.run("export", "--output", "messwerte.db")).code).toBe(2);
  app.remap(enerchartFeed(2, { unit: "Wh" }));
  expect(await app.run("export", "--output", "out.jsonl")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(malo(0)),
  });
  expect(parseLines(app.read("out.jsonl"))).toHaveLength(30_000);
  expect(readdirSync(app.folder).filter((name) => name.includes("partial"))).toEqual([]);
});

test("a cursor gives new, corrected and withdrawn rows, and nothing else", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  const next = async () =>
    (await app.lines("export", "--cursor-file", "cursor")).map((row) => [row.timestamp, row.value]);
  app.send(value(0, 1), value(1, 2));
  expect(await next()).toHaveLength(2);
  app.send(value(0, 1), value(1, 3), value(2, 4));
  expect(await next()).toEqual([
    [iso(slot(1)), "3"],
    [iso(slot(2)), "4"],
  ]);
  expect(await next()).toEqual([]);
  app.remap(enerchartFeed(0, { mappings: [{ topic: topicOf(0), malo: malo(0), valid_to: iso(slot(2)) }] }));
  await app.replay();
  expect(await next()).toEqual([[iso(slot(2)), null]]);
});

test("a cursor does not replace changes that may be unread, and gives the next ones once those are removed", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  const follow = () => app.run("export", "--cursor-file", "cursor", "--output", "changes", "--deletions", "gone");
  const written = () => parseLines(app.read("changes")).map(({ value }) => value);
  app.write("changes", "from before the cursor");
  app.send(value(0, 1));
  await follow();
  app.send(value(1, 2));
  expect([await follow(), written()]).toMatchObject([
    { code: 1, stderr: expect.stringMatching(/^changes may hold/) },
    ["1"],
  ]);
  rmSync(app.path("changes"));
  app.write("gone", "unread");
  expect([(await follow()).code, app.read("gone")]).toEqual([1, "unread"]);
  app.write("gone", "");
  expect([(await follow()).code, written()]).toEqual([0, ["2"]]);
});

test("a cursor misses nothing when the export is killed, its reader leaves, or values arrive meanwhile", async () => {
  const app = largeApp();
  for (const interrupt of [(child) => child.kill("SIGKILL"), (child) => child.stdout.destroy()]) {
    const child = app.spawn(["export", "--cursor-file", "cursor"]);
    await once(child.stdout, "readable");
    interrupt(child);
    child.stdout.resume();
    expect(await child.exited).not.toBe(0);
    expect(existsSync(app.path("cursor"))).toBe(false);
  }
  const child = app.spawn(["export", "--cursor-file", "cursor"]);
  await once(child.stdout, "readable");
  app.send(value(0, 77), value(29_999, 78), value(0, 79, 1));
  const rows = parseLines(Buffer.concat(await child.stdout.toArray()).toString());
  await child.exited;
  expect([rows.length, rows.at(-1).value]).toEqual([30_000, "29999"]);
  expect(await app.values("--cursor-file", "cursor")).toEqual(["77", "78", "79"]);
});

test("a first cursor run is a plain export, but one that follows a killed attempt withdraws what that may have shown", async () => {
  const app = largeApp();
  const retireAt = (n) => {
    app.remap(enerchartFeed(0, { mappings: [{ topic: topicOf(0), malo: malo(0), valid_from: iso(slot(n)) }] }));
    return app.replay();
  };
  await retireAt(1);
  expect((await app.run("export", "--cursor-file", "plain")).stdout).toBe(app.text());
  const child = app.spawn(["export", "--cursor-file", "cursor"]);
  await once(child.stdout, "readable");
  child.kill("SIGKILL");
  await retireAt(2);
  const rows = await app.lines("export", "--cursor-file", "cursor");
  expect([rows.length, rows[0].timestamp, rows[0].status, rows[1].value]).toEqual([
    29_999,
    iso(slot(1)),
    "fehlend",
    "2",
  ]);
  expect(readdirSync(app.folder).filter((name) => name.startsWith("cursor"))).toEqual(["cursor"]);
});

test("a filter that names no series is pointed out, and fails gaps --fail", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  expect(await app.run("export", "--obis", "1.9.0")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("there are 1-1:1.9.0 (messwert)"),
  });
  expect(await app.run("gaps", "--fail", "--malo", malo(0), "--obis", "2.9.0")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("has no 1-0:2.9.0"),
  });
});

test.each([
  ["export"],
  ["export", "--cursor-file", "c"],
  ["totals", "--month", "2025-03"],
  ["gaps"],
  ["held"],
  ["history"],
])("%s refuses a MaLo that nothing knows, also beside a known one", async (...command) => {
  const app = new OfflineApp([enerchartFeed()]);
  app.send(value(0, 1));
  expect(await app.run(...command, "--malo", malo(0), "--malo", malo(7))).toEqual({
    code: 2,
    stdout: "",
    stderr: `malo: neither the config nor the store has ${malo(7)}\n`,
  });
});

test("a cursor for a MaLo goes on after that is erased", async () => {
  const app = new OfflineApp([enerchartFeed(2)]);
  app.send(value(0, 1, 1));
  const follow = () => app.values("--malo", malo(1), "--cursor-file", "cursor");
  expect(await follow()).toEqual(["1"]);
  app.edit(enerchartFeed(1));
  app.opened.close();
  expect(await app.run("erase", "--malo", malo(1), "--apply")).toMatchObject({ code: 0 });
  expect((await app.run("export", "--malo", malo(1))).code).toBe(2);
  expect([await follow(), await follow()]).toEqual([[null], []]);
});

test("a pipe that was told not to block still gets every line", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  const flags = ["export", "--fill", "--from", "2020-01-01", "--to", "2021-01-01"];
  // Node tells it so as soon as its stream is touched.
  const env = { ...app.env, NODE_OPTIONS: "--import=data:text/javascript,process.stdout" };
  const child = app.spawn(flags, { env });
  const text = String(Buffer.concat(await child.stdout.toArray()));
  expect([await child.exited, text === (await app.run(...flags)).stdout, text.length > 5e6]).toEqual([0, true, true]);
});

test("the draft of a killed export is cleared away by the next, and a missing folder is named", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  const child = app.spawn(["export", "--fill", "--from", "2000-01-01", "--to", "9000-01-01", "--output", "a.jsonl"]);
  const drafts = () => readdirSync(app.folder).filter((name) => name.endsWith(".partial"));
  await until(() => drafts().length > 0);
  child.kill("SIGKILL");
  await child.exited;
  await app.run("export", "--output", "b.jsonl");
  expect([drafts(), existsSync(app.path("a.jsonl"))]).toEqual([[], false]);
  expect((await app.run("export", "--output", "absent/c")).stderr).toBe(
    "absent/c: there is no such file or folder (ENOENT)\n",
  );
});

test("a withdrawn register reading is reported on stderr", async () => {
  const feed = (n) => enerchartFeed(0, { mappings: [{ topic: topicOf(0), malo: malo(n), obis: "1.8.0" }] });
  const app = new OfflineApp([feed(0)]);
  const next = () => app.run("export", "--kind", "zaehlerstand", "--cursor-file", "cursor");
  app.send(value(0, 1));
  await next();
  app.remap(feed(1));
  await app.replay();
  const { stdout, stderr } = await next();
  expect(parseLines(stdout)).toEqual([{ malo: malo(1), timestamp: iso(T0), value: "1" }]);
  expect(stderr).toMatch(new RegExp(`^withdrawn: 1 row .* the register reading of ${malo(0)} at ${iso(T0)}`));
});

test("a cursor is refused with other filters, with a time range, and by another store", async () => {
  const [app, other] = [new OfflineApp([enerchartFeed()]), new OfflineApp([enerchartFeed()])];
  const cursor = ["--cursor-file", app.path("cursor")];
  await app.run("export", ...cursor);
  const results = await Promise.all([
    app.run("export", ...cursor, "--malo", malo(0)),
    app.run("export", ...cursor, "--fill"),
    other.run("export", ...cursor),
    app.run("export", "--cursor-file", "config.yaml"),
  ]);
  expect(results).toMatchObject([
    { code: 1, stderr: expect.stringContaining("other filters") },
    { code: 2, stderr: expect.stringContaining("does not go with") },
    { code: 1, stderr: expect.stringContaining("another store") },
    { code: 1, stderr: expect.stringContaining("not a cursor file") },
  ]);
});
