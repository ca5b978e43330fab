import fc from "fast-check";
import { expect, test } from "vitest";
import { Exact } from "../../src/mapping/values.js";
import { gaps } from "../../src/reports/gaps.js";
import { iso, malo, range, seeded, slot, T0 } from "../support/basics.js";
import { cleanUp } from "../support/cleanup.js";
import { enerchartFeed, topicOf, value } from "../support/feeds.js";
import { at, causesOf, meter, valuesOf } from "../support/meters.js";
import { OfflineApp } from "../support/offline-app.js";

const register = (fields = {}) => meter({ obis: "1.8.0", ...fields });
const readings = (app) => valuesOf(app, { kind: "zaehlerstand" }).map(Number);

/** Sends them one by one, every quarter hour. A replay must then find no difference. */
async function afterSending(values, fields = {}) {
  const app = new OfflineApp([register(fields)]);
  for (const [n, val] of values.entries()) app.send(value(n, val));
  expect((await app.replay({ all: true, apply: false })).differences).toEqual([]);
  return app;
}

test.each([
  [
    [8200.1, 0, 8200.3, 91_000_000.7, 8200.5],
    [8200.1, 8200.3, 8200.5],
  ],
  [
    [8200.1, -37, 8200.3],
    [8200.1, 8200.3],
  ],
  [
    [8200.1, 9000, 8200.3],
    [8200.1, 8200.3],
  ],
  [
    [8200.1, 9000, 9000.1, 9000.2, 8200.4, 8200.5],
    [8200.1, 8200.4, 8200.5],
  ],
  [
    [8200.1, 0.1, 0.2, 0.3, 0.4, 8200.6],
    [8200.1, 8200.6],
  ],
  [
    [8200.1, 8200.2, 8200.8, 8200.3, 8201],
    [8200.1, 8200.2, 8200.8, 8201],
  ],
  [
    [8200.1, 8200.2, 61.4],
    [8200.1, 8200.2],
  ],
  [
    [0, 8200.1, 8200.2, 8200.3],
    [8200.1, 8200.2, 8200.3],
  ],
  [
    [8200.1, 8200.2, 16_777.215, 16_777.215, 16_777.215],
    [8200.1, 8200.2],
  ],
  [
    [8200.1, 8200.2, 8200.3, 99_999.9],
    [8200.1, 8200.2, 8200.3],
  ],
  [
    [5, 5, 5, 900, 900],
    [5, 5, 5],
  ],
  [[8200.1, 0, 0, 0, 0], [8200.1]],
  [[8200.1, ...Array(30).fill(4_294_967.295)], [8200.1]],
])("of the register readings %j, the glitches are held", async (sent, good) => {
  const app = await afterSending(sent);
  expect([readings(app), app.state().resets]).toEqual([good, []]);
  expect([...new Set(causesOf(app).map(([cause]) => cause))]).toEqual(["register_glitch"]);
});

test.each([
  ["a reset", [838_820.8, 838_820.9, 61.4, 61.5, 61.5, 61.7], 2],
  ["a reset after the first reading", [838_820.9, 61.4, 61.5, 61.7], 1],
  ["a reset to where the meter once stood", [0, 30, 60, 90, 120, 0, 0.5, 31], 5],
  ["a new meter that starts higher", [10, 10.1, ...range(14).map((n) => 20_000 + n)], 2],
])("%s gives rows, and shows in status", async (_, sent, index) => {
  const app = await afterSending(sent, { profiltyp: "haushalt" });
  expect([readings(app), app.state().resets]).toMatchObject([sent, [{ malo: malo(0), timestamp: iso(slot(index)) }]]);
  expect((await app.run("status")).stdout).toMatch(/Register resets.*a register was reset/s);
  app.now = Date.now() + 8 * 86_400_000;
  expect(app.state().problems.map(({ code }) => code)).not.toContain("reset");
});

