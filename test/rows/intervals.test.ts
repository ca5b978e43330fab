import fc from "fast-check";
import { expect, test } from "vitest";
import { curve } from "../../src/reports/curve.js";
import { gaps } from "../../src/reports/gaps.js";
import { history } from "../../src/reports/history.js";
import { iso, malo, range, seeded, slot, T0 } from "../support/basics.js";
import { cleanUp } from "../support/cleanup.js";
import { delivery, record, value, webhookFeed } from "../support/feeds.js";
import { at, causesOf, meter, valuesOf } from "../support/meters.js";
import { OfflineApp } from "../support/offline-app.js";

const DAYS = { from: "2025-03-16", to: "2025-03-20" };
const sums = (app, days = DAYS) =>
  app.report((context) => curve(context, { malo: [malo(0)], ...days })).days.map((day) => day.value);
const missing = (app, days = DAYS) => app.report((context) => gaps(context, days)).map((gap) => gap.missing);
const hook = (...records) => ({ input: "webhook", feed: "push", topic: "/hook", payload: delivery(records) });

test("a value a day is held; with interval 1d it is a daily value, and quarter hours are rows from the opt-in on", async () => {
  const app = new OfflineApp([meter({ unit: "Wh" })]);
  app.send(value(0, 8578));
  expect([app.rows(), causesOf(app)]).toEqual([[], [["interval_unknown", 1]]]);
  app.send(value(96, 9000), value(192, 7000));
  expect(await app.run("export")).toMatchObject({
    code: 0,
    stdout: "",
    stderr: expect.stringMatching(/3 values.*interval to 1d/),
  });
  app.sendAll(range(96).map((n) => value(288 + n, 100)));
  expect(await app.lines("held", "--json")).toMatchObject([
    { malo: malo(0), obis: "1-1:1.9.0", from: iso(T0), to: iso(slot(193)), count: 3, cause: "interval_unknown" },
  ]);
  expect([app.rows().length, missing(app), app.state().held, app.sql("SELECT * FROM messwerte").length]).toMatchObject([
    96,
    [288],
    [{ count: 3 }],
    96,
  ]);

  await app.reload(meter({ unit: "Wh", interval: "1d" }));
  expect([app.rows().length, app.held(), missing(app), sums(app)]).toEqual([96, [], [], ["8.578", "9", "7", "9.6"]]);
  expect(valuesOf(app, { ...DAYS, fill: true })).toEqual([...Array(288).fill(null), ...Array(96).fill("0.1")]);
});

test.each([
  ["1h", 4, "24"],
  ["30m", 2, "48"],
])("values every %s are held, and with that interval they count but are no lines", async (interval, pace, sum) => {
  const app = new OfflineApp([meter()]);
  app.sendAll(range(96 / pace).map((n) => value(n * pace, 1)));
  expect([app.rows(), causesOf(app)]).toEqual([[], [["interval_unknown", 96 / pace]]]);
  await app.reload(meter({ interval }));
  expect([app.rows(), app.held(), sums(app)[0], missing(app)]).toEqual([[], [], sum, [288]]);
});

test("hourly values do not pass for daily ones, and mean power counts for the whole hour", async () => {
  const app = new OfflineApp([meter({ interval: "1d", unit: "kW" })]);
  app.sendAll(range(24).map((n) => value(n * 4, 2)));
  expect(app.held()).toMatchObject([{ count: 24, message: expect.stringContaining("fit neither") }]);
  await app.reload(meter({ interval: "1h", unit: "kW" }));
  expect(sums(app)[0]).toBe("48");
});

test.each([0, 449])(
  "values every 5 minutes are held with a tolerance of %i, and add up with interval 5m",
  async (tolerance_seconds) => {
    const app = new OfflineApp([meter({ tolerance_seconds })]);
    for (const day of range(2)) app.sendAll(range(288).map((n) => at(slot(day * 96) + n * 300, 0.1)));
    expect([
      app.rows({ to: iso(slot(192)) }),
      new Set(causesOf(app).map(([cause]) => cause)).has("interval_finer"),
    ]).toEqual([[], true]);
    await app.reload(meter({ interval: "5m" }));
    if (tolerance_seconds > 0) await app.replay();
    expect([valuesOf(app), app.held(), app.rejects()]).toEqual([Array(192).fill("0.3"), [], []]);
  },
);

