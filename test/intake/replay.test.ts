import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { history } from "../../src/reports/history.js";
import { status } from "../../src/reports/status.js";
import { unmapped } from "../../src/reports/unmapped.js";
import { iso, malo, range, slot } from "../support/basics.js";
import { cleanUp } from "../support/cleanup.js";
import { enerchartFeed, telemetry, topicOf, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const statusOf = (app) => app.report((context) => status(context, undefined));
const withFirst = (change) =>
  enerchartFeed(2, {
    mappings: [
      { topic: topicOf(0), malo: malo(0), ...change },
      { topic: topicOf(1), malo: malo(1) },
    ],
  });

test("a wrong unit makes its MaLo stale until replay, and no other", async () => {
  const app = new OfflineApp([enerchartFeed(2)]);
  app.send(value(0, 310), value(1, 0), value(0, 7, 1));
  app.remap(withFirst({ unit: "Wh" }));
  app.send(value(2, 330));
  expect(() => app.rows()).toThrow(new RegExp(`stale.*${malo(0)}`));
  expect(app.rows({ malo: [malo(1)] })).toHaveLength(1);
  expect(app.sql("SELECT malo FROM messwerte")).toEqual([{ malo: malo(1) }]);

  const expected = [{ malo: malo(0), added: 0, changed: 1, withdrawn: 0 }];
  expect((await app.replay(false)).differences).toEqual(expected);
  expect(statusOf(app).stale).toEqual([malo(0)]);
  expect((await app.replay()).differences).toEqual(expected);
  expect(Object.values(app.table({ malo: [malo(0)] }))).toEqual(["0.31", "0", "0.33"]);
  expect(app.sql("SELECT * FROM messwerte")).toHaveLength(4);
  expect(app.report((context) => history(context, { changed: true }))).toMatchObject([
    { value: "310", replayed_at: null, sequence: 1 },
    { value: "0.31", replayed_at: expect.any(String), sequence: 1, topic: topicOf(0) },
  ]);
  const head = app.journalled();
  expect((await app.replay()).differences).toEqual([]);
  expect([app.journalled(), statusOf(app).totals.messages]).toEqual([head, 4]);
});

test("putting the old mapping back is enough only if the new one made no row", () => {
  const app = new OfflineApp([enerchartFeed(2)]);
  app.send(value(0, 1));
  app.remap(withFirst({ factor: 2 }));
  app.remap(enerchartFeed(2));
  expect(app.sql("SELECT value FROM messwerte")).toEqual([{ value: "1" }]);
  app.remap(withFirst({ factor: 2 }));
  app.send(value(1, 1));
  app.remap(enerchartFeed(2));
  expect(statusOf(app).stale).toEqual([malo(0)]);
});

test.each([
  ["retiring it after its last value", { valid_to: iso(slot(2)) }, false],
  ["another expect_within_hours", { expect_within_hours: 3 }, false],
  ["another spelling of its OBIS code", { obis: "01-01:01.09.00*255" }, false],
  ["retiring it before its last value", { valid_to: iso(slot(1)) }, true],
  ["another MaLo", { malo: malo(5) }, true],
  ["another profiltyp", { profiltyp: "gewerbe" }, true],
  ["a received_to in the past", { received_to: "2020-01-01" }, true],
])("%s: stale is %s", (_, change, isStale) => {
  const app = new OfflineApp([enerchartFeed(2)]);
  app.send(value(0, 1), value(1, 1));
  app.remap({ ...withFirst(change), name: "renamed", topic: "energiedaten/+/+" });
  expect(statusOf(app).stale).toEqual(isStale ? [malo(0)] : []);
});

test("a forgotten meter is pointed out, and replay brings it in and clears its leftovers", async () => {
  const app = new OfflineApp([enerchartFeed(1)]);
  app.send(value(0, 1, 1), value(0, 2, 1), { topic: topicOf(0), payload: `{"val":3,"ts":${slot(0) + 13}}` });
  app.remap(enerchartFeed(2, { tolerance_seconds: 30 }));
  expect(statusOf(app).problems.map(({ code }) => code)).toContain("awaiting_replay");
  expect((await app.replay()).rejects).toEqual({ before: 1, after: 0 });
  expect(app.rows().map((row) => row.value)).toEqual(["3", "2"]);
  expect([app.rejects(), app.report((context) => unmapped(context, {}))]).toEqual([[], []]);
  expect(statusOf(app).totals).toMatchObject({ values: 2, rejects: 0, unmapped: 0 });
});

test("a message that arrives during a replay beats the older one in the journal", async () => {
  const app = new OfflineApp([enerchartFeed(2)]);
  app.send(value(0, 100), value(1, 100));
  app.remap(enerchartFeed(2, { unit: "Wh" }));
  await app.replay(true, (phase) => app.send(value(phase === "reading" ? 0 : 2, 200)));
  expect(Object.values(app.table())).toEqual(["0.2", "0.1", "0.2"]);
  expect(statusOf(app)).toMatchObject({ stale: [], totals: { values: 3 } });
});

test("a value from the future stays refused, unless our own clock may have been behind", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.now = slot(0) * 1000;
  app.send(value(200, 1));
  for (const minute of range(150)) app.writer.note({}, (slot(0) + minute * 60) * 1000);
  app.now = slot(10) * 1000;
  expect((await app.replay()).differences).toEqual([]);
  app.now = slot(30) * 1000;
  expect((await app.replay()).differences).toMatchObject([{ added: 1 }]);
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
  expect(Object.values(app.table())).toEqual(["1", "2"]);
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
  expect(Object.values(app.table())).toEqual(["1.5"]);
  expect(app.rejects()).toMatchObject([
    { code: "bad_timestamp", message: expect.stringContaining("which side of received_from") },
  ]);
});

