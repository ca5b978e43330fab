import { expect, test } from "vitest";
import { history } from "../../src/reports/history.js";
import { iso, range, slot } from "../support/basics.js";
import { value } from "../support/feeds.js";
import { causesOf, meter, valuesOf } from "../support/meters.js";
import { OfflineApp } from "../support/offline-app.js";

/** Sends them at once and one by one, which must come to the same. */
function afterSending(fields, values, first = 0) {
  const apps = [new OfflineApp([meter(fields)]), new OfflineApp([meter(fields)])];
  const messages = values.map((val, n) => value(first + n, val));
  apps[0].sendAll(messages);
  for (const message of messages) apps[1].send(message);
  expect([apps[1].text(), apps[1].held()]).toEqual([apps[0].text(), apps[0].held()]);
  return apps[1];
}

test.each([0, 94, 95])(
  "a spike at quarter hour %i is held, shown in the history, and replaced by its correction",
  (first) => {
    const app = afterSending({}, [0.12, 21_500.5, 0.11, 0.13, 0.1], first);
    expect([valuesOf(app), causesOf(app)]).toEqual([["0.12", "0.11", "0.13", "0.1"], [["implausible", 1]]]);
    expect(valuesOf(app, { fill: true, to: iso(slot(first + 3)) })).toEqual(["0.12", null, "0.11"]);
    expect(app.report((context) => history(context, { at: iso(slot(first + 1)) }))).toMatchObject([
      { value: "21500.5", held: "implausible" },
    ]);
    app.send(value(first + 1, 0.215));
    expect([valuesOf(app)[1], app.held()]).toEqual(["0.215", []]);
  },
);

test.each([
  [[21_500.5, 21_500.5], 1],
  [[21_500.5, 99_999.9, 21_500.7], 1],
  [Array(9).fill(65_535), 1],
  [Array(4).fill(-9999), 1],
  [[21_500.5, 21_500.6], 93],
  [[21_500.5, 21_500.6], 92],
])("the spikes %j in a row are held once usual values follow (from quarter hour %i)", (spikes, first) => {
  const app = afterSending({ interval: "15m" }, [0.12, 0.13, ...spikes, 0.11], first);
  expect([valuesOf(app), causesOf(app)]).toEqual([["0.12", "0.13", "0.11"], [["implausible", spikes.length]]]);
});

test("a cursor withdraws a row that becomes held, and gives it again when max_kw settles the doubt", async () => {
  const app = new OfflineApp([meter()]);
  app.send(value(0, 0.12), value(1, 21_500.5));
  let cursor = app.journalled();
  app.send(value(2, 0.11));
  expect(app.rows({}, cursor).map((row) => row.value)).toEqual([null, "0.11"]);
  cursor = app.journalled();
  await app.reload(meter({ max_kw: 100_000 }));
  expect(app.rows({}, cursor).map((row) => row.value)).toEqual(["21500.5"]);
});

test("an error code is held, also as a first value, and does not hide a spike beside it", () => {
  expect(causesOf(afterSending({ unit: "Wh" }, [4_294_967_295], 1))).toEqual([["implausible", 1]]);
  expect(valuesOf(afterSending({ unit: "Wh" }, [100, 4_294_967_295, -21_500_500, 120]))).toEqual(["0.1", "0.12"]);
});

test.each([
  ["always 100", () => 100],
  ["from 20 to 400", (n) => 20 + ((n * 97) % 380)],
])("a household whose Wh (%s) are read as kWh is held, with a question about the unit", async (_, wh) => {
  const app = afterSending({ profiltyp: "haushalt" }, range(96).map(wh));
  expect([app.rows(), app.held().filter(({ message }) => !message.includes("is the unit right?"))]).toEqual([[], []]);
  expect((await app.run("export")).stderr).toContain("is the unit right?");
  app.edit(meter({ profiltyp: "haushalt", unit: "Wh" }));
  await app.replay();
  expect([app.rows().length, app.held()]).toEqual([96, []]);
});