test("status and export name the cause of most held values, not that of the newest", async () => {
  const app = new OfflineApp([meter({ tolerance_seconds: 449 })]);
  app.sendAll(range(288).map((n) => at(T0 + n * 300, 0.1)));
  expect(app.state().held).toMatchObject([{ cause: "interval_finer" }]);
  expect((await app.run("export")).stderr).toContain("1m, 3m or 5m");
});

test("a live stream of 5-minute values is no row from its third value on, nor are 1-minute values under interval 5m", () => {
  for (const [pace, interval] of [
    [300, undefined],
    [300, "15m"],
    [60, "5m"],
  ]) {
    const app = new OfflineApp([meter({ interval })]);
    for (const n of range(40)) {
      app.send(at(T0 + n * pace, 0.1));
      if (n >= 2) expect(app.rows(), `${interval} ${n}`).toEqual([]);
    }
  }
});

test("a quarter hour is the exact sum of its parts once all are there, and follows a corrected part", () => {
  const app = new OfflineApp([meter({ interval: "5m", unit: "kW", stamped: "end" })]);
  app.send(at(T0 + 300, 1), at(T0 + 900, 1));
  expect([app.rows(), causesOf(app)]).toEqual([[], [["interval_incomplete", 2]]]);
  app.send(at(T0 + 600, 1));
  expect([app.table(), app.held()]).toEqual([{ [iso(T0)]: "0.25" }, []]);
  const cursor = app.journalled();
  app.send(at(T0 + 600, 2));
  expect(app.rows({}, cursor)).toMatchObject([{ value: "0.333333" }]);
  expect(
    app.report((context) => history(context, { at: iso(T0) })).map((one) => [one.value, one.interval, one.computed]),
  ).toEqual([
    ["0.083333", "5m", null],
    ["0.25", "15m", "sum"],
    ["0.333333", "15m", "sum"],
  ]);
});

test.each(["start", "end"])(
  "a day's total neither replaces nor adds to its quarter hours, stamped at the %s",
  (stamped) => {
    const app = new OfflineApp([meter({ unit: "Wh", stamped })]);
    const [first, midnight] = stamped === "start" ? [0, 0] : [1, 96];
    app.sendAll(range(96).map((n) => value(first + n, first + n === midnight ? 243 : 80)));
    app.send(value(midnight, 7843));
    expect([sums(app)[0], app.rows().length, app.held()]).toEqual(["7.843", 96, []]);
    app.send(value(50, 90), value(midnight, 7843));
    expect(sums(app)[0]).toBe("7.853");
    app.send(value(midnight, 250));
    expect(sums(app)[0]).toBe("7.86");
  },
);

test.each([
  ["hourly values", "1h", 4, 0.412, 9.9, "9.888"],
  ["quarter hours", undefined, 1, 0.078, 7.5, "7.488"],
])("a rounded day's total leaves its %s alone", (_, interval, pace, each, total, sum) => {
  const app = new OfflineApp([meter({ interval })]);
  app.sendAll(range(96 / pace).map((n) => value(n * pace, each)));
  app.send(value(0, total));
  expect([sums(app)[0], app.held()]).toEqual([sum, []]);
});

test("a small correction of a day's only load, at midnight, is no total", () => {
  const app = new OfflineApp([meter()]);
  app.sendAll(range(96).map((n) => value(n, n === 0 ? 0.801 : 0)));
  app.send(value(0, 0.8));
  expect(sums(app)[0]).toBe("0.8");
});

test("a daily value is held beside one stray message of its size", () => {
  const app = new OfflineApp([meter({ interval: "1d" })]);
  app.send(value(0, 8.5), value(41, 8));
  expect(app.held()).toMatchObject([{ from: iso(T0), count: 1 }]);
});

