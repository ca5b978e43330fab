import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Exact } from "../../src/mapping/values.js";
import { curve } from "../../src/reports/curve.js";
import { iso, malo, parseLines, range, slot, until } from "../support/basics.js";
import { cleanUp } from "../support/cleanup.js";
import { startCorrectedApp } from "../support/corrected-app.js";
import { blocks, shellIn } from "../support/docs.js";
import { importText, line, registerLine } from "../support/entering.js";
import { delivery, enerchartFeed, record, topicOf, value, webhookFeed } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

/** Slot 0 is midnight on 16 March 2025. The 30th has 92 quarter hours, so April starts with this one. */
const APRIL = 16 * 96 - 4;
const DAY_ONE = { from: "2025-03-16", to: "2025-03-17" };
const LATER = Date.parse("2025-06-01T00:00:00Z");
const feedOf = (...mappings) =>
  enerchartFeed(0, { mappings: mappings.map((one) => ({ topic: topicOf(0), malo: malo(0), ...one })) });
const figures = (app, filters) => app.totals(filters).map(({ kwh, expected, missing }) => [kwh, expected, missing]);
const between = (from, to) => ({ from: iso(slot(from)), to: iso(slot(to)) });

describe("Messwerte", () => {
  test("a month is cut at local midnight, and counts the short day's quarter hours", () => {
    const app = new OfflineApp([feedOf({ valid_from: "2025-03-16" })]);
    app.now = LATER;
    app.sendAll(range(APRIL + 2).map((n) => value(n, 0.1)));
    expect(app.totals({ month: "2025-03" })).toEqual([
      {
        malo: malo(0),
        meter: "AT0000000000000000000000000000000",
        obis: "1-1:1.9.0",
        exported: true,
        from: "2025-02-28T23:00:00Z",
        to: "2025-03-31T22:00:00Z",
        kwh: "153.2",
        expected: APRIL,
        missing: 0,
        complete: true,
        kwh_by_status: { wahr: "0", vorlaeufig: "153.2", ersatzwert: "0" },
        changed_at: "2025-06-01T00:00:00.000Z",
      },
    ]);
    expect(figures(app, { from: "2025-01-01", to: "2025-05-01", by: "month" })).toEqual([
      ["153.2", APRIL, 0],
      ["0.2", 2880, 2878],
    ]);
    expect(figures(app, { month: "2025-03", by: "day" }).at(-2)).toEqual(["9.2", 92, 0]);
    expect(figures(app, between(1, 4))).toEqual([["0.3", 3, 0]]);
    expect(app.totals({ from: "2025-12-31", to: "2026-01-02", by: "year" })).toMatchObject([
      { to: "2025-12-31T23:00:00Z", kwh: "0", complete: false, changed_at: null },
      { from: "2025-12-31T23:00:00Z" },
    ]);
  });

  test("sums are exact for any values that the contract allows, and the page shows the same", async () => {
    const digits = fc.oneof(fc.bigInt(-(10n ** 18n) + 1n, 10n ** 18n - 1n), fc.bigInt(-(10n ** 13n), 10n ** 13n));
    const kwh = fc.tuple(digits, fc.nat(17)).map(([n, cut]) => new Exact(String(n / 10n ** BigInt(cut))).div(1e6));
    const property = fc.asyncProperty(fc.array(kwh, { minLength: 1, maxLength: 96 }), (values) =>
      cleanUp(() => {
        const app = new OfflineApp([enerchartFeed()]);
        app.sendAll(values.map((one, n) => value(n, one.toFixed())));
        const sum = Exact.sum(...values).toFixed();
        expect(app.totals(DAY_ONE)[0].kwh).toBe(sum);
        expect(app.report((context) => curve(context, { ...DAY_ONE, malo: [malo(0)] })).total).toBe(sum);
      }),
    );
    await fc.assert(property, { seed: 14, numRuns: 40 });
  });

  test("each status has its own sum", () => {
    const app = new OfflineApp([webhookFeed()]);
    const payload = delivery([record(0, 1, 1), record(1, 20, 2), record(2, 300, 3), record(3, 4, 1)]);
    app.send({ topic: "/hook", input: "webhook", feed: "push", payload });
    expect(app.totals(DAY_ONE)[0].kwh_by_status).toEqual({ wahr: "5", ersatzwert: "20", vorlaeufig: "300" });
  });

  test("a daily value counts for its day, and a held one is missing", () => {
    const app = new OfflineApp([feedOf({ interval: "1d", plausibility: true, max_kw: 1 })]);
    app.send(value(0, 8.5), value(96, 9), value(192, 999));
    expect(figures(app, between(0, 288))).toEqual([["17.5", 288, 96]]);
    expect(figures(app, between(4, 192)), "a part of a day has no known sum").toEqual([["9", 188, 92]]);
  });

  test("a total never mixes exported time with other time", () => {
    const noon = iso(slot(48));
    const app = new OfflineApp([feedOf({ valid_to: noon }, { valid_from: noon, export: false })]);
    app.sendAll(range(96).map((n) => value(n, n < 48 ? 1 : 2)));
    expect(app.totals(DAY_ONE)).toMatchObject([
      { exported: true, to: noon, kwh: "48", complete: true },
      { exported: false, from: noon, kwh: "96", complete: true },
    ]);
  });

  test("an imported series is exported only if its rows are, also on a day without any", async () => {
    const app = new OfflineApp([feedOf({})]);
    await importText(app, line(0, 5), { obis: "1-1:2.9.0" });
    await importText(app, line(0, 7, { malo: malo(1) }));
    expect(app.totals({ ...between(0, 192), by: "day" }).slice(2)).toMatchObject([
      { obis: "1-1:2.9.0", kwh: "5", exported: false },
      { obis: "1-1:2.9.0", kwh: "0", exported: false },
      { malo: malo(1), kwh: "7", exported: true },
      { malo: malo(1), kwh: "0", exported: true },
    ]);
  });

  test("imported rows outside the validity do not pass for a complete stretch", async () => {
    const app = new OfflineApp([feedOf({ valid_from: iso(slot(48)) })]);
    app.sendAll(range(48).map((n) => value(48 + n, 1)));
    await importText(app, line(0, 1) + line(40, 1));
    expect(figures(app, DAY_ONE)).toEqual([["50", 96, 46]]);
  });
});