test.each([
  ["a works that starts up", {}, [0, 0, 0.01, 0, 900, 1200, 1150]],
  ["a works that starts up with the day's last value", {}, [...Array(95).fill(0), 900, 1200, 1100]],
  ["a generator's test run of half an hour", {}, [0, 0, 0, 900, 900, 0, 0]],
  ["a pump that runs for half an hour", {}, [0.2, 0.2, 0.2, 400, 400, 0.2, 0.2]],
  ["a short load with a ramp", {}, [0.01, 0.01, 110, 900, 0.01, 0.01]],
  ["an hour's load", {}, [0.01, 0.01, 900, 900, 900, 900, 0.01]],
  ["a flat estimate for a works", {}, [700, 910, ...Array(20).fill(833.333333), 650]],
  ["a charger with the same short load again and again", {}, range(40).map((n) => (n % 10 === 5 ? 156.25 : 0.1))],
  ["a PV system at dawn", {}, [0, 0, 0, 0, 0.001, 2.5, 40, 180]],
  ["a household with one fast charge", { profiltyp: "haushalt" }, [...Array(20).fill(0.1), 37.5, 37.5, 125, 0.1]],
  ["a large household with max_kw", { profiltyp: "haushalt", max_kw: 1000 }, Array(20).fill(200)],
  ["negative values", {}, [-1.5, -300, -280, 2]],
  ["anything, with plausibility off", { plausibility: false }, [0.1, 9e9, 0.1, 0.1]],
])("%s is not held", (_, fields, values) => {
  expect(valuesOf(afterSending(fields, values))).toEqual(values.map(String));
});

test("max_kw is the limit either way, and for the whole length of a coarse value", () => {
  expect(valuesOf(afterSending({ max_kw: 10 }, [2.5, 2.500001, -2.6, -2.5]))).toEqual(["2.5", "-2.5"]);
  const app = new OfflineApp([meter({ max_kw: 10, interval: "1d" })]);
  app.send(value(0, 240), value(96, 241));
  expect(app.held()).toMatchObject([{ from: iso(slot(96)), count: 1 }]);
});

test.each([
  ["a second spike", 21_500.5, 94],
  ["one busy quarter hour", 25, 95],
])("%s on the same day does not let a spike through", (_, other, rows) => {
  const app = new OfflineApp([meter()]);
  for (const n of range(96)) app.send(value(n, { 10: 21_500.5, 70: other }[n] ?? 0.1));
  expect([app.rows().length, valuesOf(app).includes("21500.5")]).toEqual([rows, false]);
});

test("an error code that comes back all day is held each time", () => {
  const sent = range(96).map((n) => (n % 10 === 5 ? 21_500_500 : 100));
  expect(valuesOf(afterSending({ unit: "Wh" }, sent))).toEqual(Array(86).fill("0.1"));
});

test("24 bits that are all set are held, however long they last and however large the meter is", () => {
  const sent = range(300).map((n) => (n < 40 ? 90_000 : 16_777_215));
  expect(valuesOf(afterSending({ unit: "Wh" }, sent))).toEqual(Array(40).fill("90"));
});

test("of a household that is far too high for hours, only those hours are held", () => {
  const sent = range(96).map((n) => (n >= 40 && n < 52 ? 65_535 : 100));
  expect(valuesOf(afterSending({ unit: "Wh", profiltyp: "haushalt" }, sent))).toEqual(Array(84).fill("0.1"));
});

test("a frugal household whose Wh are read as kWh is held whole, as one range", () => {
  const app = new OfflineApp([meter({ profiltyp: "haushalt" })]);
  for (const n of range(96)) app.send(value(n, n < 70 ? 9 : n % 3 === 0 ? 160 : 30));
  expect([app.rows(), causesOf(app)]).toEqual([[], [["implausible", 96]]]);
});
