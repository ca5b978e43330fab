import { expect, test, vi } from "vitest";
import { completeness } from "../../src/reports/completeness.js";
import { curve } from "../../src/reports/curve.js";
import { gaps } from "../../src/reports/gaps.js";
import { history } from "../../src/reports/history.js";
import { unmapped } from "../../src/reports/unmapped.js";
import { MAX_UNMAPPED_SOURCES } from "../../src/store/unmapped.js";
import { iso, malo, range, slot } from "../support/basics.js";
import { onCleanup } from "../support/cleanup.js";
import { AS_SENT, enerchartFeed, telemetry, topicOf, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const withFirst = (change) =>
  enerchartFeed(2, {
    mappings: [
      { topic: topicOf(0), malo: malo(0), ...change },
      { topic: topicOf(1), malo: malo(1) },
    ],
  });
const valuesOf = (app, request) => app.rows(request).map((row) => row.value);
const viewOf = (app) =>
  app.sql("SELECT malo, value FROM messwerte ORDER BY 1, timestamp").map((row) => Object.values(row));
const unmappedOf = (app) => app.report((context) => unmapped(context, {}));
const thingsboard = (overrides = {}) => ({
  name: "tb",
  format: "thingsboard",
  topic: "tb/{device}",
  unit: "kWh",
  ...AS_SENT,
  mappings: [{ device: "d", key: "consumption", malo: malo(0) }],
  ...overrides,
});
const fromDevice = (n, consumption) => ({ topic: "tb/d", payload: JSON.stringify(telemetry(n, { consumption })) });

/** A clock that jumps makes each of a replay's transactions one step long. */
function takeSmallestSteps() {
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 1000));
  onCleanup(() => clock.mockRestore());
}

test("a wrong unit makes its MaLo stale until replay, and no other; meanwhile the old mapping reads on", async () => {
  const app = new OfflineApp([enerchartFeed(2)]);
  app.send(value(0, 310), value(1, 0), value(0, 7, 1));
  await app.reload(withFirst({ unit: "Wh" }));
  app.send(value(2, 330));
  expect(() => app.rows()).toThrow(new RegExp(`stale.*${malo(0)}`));
  expect(app.rows({ malo: [malo(1)] })).toHaveLength(1);
  expect(viewOf(app).map(([, kwh]) => kwh)).toEqual(["310", "0", "330", "7"]);

  const expected = [{ malo: malo(0), added: 0, changed: 2, withdrawn: 0 }];
  expect((await app.replay({ apply: false })).differences).toEqual(expected);
  expect(app.state().stale).toEqual([malo(0)]);
  expect((await app.replay()).differences).toEqual(expected);
  expect(valuesOf(app)).toEqual(["0.31", "0", "0.33", "7"]);
  expect(app.report((context) => history(context, { changed: true, to: iso(slot(2)) }))).toMatchObject([
    { value: "310", replayed_at: null, sequence: 1 },
    { value: "0.31", replayed_at: expect.any(String), sequence: 1, topic: topicOf(0) },
  ]);
  const head = app.journalled();
  expect((await app.replay({ all: true })).differences).toEqual([]);
  expect([app.journalled(), app.state().totals.messages]).toEqual([head, 4]);
});

test("every report that shows a number refuses a stale MaLo, or leaves it out", () => {
  const app = new OfflineApp([enerchartFeed(2)]);
  app.send(value(0, 310), value(0, 7, 1));
  app.edit(withFirst({ unit: "Wh" }));
  for (const report of [gaps, history]) expect(() => app.report((context) => report(context, {}))).toThrow("stale");
  expect(() => app.held()).toThrow("stale");
  const day = { malo: [malo(0)], from: "2025-03-16", to: "2025-03-17" };
  expect(app.report((context) => curve(context, day))).toMatchObject({
    stale: true,
    values: [],
    total: null,
    gaps: [],
  });
  expect(app.report((context) => completeness(context, {}))).toMatchObject({ stale: 1, rows: [{ malo: malo(1) }] });
});