test("lifting a bound is noticed: a missed correction is stale, and missed values await replay", async () => {
  const app = new OfflineApp([withFirst({ received_to: iso(slot(10)) })]);
  app.now = slot(9) * 1000;
  app.send(value(0, 1));
  app.now = slot(11) * 1000;
  app.send(value(0, 2));
  expect(statusOf(app).stale).toEqual([]);
  app.remap(withFirst({ valid_from: iso(slot(0)), valid_to: iso(slot(5)) }));
  expect(statusOf(app).stale).toEqual([malo(0)]);
  await app.replay();
  expect(app.sql("SELECT value FROM messwerte")).toEqual([{ value: "2" }]);

  app.send(value(-1, 3), value(5, 3));
  expect(statusOf(app).problems.map(({ code }) => code)).toEqual(["not_running", "silent", "unmapped"]);
  const [old] = app.config.feeds[0].mappings;
  app.remap(enerchartFeed(0, { mappings: [old, { topic: topicOf(0), malo: malo(2), valid_from: iso(slot(5)) }] }));
  expect(app.report((context) => unmapped(context, {}))).toMatchObject([{ reason: "awaiting_replay" }]);
  for (const command of ["export", "gaps"])
    expect(await app.run(command)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining(`values of ${malo(2)} came before`),
    });
});

test("while rows move to another MaLo, no full export succeeds without them", async () => {
  const app = new OfflineApp([withFirst({})]);
  app.send(value(0, 1));
  app.remap(withFirst({ malo: malo(5), obis: "1-1:1.29.0" }));
  app.send(value(1, 2));
  // A clock that jumps makes each turn one MaLo long.
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 1000));
  const seen = [];
  await app.replay(true, () => seen.push(statusOf(app).stale.length > 0 ? "refused" : app.rows().length));
  clock.mockRestore();
  expect(seen).toEqual(["refused", "refused", 2]);
});

test("the views leave out a stale MaLo's new series too", () => {
  const app = new OfflineApp([withFirst({})]);
  app.send(value(0, 1));
  app.remap(withFirst({ obis: "1-1:1.29.0" }));
  app.send(value(1, 2));
  expect(app.sql("SELECT * FROM messwerte")).toEqual([]);
});

test("the journal keeps a feed's device name, so old messages stay with the old meter", async () => {
  const mappings = ["old", "new"].map((device, i) => ({ device, key: "consumption", malo: malo(i) }));
  const feed = (device) => ({ name: "tb", format: "thingsboard", topic: "tb", device, unit: "kWh", mappings });
  const app = new OfflineApp([feed("old")]);
  app.send({ topic: "tb", payload: JSON.stringify(telemetry(0, { consumption: 1 })), sender: "old" });
  app.remap(feed("new"));
  expect((await app.replay()).differences).toEqual([]);
  expect(app.rows()).toMatchObject([{ malo: malo(0) }]);
});

