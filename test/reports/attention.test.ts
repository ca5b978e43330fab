import { describe, expect, test } from "vitest";
import { completeness } from "../../src/reports/completeness.js";
import { curve } from "../../src/reports/curve.js";
import { gaps } from "../../src/reports/gaps.js";
import { iso, malo, range, slot } from "../support/basics.js";
import { enerchartFeed, gatewayFeed, gatewayMessage, telemetry, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const DAY = 96;
const REGISTER = { device: "hall", key: "total", obis: "1-0:1.8.0", malo: malo(900) };
const codes = (app) => app.state().problems.flatMap(({ code }) => (code === "not_running" ? [] : code));
const heatMap = (app, filters = {}) => app.report((context) => completeness(context, filters));
const readings = (slots) => gatewayMessage({ hall: slots.map((n) => telemetry(n, { total: 100 + n })) });

function appAt(quarterHour, ...feeds) {
  return Object.assign(new OfflineApp(feeds), { now: slot(quarterHour) * 1000 });
}

describe("what is lacking", () => {
  /** At ten, all have sent yesterday's values, but three lack 4, 24 and 60: at noon, or at the end of the day. */
  function fleet(holeEnds) {
    const app = appAt(2 * DAY + 40, enerchartFeed(120), gatewayFeed([REGISTER]));
    const lacking = { 60: 4, 90: 24, 110: 60 };
    const has = (meter, n) => n >= holeEnds || n < holeEnds - (lacking[meter] ?? 0);
    app.sendAll(
      range(120).flatMap((meter) => range(2 * DAY).flatMap((n) => (has(meter, n) ? value(n, 1, meter) : []))),
    );
    return app;
  }

  test("a hole that has later values is a gap at once", () => {
    const app = fleet(DAY + 70);
    const expected = [
      [malo(110), 60],
      [malo(90), 24],
      [malo(60), 4],
    ];
    const found = app.report((context) => gaps(context, { kind: "messwert" }));
    expect(found.map((gap) => [gap.malo, gap.missing]).reverse()).toEqual(expected);
    expect(
      heatMap(app)
        .rows.slice(0, 3)
        .map((row) => [row.malo, row.missing_total]),
    ).toEqual(expected);
    expect(app.state().gaps.map((row) => [row.malo, row.missing])).toEqual(expected);
  });

  test("what follows the last value is awaited, and a meter that lags behind its feed comes first", () => {
    const app = fleet(2 * DAY);
    expect(app.report((context) => gaps(context, { kind: "messwert" }))).toEqual([]);
    const report = heatMap(app, { days: "2" });
    expect(report).toMatchObject({ incomplete: 0, behind: 3, awaiting: 120 });
    expect(report.rows.slice(0, 3)).toMatchObject([
      { malo: malo(110), behind: 60, awaited: [60, 40] },
      { malo: malo(90), behind: 24, awaited: [24, 40] },
      { malo: malo(60), behind: 4, awaited: [4, 40] },
    ]);
  });

  test("yesterday has the counts of gaps --from yesterday --to today, for registers too", () => {
    const app = fleet(2 * DAY);
    app.send(readings(range(2 * DAY + 1).filter((n) => n < 100 || n > 130)));
    const listed = app.report((context) => gaps(context, { from: "yesterday", to: "today" }));
    const { rows, missing } = heatMap(app, { yesterday: true });
    expect(missing).toBe(60 + 32 + 24 + 4);
    expect(
      rows
        .slice(0, 4)
        .map((row) => [row.malo, row.missing_total])
        .sort(),
    ).toEqual(listed.map((gap) => [gap.malo, gap.missing]));
  });

  test.each([
    ["a pause of 75 minutes", (n) => (n > 40 && n < 45 ? [] : telemetry(n, { total: 100 + n })), 5],
    ["a held reading", (n) => telemetry(n, { total: n === 41 ? 0 : 100 + n }), 2],
  ])("status and the heat map show %s of a register, in whichever order it came", (_, reading, missing) => {
    const messages = range(DAY)
      .flatMap(reading)
      .map((one) => gatewayMessage({ hall: [one] }));
    for (const ordered of [messages, messages.toReversed()]) {
      const app = appAt(DAY, gatewayFeed([{ ...REGISTER, plausibility: true }]));
      for (const message of ordered) app.send(message);
      const [listed] = app.report((context) => gaps(context, {}));
      expect([listed.missing, app.state().gaps[0]?.missing, heatMap(app).missing]).toEqual([missing, missing, missing]);
      app.send(readings([41, 42, 43, 44]));
      expect(app.state().gaps).toEqual([]);
    }
  });

  test("a stamp in the future makes no gap of the time until then", () => {
    const app = appAt(10, enerchartFeed());
    app.send(value(8, 1), value(50, 1));
    expect(app.report((context) => gaps(context, {}))).toMatchObject([{ from: iso(slot(9)), to: iso(slot(10)) }]);
  });

  test("a meter that never sent lacks nothing from before the store's first message", () => {
    const app = appAt(0, enerchartFeed(2));
    app.send(value(-1, 1));
    app.now = slot(3 * DAY) * 1000;
    expect(heatMap(app).rows.find((row) => row.malo === malo(1))).toMatchObject({
      missing_total: DAY,
      has_values: false,
    });
    const month = { malo: [malo(1)], from: "2025-03-01", to: "2025-04-01" };
    expect(app.report((context) => curve(context, month)).gaps).toEqual([{ from: slot(0), to: slot(DAY) }]);
  });
});

describe("what needs attention", () => {
  test("five missing days do, of Messwerte or of a register, until they are filled", () => {
    const app = appAt(7 * DAY, enerchartFeed(), gatewayFeed([REGISTER]));
    const [sent, lost] = [true, false].map((is) => range(7 * DAY).filter((n) => (n < DAY || n >= 6 * DAY) === is));
    app.send(...sent.map((n) => value(n, 1)), readings(sent));
    expect([codes(app), app.state().gaps.map(({ missing }) => missing)]).toEqual([["gaps"], [481, 480]]);
    app.send(...lost.map((n) => value(n, 1)), readings(lost));
    expect(codes(app)).toEqual([]);
  });

  test("a new device does if it sends the keys of mapped ones, and not for others", () => {
    const app = appAt(1, gatewayFeed([REGISTER]));
    app.send(readings([0]), gatewayMessage({ shed: [telemetry(0, { rssi: -70 })] }));
    expect(codes(app)).toEqual([]);
    app.send(gatewayMessage({ shed: [telemetry(0, { total: 5 })] }));
    expect(codes(app)).toEqual(["unmapped"]);
  });

  test("a dismissed notice stays away until something new happens", () => {
    const app = appAt(20, enerchartFeed(2));
    const mishaps = (n, meter) => [value(n, 1, meter), value(n + 3, 1, meter), value(n, '"x"'), value(n, 1, 7 + meter)];
    app.send(...mishaps(10, 0), value(0, 1, 1));
    expect(app.state().dismissible).toEqual(["gaps", "rejects", "unmapped"]);
    app.dismiss("gaps", "rejects");
    expect(codes(app)).toEqual(["unmapped"]);
    app.dismiss("unmapped");
    app.send(value(11, 1), value(11, 1, 7));
    expect(codes(app)).toEqual([]);
    // The new gap lies before the dismissed one.
    app.send(...mishaps(1, 1));
    expect(codes(app)).toEqual(["gaps", "rejects", "unmapped"]);
    expect(app.state().gaps).toMatchObject([{ malo: malo(1), missing: 2 }]);
  });

  test("status --dismiss ends the notice of a lost session, and a later loss is told without the earlier", async () => {
    const app = new OfflineApp([enerchartFeed(0)], { timezone: "Asia/Tokyo" });
    const hoursAgo = (hours) => (Math.floor(Date.now() / 3_600_000) - hours) * 3_600_000;
    const [from, middle, to] = [5, 3, 1].map(hoursAgo);
    const local = (time) => `${new Date(time + 9 * 3_600_000).toISOString().slice(0, 19)}+09:00`;
    app.opened.meta.set("session_lost", { from, to: middle });
    expect((await app.run("status")).stdout).toContain("messwertd status --dismiss session_lost");
    for (const code of ["not_running", "typo"])
      expect(await app.run("status", "--dismiss", code)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining("only session_lost"),
      });
    expect(await app.run("status", "--dismiss", "session_lost")).toMatchObject({
      code: 0,
      stdout: expect.not.stringContaining("lost"),
    });
    app.opened.meta.set("session_lost", { from, to });
    expect((await app.run("status")).stdout).toContain(`from ${local(middle)} to ${local(to)}`);
  });
});