test("a meter that is mapped late is stale until the reload has brought in all its values", async () => {
  const app = new OfflineApp([enerchartFeed(1)]);
  app.sendAll(range(2016).map((n) => value(n, 0.1, 1)));
  app.remap(enerchartFeed(2));
  app.sendAll(range(960).map((n) => value(2016 + n, 0.1, 1)));
  expect(() => app.rows()).toThrow(new RegExp(`stale.*${malo(1)}`));
  expect(unmappedOf(app)).toMatchObject([{ reason: "awaiting_replay" }]);
  await app.catchUp();
  expect([app.rows().length, unmappedOf(app), app.state().totals]).toMatchObject([
    2976,
    [],
    { values: 2976, unmapped: 0 },
  ]);
});

test("a corrected MaLo makes both stale, and the views show the old one until the replay", async () => {
  const app = new OfflineApp([withFirst({})]);
  app.send(value(0, 1));
  await app.reload(withFirst({ malo: malo(5) }));
  app.send(value(1, 2));
  expect(() => app.rows({ malo: [malo(5)] })).toThrow("stale");
  expect([app.state().stale, viewOf(app).map(([id]) => id)]).toEqual([
    [malo(0), malo(5)],
    [malo(0), malo(0)],
  ]);
  await app.replay({ malos: [malo(5)] });
  expect(viewOf(app)).toEqual([
    [malo(5), "1"],
    [malo(5), "2"],
  ]);
});

test.each([
  ["the MaLo is mistyped", { mappings: [{ device: "d", key: "consumption", malo: malo(9) }] }],
  ["the feed's topic is mistyped", { topic: "tv/{device}" }],
  ["the tolerance is dropped", { tolerance_seconds: 0 }],
  ["the mapping is missing", { mappings: [] }],
])("a correction that arrives while %s counts once the config is put back", async (_, mistake) => {
  const good = thingsboard({ tolerance_seconds: 30 });
  const app = new OfflineApp([good]);
  app.send(fromDevice(0, 100));
  await app.reload({ ...good, ...mistake });
  app.send(fromDevice(13 / 900, 7));
  await app.reload(good);
  expect([valuesOf(app), app.rejects(), unmappedOf(app)]).toEqual([["7"], [], []]);
});

test("a correction counts although the list of unmapped sources was full when it came", async () => {
  const app = new OfflineApp([withFirst({})]);
  app.now = slot(5) * 1000;
  app.send(value(0, 100));
  await app.reload(withFirst({ received_to: iso(slot(6)) }));
  app.now = slot(7) * 1000;
  app.sendAll(range(MAX_UNMAPPED_SOURCES).map((n) => ({ topic: `energiedaten/${n}`, payload: "1" })));
  app.send(value(0, 7));
  expect(app.opened.meta.get("unlisted_readings")).toBe(1);
  app.remap(withFirst({}));
  expect(() => app.rows()).toThrow("stale");
  await app.catchUp();
  expect(valuesOf(app)).toEqual(["7"]);
});

test.each([
  ["a tolerance is set", thingsboard(), fromDevice(13 / 900, 5), thingsboard({ tolerance_seconds: 30 })],
  [
    "the format is mended",
    thingsboard(),
    { topic: "tb/d", payload: JSON.stringify({ d: [telemetry(0, { consumption: 5 })] }) },
    thingsboard({ format: "thingsboard-gateway" }),
  ],
  [
    "the topic's levels are mended",
    thingsboard({ topic: "tb/{ts}/{device}" }),
    { topic: `tb/d/${slot(0)}`, payload: '{"consumption":5}' },
    thingsboard({ topic: "tb/{device}/{ts}" }),
  ],
])("when %s, the reload brings in what was refused", async (_, wrong, message, mended) => {
  const app = new OfflineApp([wrong]);
  app.send(message);
  expect(app.rows()).toEqual([]);
  app.edit(mended);
  expect(app.state().stale).toEqual([malo(0)]);
  await app.reload();
  expect([valuesOf(app), app.rejects(), unmappedOf(app), app.state().totals.rejects]).toEqual([["5"], [], [], 0]);
});