test("a webhook record that spans a day is a daily value, until that day's quarter hours come", () => {
  const app = new OfflineApp([webhookFeed()]);
  const day = (n, kwh) => record(n * 96, kwh, 1, { timestamp_end: iso(slot(n * 96 + 96)) });
  app.send(hook(day(0, 8.578), day(1, 9)));
  expect([app.rows(), app.rejects(), sums(app).slice(0, 2), missing(app)]).toEqual([[], [], ["8.578", "9"], [192]]);
  app.send(hook(...range(96).map((n) => record(n, 0.1))), hook(day(0, 9.6)));
  expect([app.rows().length, sums(app).slice(0, 2)]).toEqual([96, ["9.6", "9"]]);
});

test.each([
  ["2025-03-30", "2025-03-31", "2025-03-30T00:00:00+01:00", 23],
  ["2025-10-26", "2025-10-27", "2025-10-26T00:00:00+02:00", 25],
])("on %s quarter hours are rows, and hourly and daily values cover the day", (from, to, midnight, hours) => {
  const start = Date.parse(midnight) / 1000;
  for (const [interval, pace, sum] of [
    [undefined, 900, hours * 4],
    ["1h", 3600, hours],
    ["1d", hours * 3600, 1],
  ]) {
    const app = new OfflineApp([meter({ interval })]);
    app.sendAll(range((hours * 3600) / pace).map((n) => at(start + n * pace, 1)));
    expect([app.held(), missing(app, { from, to }), sums(app, { from, to })]).toEqual([[], [], [String(sum)]]);
  }
});

test("a first trial message comes out, and is held again if its successors show no quarter hours", () => {
  const app = new OfflineApp([meter()]);
  app.send(value(0, 0.31));
  app.send(value(96 * 30 + 40, 25));
  expect(valuesOf(app)).toEqual(["0.31", "25"]);
  const cursor = app.journalled();
  app.send(value(96 * 60, 0.5));
  expect([app.rows(), app.rows({}, cursor).map((row) => row.status)]).toEqual([[], ["fehlend", "fehlend"]]);
});

test("holes, stray messages and a jittery resend hold nothing", () => {
  const app = new OfflineApp([meter({ tolerance_seconds: 60 })]);
  const kept = range(96).filter((n) => n % 20 === 0 || n % 12 === 4 || n === 41);
  app.sendAll(kept.map((n) => value(n, 0.1)));
  app.send(at(slot(8) + 300, 0.1), at(slot(60) + 420, 0.1));
  app.sendAll(kept.map((n) => at(slot(n) + 55, 0.1)));
  expect([app.rows().length, app.held(), app.rejects().length]).toEqual([kept.length, [], 2]);
});

test.each(["start", "end"])(
  "a live stream stamped at the %s is in doubt for one value at most, which alarms nobody",
  (stamped) => {
    const app = new OfflineApp([meter({ stamped })]);
    const followed = new Set();
    for (let n = 90, cursor = 0; n < 104; n++) {
      app.now = slot(n + 1) * 1000;
      app.send(value(n, 0.1));
      for (const row of app.rows({}, cursor)) followed.add(`${row.timestamp} ${row.status}`);
      cursor = app.journalled();
      expect([app.rows().length, app.state().held]).toEqual([n - 89 - Number(n === 96 && stamped === "start"), []]);
    }
    expect(followed.size).toBe(14);
  },
);

const rest = range(95).map((n) => value(n + 1, 0.08));
test.each([
  ["that is rounded", [value(0, 0.08), ...rest, value(0, 7.681)], 95],
  ["of a day with a hole", [value(0, 0.08), ...rest.slice(1), value(0, 7.68)], 94],
  ["that comes first", [value(0, 7.68), ...rest], 95],
  ["that comes midway", [value(0, 0.08), ...rest.slice(0, 47), value(0, 7.68), ...rest.slice(47)], 95],
  ["beside a spike", [...rest, value(9, 21_500), value(0, 7.68)], 94],
  ["on the day of an opt-in", [value(-96, 8), value(0, 8.578), ...rest.slice(55)], 40],
  ["beside one stray quarter hour", [value(0, 8), rest[2]], 1],
])("a day's value %s is held, whatever interval says", async (_, messages, rows) => {
  for (const interval of [undefined, "15m", "1d"]) {
    const app = new OfflineApp([meter({ interval })]);
    for (const message of messages) app.send(message);
    expect(valuesOf(app, { from: iso(T0) })).toEqual(Array(rows).fill("0.08"));
    expect(app.held({ from: iso(T0) })[0]).toMatchObject({ from: iso(T0), message: expect.stringContaining("total") });
    expect((await app.replay({ all: true, apply: false })).differences).toEqual([]);
  }
});