describe("registers", () => {
  const register = { obis: "1.8.0", interval: undefined, plausibility: true };
  const registerApp = (...mappings) =>
    new OfflineApp([{ ...feedOf(...mappings.map((one) => ({ ...register, ...one }))), interval: undefined }]);
  /** Every five minutes, a minute off the raster, rising by 1 kWh a quarter hour. */
  const readings = (from, to, start = 1000) =>
    range((to - from) * 3 + 2).map((n) => {
      const seconds = (n - 1) * 300 + 90;
      return { topic: topicOf(0), payload: `{"ts":${slot(from) + seconds},"val":${start + seconds / 900}}` };
    });

  test("the advance is split between two tenants exactly, without derive", () => {
    const moved = iso(slot(40));
    const app = registerApp({ valid_to: moved }, { malo: malo(1), valid_from: moved });
    app.sendAll(readings(0, 96));
    expect(figures(app, DAY_ONE)).toEqual([
      ["40", 40, 0],
      ["56", 56, 0],
    ]);
    expect(app.totals(DAY_ONE)[0].kwh_by_status.ersatzwert).toBe("40");
  });

  test("a pause inside the period costs nothing, and one at its end makes it incomplete", () => {
    const app = registerApp({});
    app.sendAll([...readings(0, 10), ...readings(80, 90, 1080)]);
    expect(figures(app, between(0, 88))).toEqual([["88", 88, 0]]);
    expect(figures(app, DAY_ONE)).toEqual([["90", 96, 6]]);
  });

  test.each([true, false])("nothing is subtracted across a reset, with plausibility %s", (plausibility) => {
    const app = registerApp({ plausibility });
    app.sendAll([...readings(0, 40), ...readings(42, 96, 5)]);
    expect(figures(app, DAY_ONE)).toEqual([["94", 96, 2]]);
  });

  const noon = iso(slot(48));
  const onRaster = (length) => range(length).map((n) => value(n, 1000 + n));

  test("nor across a reset among imported readings", async () => {
    const app = registerApp({});
    const lines = range(97).map((n) => registerLine(n, n < 20 ? 10 + n : n - 20));
    await importText(app, lines.join(""));
    expect(figures(app, DAY_ONE)).toEqual([["95", 96, 1]]);
  });

  test("nor across a change of factor, in the derived series either", () => {
    const app = registerApp({ derive: true, valid_to: noon }, { derive: true, valid_from: noon, factor: 2 });
    app.sendAll(onRaster(97));
    expect(figures(app, DAY_ONE)).toEqual(range(2).map(() => [String(47 + 2 * 48), 96, 1]));
  });

  test("readings that were imported for the time before the validity count", async () => {
    const app = registerApp({ valid_from: noon });
    app.sendAll(onRaster(97));
    await importText(app, registerLine(0, 1000) + registerLine(47, 1047));
    expect(figures(app, DAY_ONE)).toEqual([["95", 96, 1]]);
  });

  test("tolerance and status are the mapping's, as they were at the time asked for", async () => {
    const app = registerApp({ tolerance_seconds: 5, status: "wahr" });
    app.now = LATER;
    app.sendAll([0, 96].map((n) => ({ topic: topicOf(0), payload: `{"ts":${slot(n) + 2},"val":${n}}` })));
    const bill = app.totals(DAY_ONE);
    expect(bill).toMatchObject([{ complete: true, kwh_by_status: { wahr: "96" } }]);
    app.now += 2000;
    await app.reload({ ...feedOf(register), interval: undefined });
    expect(figures(app, DAY_ONE)).toEqual([["0", 96, 96]]);
    expect(app.totals({ ...DAY_ONE, asOf: new Date(LATER + 1000).toISOString() })).toEqual(bill);
  });

  test("what rests on a reading that a person has set is an ersatzwert", async () => {
    const app = registerApp({ derive: true, status: "wahr" });
    app.sendAll(onRaster(96));
    const flags = ["--kind", "zaehlerstand", "--at", iso(slot(96)), "--value", "1096", "--reason", "a guess"];
    await app.run("set", "--malo", malo(0), ...flags);
    expect(app.totals(DAY_ONE).map(({ kwh_by_status }) => kwh_by_status.ersatzwert)).toEqual(["1", "96"]);
  });

  test("the exported totals have each kWh once, where a MaLo has both a register and Messwerte", () => {
    const app = registerApp({ valid_to: noon }, { valid_from: noon, derive: true });
    app.sendAll(onRaster(97));
    expect(app.totals(DAY_ONE)).toMatchObject([
      { obis: "1-0:1.9.0", exported: true, kwh: "48" },
      { obis: "1-0:1.8.0", exported: true, kwh: "48", to: noon },
      { obis: "1-0:1.8.0", exported: false, kwh: "48", from: noon },
    ]);
    expect(app.totals({ ...DAY_ONE, kind: "zaehlerstand" })).toMatchObject([{ exported: true, kwh: "96" }]);
  });
});