test("a feed's mended format lists its devices anew, with no mapping at all", async () => {
  const app = new OfflineApp([thingsboard({ mappings: [] })]);
  app.send({ topic: "tb/x", payload: JSON.stringify({ real: [telemetry(0, { consumption: 5 })] }) });
  await app.reload(thingsboard({ format: "thingsboard-gateway", mappings: [] }));
  expect(unmappedOf(app)).toMatchObject([{ device: "real", key: "consumption" }]);
});

test("an ordinary move-out makes nothing stale", async () => {
  const app = new OfflineApp([withFirst({ valid_from: iso(slot(10)) })]);
  app.send(value(5, 1), value(10, 2));
  app.edit(withFirst({ valid_from: iso(slot(10)), valid_to: iso(slot(20)) }));
  expect(app.state().stale).toEqual([]);
  await app.reload();
  app.send(value(25, 3));
  expect([valuesOf(app), unmappedOf(app)]).toMatchObject([["2"], [{ count: 2, reason: "outside_validity" }]]);
});

test.each([{}, { obis: "1.8.0", derive: true }])(
  "a move-out takes effect although later values come before the daemon has caught up (%j)",
  async (fields) => {
    const app = new OfflineApp([withFirst(fields)]);
    app.send(value(10, 2), value(11, 3));
    const before = app.text();
    app.remap(withFirst({ ...fields, valid_to: iso(slot(20)) }));
    app.send(value(25, 4), value(26, 5));
    await app.catchUp();
    expect([app.state().stale, app.text()]).toEqual([[], before]);
  },
);

test.each([
  ["retiring it after its last value", { valid_to: iso(slot(2)) }, false],
  ["another expect_within_hours", { expect_within_hours: 3 }, false],
  ["another spelling of its OBIS code", { obis: "01-01:01.09.00*255" }, false],
  ["a unit and a factor that cancel out", { unit: "Wh", factor: 1000 }, false],
  ["retiring it before its last value", { valid_to: iso(slot(1)) }, true],
  ["another profiltyp", { profiltyp: "gewerbe" }, true],
  ["a received_to in the past", { received_to: "2020-01-01" }, true],
  ["a max_kw that holds a row", { plausibility: true, max_kw: 1 }, true],
])("%s is, after a reload, stale only if it changes a row", async (_, change, isStale) => {
  const app = new OfflineApp([enerchartFeed(2)]);
  app.send(value(0, 1), value(1, 1));
  await app.reload({ ...withFirst(change), name: "renamed", topic: "energiedaten/+/+" });
  expect([app.state().stale, viewOf(app).length]).toEqual([isStale ? [malo(0)] : [], 2]);
});

test("--apply withdraws the rows of a source without mappings only with --withdraw", async () => {
  const app = new OfflineApp([enerchartFeed(2)]);
  app.send(value(0, 1000), value(0, 2, 1));
  app.edit(enerchartFeed(1, { unit: "Wh" }));
  expect((await app.run("replay")).stderr).toMatch(new RegExp(`would refuse: the rows of ${malo(1)} `));
  expect(await app.run("replay", "--apply")).toMatchObject({ code: 1, stderr: expect.stringContaining("--withdraw") });
  expect(viewOf(app).map(([, kwh]) => kwh)).toEqual(["1000", "2"]);
  expect(await app.lines("replay", "--apply", "--json", "--malo", malo(0))).toMatchObject([
    { malo: malo(0), changed: 1 },
  ]);
  expect(await app.lines("replay", "--apply", "--withdraw", "--json")).toMatchObject([{ malo: malo(1), withdrawn: 1 }]);
  expect([await app.values(), unmappedOf(app)]).toMatchObject([["1"], [{ topic: topicOf(1) }]]);
});

test("a replay under a cut-off file that is stopped midway leaves stale what it emptied, and a reload mends that", async () => {
  const app = new OfflineApp([enerchartFeed(6)]);
  app.sendAll(range(6).map((meter) => value(0, 1, meter)));
  app.edit(enerchartFeed(1));
  takeSmallestSteps();
  const onProgress = (phase, done) => {
    if (phase === "comparing" && done === 3) throw new Error("stopped");
  };
  await expect(app.replay({ withdraw: true, onProgress })).rejects.toThrow("stopped");
  app.edit(enerchartFeed(6));
  expect((await app.run("check")).stdout).toContain("3 MaLos are stale");
  await app.reload();
  expect([valuesOf(app).length, unmappedOf(app), app.sql("SELECT count(*) AS n FROM blocks")]).toEqual([
    6,
    [],
    [{ n: 6 }],
  ]);
});

