import fc from "fast-check";
import { expect, test } from "vitest";
import { completeness } from "../../src/reports/completeness.js";
import { curve } from "../../src/reports/curve.js";
import { gaps } from "../../src/reports/gaps.js";
import { status } from "../../src/reports/status.js";
import { iso, malo, range, slot, T0 } from "../support/basics.js";
import { cleanUp } from "../support/cleanup.js";
import { enerchartFeed, topicOf, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const gapsOf = (app, filters = {}) => app.report((context) => gaps(context, filters));
const statusOf = (app) => app.report((context) => status(context, undefined));
const slotOf = (instant) => (Date.parse(instant) / 1000 - T0) / 900;

test.each([
  ["2025-03-30", "2025-03-31", "2025-03-30T00:00:00+01:00", 92],
  ["2025-10-26", "2025-10-27", "2025-10-26T00:00:00+02:00", 100],
])("%s has no false gap and no collision", (from, to, midnight, length) => {
  const app = new OfflineApp([enerchartFeed(2)]);
  app.sendAll(range(length).map((n) => value(slotOf(midnight) + n, 0.1)));
  expect(app.rows({ from, to, malo: [malo(0)], fill: true }).map((row) => row.value)).toEqual(
    Array(length).fill("0.1"),
  );
  expect(gapsOf(app, { from, to })).toMatchObject([{ malo: malo(1), missing: length }]);
  expect(app.report((context) => curve(context, { from, to, malo: [malo(0)] })).days).toMatchObject([
    { date: from, stored: length, value: String(length / 10) },
  ]);
});

test("gaps run from the first value, or valid_from, to now less expect_within_hours", () => {
  const mappings = [{}, { valid_from: iso(slot(2)), valid_to: iso(slot(6)) }, {}].map((extra, meter) => ({
    topic: topicOf(meter),
    malo: malo(meter),
    ...extra,
  }));
  const app = new OfflineApp([enerchartFeed(0, { mappings, expect_within_hours: 1 })]);
  app.now = (slot(14) + 500) * 1000;
  app.send(value(3, 1), value(4, 1), value(7, 1), value(5, 1, 1));
  expect(gapsOf(app).map(({ malo, from, to, missing }) => [malo, from, to, missing])).toEqual([
    [malo(0), iso(slot(5)), iso(slot(7)), 2],
    [malo(0), iso(slot(8)), iso(slot(10)), 2],
    [malo(1), iso(slot(2)), iso(slot(5)), 3],
    [malo(2), null, iso(slot(10)), null],
  ]);
});

test("gaps, fill and the heat map agree with counting every quarter hour", async () => {
  const stretches = fc.array(fc.tuple(fc.nat(280), fc.nat(100)), { maxLength: 5 });
  const property = fc.asyncProperty(stretches, fc.nat(140), fc.nat(20), (sent, cut, pause) =>
    cleanUp(() => {
      const validities = [
        [-1, cut],
        [cut + pause, 288],
      ];
      const mappings = validities.map(([from, to]) => ({
        topic: topicOf(0),
        malo: malo(0),
        valid_from: iso(slot(from)),
        valid_to: iso(slot(to)),
      }));
      const app = new OfflineApp([enerchartFeed(0, { mappings })]);
      const present = new Set(sent.flatMap(([from, length]) => range(length).map((n) => from + n)));
      app.sendAll([...present].map((n) => value(n, 1)));
      const missing = range(288).filter((n) => !present.has(n) && (n < cut || n >= cut + pause));
      const days = { from: "2025-03-16", to: "2025-03-19" };
      expect(gapsOf(app, days).flatMap((gap) => range(gap.missing).map((n) => slotOf(gap.from) + n))).toEqual(missing);
      expect(
        app.rows({ ...days, fill: true }).flatMap((row) => (row.value === null ? slotOf(row.timestamp) : [])),
      ).toEqual(missing);
      const [row] = app.report((context) => completeness(context, { to: days.to, days: "3" })).rows;
      expect(row.missing).toEqual(range(3).map((day) => missing.filter((n) => Math.floor(n / 96) === day).length));
    }),
  );
  await fc.assert(property, { seed: 9, numRuns: 40 });
});

test("gaps --fail tells by its exit code", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.send(value(0, 1), value(2, 1));
  expect(await app.run("gaps", "--fail", "--to", iso(slot(1)))).toMatchObject({ code: 0, stdout: "" });
  expect(await app.run("gaps", "--fail", "--to", iso(slot(3)))).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("2025-03-16T00:15:00+01:00"),
  });
});

test("a series is silent when its newest value is overdue, unless it is retired", () => {
  const mappings = [{}, {}, { valid_to: iso(slot(1)) }, {}].map((extra, meter) => ({
    topic: topicOf(meter),
    malo: malo(meter),
    ...extra,
  }));
  const app = new OfflineApp([enerchartFeed(0, { mappings })]);
  app.now = slot(200) * 1000;
  app.send(value(0, 1, 0), value(10, 1, 1), value(0, 1, 2));
  expect(statusOf(app).silent).toMatchObject([
    { malo: malo(0), last_value: iso(T0) },
    { malo: malo(3), last_value: null },
  ]);
});

test("history gives every version with its source, oldest first", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  for (const [minute, val] of [1, 1, 2, 1].entries()) {
    app.now = (slot(9) + minute * 60) * 1000;
    app.send(value(0, val), value(1, 5));
  }
  const source = {
    malo: malo(0),
    obis: "1-1:1.9.0",
    timestamp: iso(T0),
    status: "vorlaeufig",
    feed: "energiedaten",
    topic: topicOf(0),
  };
  expect(await app.lines("history", "--json", "--malo", malo(0), "--at", "2025-03-16 00:00")).toMatchObject([
    { ...source, value: "1", received_at: "2025-03-16T01:15:00.000Z" },
    { ...source, value: "2", received_at: "2025-03-16T01:17:00.000Z" },
    { ...source, value: "1", received_at: "2025-03-16T01:18:00.000Z" },
  ]);
});

test("rejects are summed up by cause and can be filtered", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.send(value(0, "null"), value(1, "null"), value(2, '"x"'));
  expect(await app.lines("rejects", "--summary", "--json")).toMatchObject([
    { code: "no_value", count: 2 },
    { code: "bad_value", count: 1 },
  ]);
  expect(await app.lines("rejects", "--json", "--code", "no_value", "--limit", "1")).toMatchObject([
    { payload: value(1, "null").payload },
  ]);
  expect(await app.lines("rejects", "--json", "--summary", "--to", "2020-01-01")).toEqual([]);
});

test("hostile text stays text in tables and in JSON", async () => {
  const hostile = "\u001b[2J\u009b\u202e<script>\n__proto__";
  const app = new OfflineApp([enerchartFeed()]);
  app.send(
    { topic: `energiedaten/${hostile}`, payload: hostile },
    { topic: topicOf(0), payload: hostile },
    { topic: Buffer.from("energiedaten/\xff", "latin1"), payload: "1" },
  );
  for (const { stdout } of await Promise.all(
    [["rejects"], ["unmapped"], ["rejects", "--json"], ["unmapped", "--json"]].map((args) => app.run(...args)),
  )) {
    expect(stdout).toContain("\\u001b[2J\\u009b\\u202e<script>");
    expect(stdout.replaceAll("\n", "")).not.toMatch(/\p{Cc}|\u202e/u);
  }
  expect((await app.lines("unmapped", "--json")).map(({ topic }) => topic)).toEqual([
    `energiedaten/${hostile}`,
    "energiedaten/\ufffd",
  ]);
});