test.each([
  ["a new meter that starts higher", [8200.1, 8200.2], "13.1"],
  ["a device that sends 0 until it has read its meter", [0, 0], "13"],
])("%s is not billed as consumption, unless max_kw allows it", async (_, before, kwh) => {
  const sent = [...before, ...range(14).map((n) => 48_200 + n)];
  const totalOf = (app) => app.totals({ from: iso(slot(0)), to: iso(slot(15)) })[0];
  const app = await afterSending(sent);
  expect([totalOf(app), app.state().resets]).toMatchObject([{ kwh, missing: 1 }, [{ timestamp: iso(slot(2)) }]]);
  expect(totalOf(await afterSending(sent.slice(0, 5))).kwh).toBe(String(kwh === "13" ? 0 : 0.1));
  await app.reload(register({ max_kw: 200_000 }));
  expect(totalOf(app).complete).toBe(true);
});

test.each([
  ["starts up and stops", [5, 5.01, 5.02, 905, 1805, 1805.01, 1805.02]],
  ["has short loads now and then", [5, 5.1, 5.2, 155, 155.1, 155.2, 195, 195.1]],
  ["is read more often than it is updated", [5, 5, 905, 905, 1805, 1805]],
])("the register of a works that %s is not in doubt", async (_, sent) => {
  const app = await afterSending(sent);
  expect([readings(app), app.state().resets]).toEqual([sent, []]);
});

const sendEvery = (app, seconds, values) => app.sendAll(values.map((val, n) => at(T0 + n * seconds, val)));

test.each([
  ["that stands still beside it", {}, 900, [10, 10, 10, ...range(30).map((n) => 40_000 + Math.floor(n / 2))]],
  [
    "that is read far more often than it rises",
    {},
    60,
    range(600).map((n) => Math.floor(n / 100) + (n < 30 ? 0 : 9000)),
  ],
  [
    "of a household that is read daily",
    { profiltyp: "haushalt" },
    86_400,
    range(20).map((n) => 10 * n + (n < 3 ? 0 : 9000)),
  ],
])("a change of meter shows in a register %s", (_, fields, seconds, sent) => {
  const app = new OfflineApp([register(fields)]);
  sendEvery(app, seconds, sent);
  const [{ kwh }] = app.totals({ from: iso(T0), to: iso(T0 + 30 * 86_400) });
  expect([readings(app), app.state().resets.length, kwh < 200]).toEqual([sent, 1, true]);
});

test("a household's register that is read every 10 seconds and updated every quarter hour is not in doubt", () => {
  const app = new OfflineApp([register({ profiltyp: "haushalt" })]);
  const sent = range(400).map((n) => 100 + 2.75 * Math.floor(n / 90));
  sendEvery(app, 10, sent);
  expect([readings(app), app.state().resets]).toEqual([sent, []]);
});

test("a pause across a shift costs nothing, until the shift that showed such a load is corrected away", () => {
  const app = new OfflineApp([register()]);
  const shift = (n) => 500 * Math.min(Math.max(n - 10, 0), 20);
  for (const n of range(140)) if (n < 100 || n > 130) app.send(value(n, n / 10 + shift(n) + shift(n - 96)));
  expect([app.totals({ from: iso(T0), to: iso(slot(139)) }), app.held()]).toMatchObject([[{ kwh: "20013.9" }], []]);
  app.sendAll(range(31).map((n) => value(n, 10_000 + n / 10)));
  expect(causesOf(app)).toEqual([["register_glitch", 9]]);
});

test("a step is judged by a load 150 readings earlier, whichever comes first and whatever comes later", () => {
  const sent = range(900).map((n) => value(n, n / 10 + (n > 20) * 500 + (n > 21) * 500 + (n > 170) * 900));
  for (const parts of [
    [sent.slice(31), sent.slice(0, 31)],
    [sent.slice(0, 360), ...sent.slice(360, 380).map((one) => [one])],
  ]) {
    const app = new OfflineApp([register()]);
    for (const part of parts) app.sendAll(part);
    expect([app.held(), app.state().resets]).toEqual([[], []]);
  }
});

test("a household's first reading of 0 is held, and not the true ones after it", async () => {
  expect(readings(await afterSending([0, 8200.1, 8200.2], { profiltyp: "haushalt" }))).toEqual([8200.1, 8200.2]);
});