test("at no step of a replay do the views mix two configs, and a message that arrives meanwhile wins", async () => {
  const app = new OfflineApp([withFirst({})]);
  app.sendAll(range(4).map((day) => value(day * 96, 1000)));
  app.edit(withFirst({ malo: malo(5), unit: "Wh" }));
  takeSmallestSteps();
  const seen = new Set();
  let steps = 0;
  await app.replay({
    onProgress: () => {
      app.send(value(0, 1000 + ++steps), value(96 * (4 + steps), 1000));
      const view = viewOf(app);
      seen.add([...new Set(view.map(([id, kwh]) => `${id} ${kwh < 2 ? "new" : "old"}`))].join());
      expect(view).toHaveLength(4 + steps);
    },
  });
  expect([[...seen], steps > 8]).toEqual([[`${malo(0)} old`, `${malo(5)} new`], true]);
  expect(valuesOf(app)).toEqual([String((1000 + steps) / 1000), ...Array(3 + steps).fill("1")]);
});

test("a derived day that a message takes away during a replay does not come back", async () => {
  const feed = (status) => withFirst({ obis: "1.8.0", derive: true, status });
  takeSmallestSteps();
  for (const step of range(8)) {
    const app = new OfflineApp([feed("vorlaeufig")]);
    app.sendAll([0, 1, 96, 97].map((n) => value(n, 100 + n)));
    app.edit(feed("wahr"));
    let steps = 0;
    await app.replay({ onProgress: () => steps++ === step && app.send(value(0, 101), value(1, 0)) });
    expect([steps > step, (await app.replay({ all: true, apply: false })).differences]).toEqual([true, []]);
  }
});

test("a replay of one meter unpacks a small part of the journal, also where messages are interleaved", async () => {
  const app = new OfflineApp([enerchartFeed(500)]);
  for (const part of range(4))
    app.sendAll(range(25_000).map((i) => value(part * 50 + Math.floor(i / 500), 1, i % 500)));
  const { Journal } = await import("../../src/store/journal.js");
  const unpacked = vi.spyOn(Journal.prototype, "locate");
  app.edit(
    enerchartFeed(0, {
      mappings: app.config.feeds[0].mappings.with(7, { topic: topicOf(7), malo: malo(7), factor: 2 }),
    }),
  );
  expect((await app.replay()).differences).toEqual([{ malo: malo(7), added: 0, changed: 200, withdrawn: 0 }]);
  // One chunk of each commit's 16.
  expect(unpacked.mock.calls.length).toBeLessThanOrEqual(app.sql("SELECT count(*) AS n FROM journal")[0].n / 16);
  unpacked.mockRestore();
});

test("another time zone regroups the days, and changes no row", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.sendAll([...range(300).map((n) => value(n, n)), value(90, 7)]);
  const [before, cursor] = [app.text(), app.journalled()];
  app.configure({ timezone: "Asia/Kolkata" });
  await app.reload(...app.config.feeds);
  expect([app.text(), app.rows({}, cursor), app.sql("SELECT DISTINCT start % 86400 AS at FROM blocks")]).toEqual([
    before,
    [],
    [{ at: 66_600 }],
  ]);
  expect(app.report((context) => history(context, { changed: true })).map((one) => one.value)).toEqual(["90", "7"]);
});

test("a value from the future stays refused, unless our own clock may have been behind", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.now = slot(0) * 1000;
  app.send(value(200, 1));
  for (const minute of range(150)) app.writer.note({}, (slot(0) + minute * 60) * 1000);
  app.now = slot(10) * 1000;
  expect((await app.replay()).differences).toEqual([]);
  app.now = slot(30) * 1000;
  await app.reload(enerchartFeed(1, { tolerance_seconds: 5 }));
  expect(app.rows()).toEqual([]);
  expect((await app.replay()).differences).toMatchObject([{ added: 1 }]);
  await app.reload(enerchartFeed(1, { tolerance_seconds: 9 }));
  expect(valuesOf(app)).toEqual(["1"]);
});