describe("the past", () => {
  const at = (millis) => new Date(LATER + millis).toISOString();
  function billed() {
    const app = new OfflineApp([enerchartFeed(2)]);
    app.now = LATER;
    app.sendAll(range(2).flatMap((meter) => range(96 - meter).map((n) => value(n, 1, meter))));
    app.now += 100;
    return app;
  }

  test("a correction and a late value show as differences, and a repeat does not", () => {
    const app = billed();
    const bill = app.totals(DAY_ONE);
    app.send(value(3, 1, 0, { connection: 7 }));
    expect(app.totals(DAY_ONE)).toEqual(bill);
    expect(app.totals({ ...DAY_ONE, changedSince: at(50) })).toEqual([]);
    app.now += 100;
    app.send(value(3, 0.25), value(95, 2, 1));
    expect(app.totals({ ...DAY_ONE, asOf: at(199) })).toEqual(bill);
    expect(app.totals({ ...DAY_ONE, changedSince: at(50) })).toMatchObject([
      { kwh: "95.25", kwh_before: "96", difference: "-0.75", changed_at: at(200) },
      { kwh: "97", kwh_before: "95", difference: "2", complete: true },
    ]);
    expect(app.totals({ ...DAY_ONE, changedSince: at(50), asOf: at(150) })).toEqual([]);
  });

  test("a meter stands for the MaLos that it had then, so a wrong MaLo gets its refund", async () => {
    const app = new OfflineApp([feedOf({ meter: "cellar" })]);
    app.now = LATER;
    app.send(value(0, 5));
    const filters = { ...DAY_ONE, meter: ["cellar"] };
    const bill = app.totals(filters);
    app.now += 100;
    app.edit(feedOf({ meter: "cellar", malo: malo(1) }));
    await app.replay({ withdraw: true });
    expect(app.totals({ ...filters, asOf: at(50) })).toEqual(bill);
    expect(app.rows({ ...filters, asOf: at(50) })).toMatchObject([{ malo: malo(0), value: "5" }]);
    expect(app.totals({ ...filters, changedSince: at(50) })).toMatchObject([
      { malo: malo(0), difference: "-5" },
      { malo: malo(1), difference: "5" },
    ]);
  });

  test("a message counts from its commit, not from its arrival", () => {
    const app = billed();
    app.opened.clock = () => LATER + 5000;
    app.send(value(95, 2, 1));
    app.now = LATER + 6000;
    const kwhAt = (millis) => app.totals({ ...DAY_ONE, asOf: at(millis) })[1].kwh;
    expect([kwhAt(4999), kwhAt(5000)]).toEqual(["95", "97"]);
  });

  test("each of many commits is found again, also around a clock that was wrong", () => {
    const app = new OfflineApp([enerchartFeed()]);
    for (const n of range(150)) {
      app.now = n === 70 ? 5 : n === 90 ? LATER * 2 : LATER + n * 1000;
      app.opened.write(() => app.opened.journal.markReplay(app.now));
    }
    const sound = range(150).filter((n) => n !== 70 && n !== 90);
    const { commits } = app.opened;
    expect(sound.map((n) => commits.sequenceAt(LATER + n * 1000 + 1))).toEqual(sound.map((n) => n + 1));
    expect(sound.map((n) => commits.of(n + 1).at)).toEqual(sound.map((n) => LATER + n * 1000));
  });

  test("a time that a restored backup does not reach is refused, also after the next restore", async () => {
    const app = billed();
    app.opened.close();
    await app.run("backup", "copy.db");
    const asOf = new Date().toISOString();
    expect((await app.run("restore", "copy.db")).code).toBe(0);
    await app.run("backup", "later.db");
    // The name of a store that is set aside has only seconds.
    await until(async () => (await app.run("restore", "later.db")).code === 0);
    app.now = undefined;
    expect(() => app.totals({ ...DAY_ONE, asOf })).toThrow("a backup was restored");
    expect(app.totals({ ...DAY_ONE, asOf: at(50) })[0].kwh).toBe("96");
  });

  test("what was due, and the meter's name, are those of that time; a removed series is a difference", async () => {
    const app = billed();
    const bill = app.totals(DAY_ONE);
    app.remap(feedOf({ valid_to: iso(slot(48)), meter: "cellar" }));
    await app.replay({ withdraw: true });
    expect(app.totals({ ...DAY_ONE, asOf: at(50) })).toEqual(bill);
    expect(app.totals({ ...DAY_ONE, changedSince: at(50) })).toMatchObject([
      { malo: malo(0), meter: "cellar", kwh: "48", difference: "-48", expected: 48, changed_at: at(100) },
      { malo: malo(1), kwh: "0", difference: "-95", expected: 0 },
    ]);
  });
});