test("a household's register in Wh that is read as kWh is held, and gives no total", async () => {
  const sent = range(20).map((n) => 8_200_100 + 75 * n);
  const household = { profiltyp: "haushalt" };
  const app = await afterSending(sent, household);
  expect([readings(app), app.held()]).toMatchObject([
    [],
    [{ count: 20, cause: "implausible", message: expect.stringContaining("is the unit right?") }],
  ]);
  expect(app.totals({ from: iso(slot(0)), to: iso(slot(8)) })).toMatchObject([{ kwh: "0", complete: false }]);
  await app.reload(register({ ...household, max_kw: 400 }));
  expect([readings(app), readings(await afterSending(sent))]).toEqual([sent, sent]);
  app.edit(register({ ...household, unit: "Wh" }));
  await app.replay();
  expect([readings(app)[0], app.held()]).toEqual([8200.1, []]);
});

test("a net register may fall, and a register that stands still is fine", async () => {
  expect(readings(await afterSending([50, 40, -3, 60], { obis: "1-0:16.8.0" }))).toEqual([50, 40, -3, 60]);
  expect(readings(await afterSending([5, 5, 5, 90, 90]))).toEqual([5, 5, 5, 90, 90]);
});

test("verdicts do not depend on the order or the commits in which readings come", async () => {
  const property = fc.asyncProperty(fc.nat(), (seed) =>
    cleanUp(() => {
      const random = seeded(seed);
      let [level, left, offset] = [5000, random(2) * 700, 0];
      const messages = range(700).map((n) => {
        if (left-- <= 0)
          [left, offset] =
            random(3) > 0 ? [random(300), 0] : [random(random(4) ? 4 : 250), [-level, 700, 9e7][random(3)]];
        level = random(400) === 0 ? random(50) : level + (random(150) === 0 ? 10 ** (3 + random(3)) : random(2));
        return at(T0 + n * 400, level + offset);
      });
      const [whole, bits] = [0, 1].map(() => new OfflineApp([register({ derive: true })]));
      whole.sendAll(messages);
      const parts = range(35).map((n) => messages.slice(n * 20, n * 20 + 20));
      for (const _ of range(8)) parts.push(...parts.splice(random(35), 1));
      for (const part of parts) bits.sendAll(part);
      const stateOf = (app) => [readings(app), app.text(), app.held(), app.state().resets];
      expect(stateOf(bits)).toEqual(stateOf(whole));
    }),
  );
  await fc.assert(property, { seed: 11, numRuns: Number(process.env.RUNS ?? 15) });
});

test("a ThingsBoard reading whose stamp may be an uptime is held, and an old one in milliseconds is not", () => {
  const mappings = [{ device: "d", key: "total", obis: "1.8.0", malo: malo(0) }];
  const app = new OfflineApp([{ name: "tb", format: "thingsboard", topic: "tb/{device}", unit: "kWh", mappings }]);
  const now = Math.floor(Date.now() / 1000);
  for (const [ts, total] of [
    [1_296_000_000, 9000],
    [T0 * 1000, 8000],
    [now, 8200],
  ])
    app.send({ topic: "tb/d", payload: JSON.stringify({ ts, total }) });
  expect([readings(app), app.held()]).toMatchObject([
    [8000, 8200],
    [{ from: "2011-01-26T00:00:00Z", cause: "implausible" }],
  ]);
});

test("a long pause and a held reading are gaps, and a register that is read daily has none", () => {
  const gapsOf = (app, to) =>
    app.report((context) => gaps(context, { to: iso(slot(to)) })).map(({ from, to }) => [from, to]);
  const app = new OfflineApp([register()]);
  app.sendAll([...range(20), ...range(20).map((n) => 60 + n)].map((n) => value(n, n === 5 ? 0 : 100 + n)));
  expect(gapsOf(app, 80)).toEqual(
    [
      [4, 6],
      [19, 60],
    ].map((ends) => ends.map((n) => iso(slot(n)))),
  );
  expect(gapsOf(app, 200).at(-1)).toEqual([iso(slot(79)), iso(slot(200))]);
  const daily = new OfflineApp([register()]);
  daily.sendAll(range(5).map((day) => value(day * 96, 100 + day)));
  expect(gapsOf(daily, 5 * 96)).toEqual([]);
});