test("a boot in 1970 and its correction do not let an earlier value from the future in", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.now = slot(0) * 1000;
  app.send(value(300, 999));
  app.now = 86_400_000;
  app.send(value(0, 1));
  // The heartbeat overtakes a message that was stamped before the clock was set.
  app.writer.note({}, undefined);
  app.send(value(1, 2));
  for (const minute of range(2000)) app.writer.note({}, (slot(1) + minute * 60) * 1000);
  app.now = slot(134) * 1000;
  await app.replay();
  expect(valuesOf(app)).toEqual(["1", "2"]);
});

test("a wrong clock does not pick the unit of another time", async () => {
  const mappings = [{ unit: "Wh", received_to: iso(slot(0)) }, { received_from: iso(slot(0)) }].map((extra) => ({
    topic: topicOf(0),
    malo: malo(0),
    ...extra,
  }));
  const app = new OfflineApp([enerchartFeed(0, { mappings })]);
  app.now = 86_400_000;
  app.send(value(500, 1.5), value(-500, 7));
  app.now = slot(501) * 1000;
  await app.replay();
  expect(valuesOf(app)).toEqual(["1.5"]);
  expect(app.rejects()).toMatchObject([
    { code: "bad_timestamp", message: expect.stringContaining("which side of received_from") },
  ]);
});

test("the journal keeps a feed's device name, so old messages stay with the old meter", async () => {
  const mappings = ["old", "new"].map((device, i) => ({ device, key: "consumption", malo: malo(i) }));
  const app = new OfflineApp([thingsboard({ topic: "tb", device: "old", mappings })]);
  app.send({ ...fromDevice(0, 1), topic: "tb", sender: "old" });
  await app.reload(thingsboard({ topic: "tb", device: "new", mappings }));
  expect((await app.replay({ all: true })).differences).toEqual([]);
  expect(app.rows()).toMatchObject([{ malo: malo(0) }]);
});

test("a direct feed keeps its history under former_names", async () => {
  const feed = thingsboard({ name: "a", input: "listen", topic: undefined });
  const app = new OfflineApp([feed]);
  app.send({ ...fromDevice(0, 1), input: "listen", feed: "a", sender: "d", topic: "v2/t" });
  await app.reload({ ...feed, name: "b" });
  expect(app.state().stale).toEqual([malo(0)]);
  await expect(app.replay()).rejects.toThrow("lost all its mappings");
  await app.reload({ ...feed, name: "b", former_names: ["a"] });
  expect([app.state().stale, (await app.replay({ all: true })).differences]).toEqual([[], []]);
});

test("an edit that was refused and then undone leaves no trace in the unmapped list", async () => {
  const app = new OfflineApp([withFirst({ valid_from: iso(slot(1)), plausibility: true })]);
  app.send(value(0, 1), value(1, 1));
  await app.reload(withFirst({ plausibility: true, max_kw: 1 }));
  expect(app.state().stale).toEqual([malo(0)]);
  await app.reload(withFirst({ valid_from: iso(slot(1)), plausibility: true }));
  expect(unmappedOf(app)).toMatchObject([{ count: 1, reason: "outside_validity" }]);
});

test("a source whose first message comes during its replay is not left in the unmapped list", async () => {
  const feed = (...meters) =>
    enerchartFeed(0, {
      mappings: meters.map((n) => ({ topic: topicOf(n), malo: malo(0), obis: `1-1:${n + 1}.9.0`, export: n === 0 })),
    });
  const app = new OfflineApp([feed(0)]);
  app.send(value(0, 1));
  app.remap(feed(0, 1));
  const first = [value(0, 2, 1)];
  await app.catchUp(() => app.sendAll(first.splice(0)));
  expect([unmappedOf(app), viewOf(app).length]).toEqual([[], 2]);
});