test("a direct feed keeps its history under former_names", async () => {
  const feed = {
    name: "a",
    input: "listen",
    format: "thingsboard",
    unit: "kWh",
    mappings: [{ device: "d", key: "consumption", malo: malo(0) }],
  };
  const app = new OfflineApp([feed]);
  app.send({
    input: "listen",
    feed: "a",
    sender: "d",
    topic: "v2/t",
    payload: JSON.stringify(telemetry(0, { consumption: 1 })),
  });
  app.remap({ ...feed, name: "b" });
  expect(statusOf(app).stale).toEqual([malo(0)]);
  app.remap({ ...feed, name: "b", former_names: ["a"] });
  expect([statusOf(app).stale, (await app.replay()).differences]).toEqual([[], []]);
  app.remap({ ...feed, name: "c", former_names: ["a"] });
  expect(statusOf(app).stale).toEqual([malo(0)]);
});

const optional = (...choices) => fc.constantFrom(undefined, ...choices);
const fields = fc.record({
  unit: optional("Wh"),
  status: optional("wahr"),
  profiltyp: optional("gewerbe"),
  stamped: optional("end"),
  export: optional(false),
});
/** Three topics, each mapped or not. The first two share a MaLo and take turns at exporting; the third wanders. */
const configs = fc
  .record({
    fields: fc.array(fields, { minLength: 3, maxLength: 3 }),
    kept: fc.subarray([0, 1, 2]),
    turn: fc.constantFrom(2, 5, 99),
    third: fc.constantFrom(1, 2),
  })
  .map(({ fields, kept, turn, third }) => {
    const places = [
      { malo: malo(0), obis: "1-1:1.9.0 G.01", valid_to: fields[1].export === false ? undefined : iso(slot(turn)) },
      { malo: malo(0), obis: "1-1:1.9.0 P.01", valid_from: fields[0].export === false ? undefined : iso(slot(turn)) },
      { malo: malo(third) },
    ];
    return enerchartFeed(0, {
      mappings: kept.map((meter) => ({ topic: topicOf(meter), ...places[meter], ...fields[meter] })),
    });
  });
const messages = fc.array(
  fc
    .tuple(fc.oneof(fc.nat(8), fc.nat(120)), fc.nat(3), fc.nat(2), fc.nat(9))
    .map(([n, val, meter, dice]) => value(n, val, meter, { retain: dice === 0 ? "replayed" : "no" })),
  { minLength: 1, maxLength: 25, size: "max" },
);

test("after any config change and replay, the export equals a fresh store's, and so does a cursor's follower", async () => {
  const rounds = fc.array(fc.record({ feed: configs, sent: messages, follows: fc.boolean() }), {
    minLength: 2,
    maxLength: 4,
  });
  const property = fc.asyncProperty(rounds, (steps) =>
    cleanUp(async () => {
      const app = new OfflineApp([steps[0].feed]);
      const follower = new Map();
      let cursor = 0;
      for (const [index, { feed, sent, follows }] of steps.entries()) {
        app.remap(feed);
        app.sendAll(sent);
        await app.replay();
        const fresh = new OfflineApp([feed]);
        fresh.sendAll(steps.slice(0, index + 1).flatMap((step) => step.sent));
        expect(app.text()).toBe(fresh.text());
        expect(app.text({ obis: "1-1:1.9.0 P.01" })).toBe(fresh.text({ obis: "1-1:1.9.0 P.01" }));
        expect(statusOf(app).totals).toEqual(statusOf(fresh).totals);
        if (!follows && index < steps.length - 1) continue;
        const changes = app.rows({}, cursor);
        cursor = app.journalled();
        expect(new Set(changes.map((row) => row.malo + row.timestamp)).size).toBe(changes.length);
        for (const row of changes) follower.set(row.malo + row.timestamp, row);
        expect(
          [...follower.keys()]
            .sort()
            .map((key) => follower.get(key))
            .filter((row) => row.status !== "fehlend"),
        ).toEqual(fresh.rows());
      }
      expect((await app.replay()).differences).toEqual([]);
    }),
  );
  await fc.assert(property, { seed: 6, numRuns: 50 });
});