test("derive gives the differences at the quarter hours, and a gap at a pause, a glitch and a reset", async () => {
  const app = await afterSending([100, 100.25, 101, 0, 102, 102.5, 3, 3.5, 4.5], { derive: true, status: "wahr" });
  app.send(value(12, 9));
  expect(valuesOf(app, { fill: true, to: iso(slot(12)) })).toEqual([
    "0.25",
    "0.75",
    null,
    null,
    "0.5",
    null,
    "0.5",
    "1",
    null,
    null,
    null,
    null,
  ]);
  expect(app.sql("SELECT DISTINCT obis, status, richtung FROM messwerte")).toEqual([
    { obis: "1-0:1.9.0", status: "wahr", richtung: "bezug" },
  ]);
  const cursor = app.journalled();
  app.send(value(3, 101.5));
  expect(app.rows({}, cursor).map((row) => row.value)).toEqual(["0.5", "0.5"]);
});

test("an end between readings is interpolated, and any span adds up to the advance exactly", () => {
  const app = new OfflineApp([register({ derive: true, tolerance_seconds: 5 })]);
  const times = [0, 700, 1400, 2100, 2703, 3600];
  app.sendAll(times.map((time, n) => at(T0 + time, (100 + n / 3).toFixed(6))));
  expect(app.rows().map((row) => row.status)).toEqual(["ersatzwert", "ersatzwert", "ersatzwert", "vorlaeufig"]);
  expect([valuesOf(app)[0], Exact.sum(...valuesOf(app)).toFixed()]).toEqual(["0.428571", "1.666667"]);
});

test("derive can be switched on for the past, and only replay --apply switches it off", async () => {
  const app = await afterSending([1, 2, 4]);
  await app.reload(register({ derive: true }));
  expect(valuesOf(app)).toEqual(["1", "2"]);
  await app.reload(register());
  expect(app.state().stale).toEqual([malo(0)]);
  await app.replay();
  expect([app.rows(), readings(app)]).toEqual([[], [1, 2, 4]]);
});

test("at a move-out no quarter hour is lost, and at a change of meter none is made up", () => {
  const derived = (meter, id, span) => ({
    topic: topicOf(meter),
    malo: malo(id),
    obis: "1.8.0",
    derive: true,
    ...span,
  });
  const [before, after] = [{ valid_to: iso(slot(2)) }, { valid_from: iso(slot(2)) }];
  const mappings = [derived(0, 0, before), derived(0, 1, after), derived(2, 2, before), derived(3, 2, after)];
  const app = new OfflineApp([enerchartFeed(0, { mappings })]);
  app.sendAll([
    ...range(4).map((n) => value(n, 10 + n)),
    value(0, 1, 2),
    value(1, 2, 2),
    value(2, 700, 3),
    value(3, 703, 3),
  ]);
  expect(app.rows().map((row) => [row.malo, row.value])).toEqual([
    [malo(0), "1"],
    [malo(0), "1"],
    [malo(1), "1"],
    [malo(2), "1"],
    [malo(2), "3"],
  ]);
  expect(valuesOf(app, { kind: "zaehlerstand", malo: [malo(0)] })).toEqual(["10", "11"]);
});

test("stamped: arrival takes a register without ts from the listener, and is refused anywhere else", async () => {
  const mappings = [{ device: "d", key: "total", obis: "1.8.0", malo: malo(0), stamped: "arrival" }];
  const feed = { name: "tb", input: "listen", format: "thingsboard", unit: "kWh", mappings };
  const app = new OfflineApp([feed]);
  app.now = slot(1) * 1000 + 7500;
  const direct = { input: "listen", feed: "tb", sender: "d", topic: "v2/t" };
  app.send({ ...direct, payload: '{"total":5}' }, { ...direct, payload: `{"ts":${T0}000,"total":4}` });
  expect(app.table({ kind: "zaehlerstand" })).toEqual({ [iso(T0)]: "4", [iso(slot(1) + 7)]: "5" });
  expect(() => app.edit({ ...feed, input: "broker", topic: "tb/{device}" })).toThrow("arrival needs input: listen");
  expect(() => app.edit({ ...feed, mappings: [{ ...mappings[0], obis: "1.9.0" }] })).toThrow("only for a register");
  expect(() => app.edit(meter({ derive: true }))).toThrow("needs a register");
});