test("a day's total that is not quite the sum is held beside a busy quarter hour too", () => {
  const app = new OfflineApp([meter()]);
  for (const n of range(96)) app.send(value(n, { 0: 11.351, 6: 3.75 }[n] ?? 0.08));
  expect([app.rows().length, app.held()]).toMatchObject([95, [{ from: iso(T0), count: 1 }]]);
});

test.each([
  ["a heater with a meter of its own", range(96).map((n) => value(n, { 0: 3, 50: 2.5 }[n] ?? 0))],
  ["a car that charges until 00:15", [value(-1, 2.75), value(0, 2.75), value(1, 0), value(2, 0)]],
  ["a heater that starts at midnight", [value(-1, 0), value(0, 3), value(1, 3), value(2, 0)]],
  ["a boiler on a usual day", [value(0, 1.5), ...rest]],
])("%s is no day's total", (_, messages) => {
  const app = new OfflineApp([meter()]);
  for (const message of messages) app.send(message);
  expect([app.rows().length, app.held()]).toEqual([messages.length, []]);
});

test.each([
  ["one stray message", [3], 0],
  ["a stray message, on the day of an opt-in", [5, ...range(40).map((n) => 56 + n)], 40],
  ["an opt-in at 14:00", range(40).map((n) => 56 + n), 40],
])("hourly values stay held beside %s", (_, quarters, rows) => {
  const app = new OfflineApp([meter()]);
  for (const n of range(96))
    if (quarters.includes(n) || n % 4 === 0) app.send(value(n, quarters.includes(n) ? 0.1 : 0.4));
  expect(valuesOf(app)).toEqual(Array(rows).fill("0.1"));
});

test.each([
  ["1h", 4],
  ["30m", 2],
])("with interval %s, stray messages at :15 are held, and the other values count", (interval, pace) => {
  const app = new OfflineApp([meter({ interval })]);
  for (const n of range(96)) if (n % pace === 0 || n === 41 || n === 61) app.send(value(n, 1));
  expect([app.rows(), sums(app)[0], app.held().map(({ from }) => from)]).toEqual([
    [],
    String(96 / pace),
    [iso(slot(41)), iso(slot(61))],
  ]);
});

test("a live stream gets the verdicts of one commit", async () => {
  const property = fc.asyncProperty(fc.nat(), (seed) =>
    cleanUp(() => {
      const random = seeded(seed);
      const pick = (...choices) => choices[random(choices.length)];
      const fields = {
        stamped: pick("start", "end"),
        interval: pick(undefined, "15m"),
        profiltyp: pick("haushalt", "gewerbe"),
      };
      const messages = [];
      for (let [n, pace, level] = [pick(0, 80), 1, 0.1]; n < 200; n += pace) {
        if (random(12) === 0) [pace, level] = [pick(1, 1, 1, 2, 4), pick(0, 0.1, 0.1, 4, 20, 200, 2000.125)];
        messages.push(
          value(n, n % 96 === 0 ? pick(level, 9, 900) : random(25) === 0 ? pick(21_500, 21_500.5, 3) : level),
        );
      }
      const [whole, live] = [0, 1].map(() => new OfflineApp([meter(fields)]));
      whole.sendAll(messages);
      for (const message of messages) live.send(message);
      expect([live.text(), live.held()]).toEqual([whole.text(), whole.held()]);
    }),
  );
  await fc.assert(property, { seed: 5, numRuns: Number(process.env.RUNS ?? 12) });
});

test("a correction of a value that the tolerance had moved gives a cursor no line off the raster", () => {
  const app = new OfflineApp([meter({ tolerance_seconds: 449 })]);
  app.send(at(slot(1) + 300, 2));
  const cursor = app.journalled();
  app.send(value(1, 5), value(2, 6), value(4, 7));
  expect([app.rows({}, cursor), valuesOf(app)]).toEqual([app.rows(), ["5", "6", "7"]]);
});