test("the how-to page bills a month, and shows a later correction", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.now = LATER;
  app.send(value(0, 1.5));
  const [, bill, correct] = blocks("docs/how-to.md", "sh").filter((script) => script.includes("--month"));
  const shell = shellIn(app);
  await shell(bill);
  app.now = undefined;
  app.send(value(0, 1.25));
  expect((await shell(correct)).stdout).toMatch(/ 1\.25 +1\.5 +-0\.25 /);
  expect([app.read("totals-2025-03.csv"), app.read("as-billed.jsonl")]).toEqual([
    expect.stringContaining(";1,5;"),
    expect.stringContaining('"1.5"'),
  ]);
});

describe("the command", () => {
  const DAY_FLAGS = ["--from", "2025-03-16", "--to", "2025-03-17"];

  test("every format says that a total is incomplete, and so does the exit code on request", async () => {
    const app = new OfflineApp([feedOf({ meter: "=1;2" })]);
    app.send(value(0, 1.5));
    const run = (...flags) => app.run("totals", ...DAY_FLAGS, ...flags);
    const incomplete = expect.stringContaining("1 total is incomplete");
    expect(await run()).toEqual({ code: 0, stdout: expect.stringContaining("NO: 95 of 96"), stderr: incomplete });
    expect(await run("--fail", "--json")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('"complete":false'),
    });
    expect((await run("--format", "csv")).stdout).toContain("2025-03-17T00:00:00+01:00,1.5,96,95,false,0,1.5,0,");
    expect(await run("--format", "excel")).toMatchObject({
      stdout: expect.stringMatching(/;"'=1;2";.*;1,5;96;95;false;/),
      stderr: incomplete,
    });
    expect((await app.run("totals", "--fail", "--from", iso(slot(0)), "--to", iso(slot(1)))).code).toBe(0);
    expect((await run("--fail", "--malo", malo(0), "--obis", "2.9.0")).code).toBe(1);
  });

  test("no total at all does not pass for a complete month", async () => {
    const app = new OfflineApp([feedOf({ valid_from: "2025-03-16" })]);
    app.send(value(0, 1.5));
    const refused = (cause) => ({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
    expect(await app.run("totals", "--month", "2024-03", "--json", "--fail")).toEqual(refused("No series is valid"));
    expect(await app.run("export", "--as-of", "2025-04-01")).toEqual(refused("held nothing yet"));
  });

  test.each([
    [[], "needs a period"],
    [["--month", "2025-03", "--month", "2025-04"], "--month is given twice"],
    [["--month", "2025-13"], "is not a month"],
    [["--month", "2025-03", "--to", "today"], "does not go with"],
    [["--month", "2025-03", "--by", "week"], "day, month, year"],
    [["--month", "2025-03", "--as-of", "tomorrow"], "has not come yet"],
    [["--from", "2025-03-16T00:07:00Z", "--to", "today"], "quarter hours"],
    [["--from", "1900-01-01", "--to", "9000-01-01", "--by", "day"], "days apart"],
  ])("%j is refused", async (flags, cause) => {
    const app = new OfflineApp([enerchartFeed()]);
    expect(await app.run("totals", ...flags)).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
  });

  test("the API gives the same bytes, and both refuse a stale MaLo", async () => {
    const { app, daemon } = await startCorrectedApp(LATER, LATER + 60_000);
    const since = "2025-06-01T02:00:30+02:00";
    const answer = await (await daemon.get(`/api/totals?month=2025-03&changed-since=${since}`)).text();
    expect(answer).toBe((await app.run("totals", "--json", "--month", "2025-03", "--changed-since", since)).stdout);
    expect(parseLines(answer)).toMatchObject([{ difference: "2" }]);
    app.edit(webhookFeed(undefined, { factor: 2 }));
    expect((await daemon.get("/api/totals?month=2025-03")).status).toBe(409);
    expect(await app.run("totals", "--month", "2025-03")).toMatchObject({ code: 1, stdout: "" });
  });
});
