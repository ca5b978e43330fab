import { expect, test } from "vitest";
import { iso, malo, range, slot } from "../support/basics.js";
import { importText, line, registerLine } from "../support/entering.js";
import { delivery, enerchartFeed, METERING_POINT, record, topicOf, value, webhookFeed } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const set = (app, n, kwh, ...more) =>
  app.run("set", "--malo", malo(0), "--at", iso(slot(n)), "--value", kwh, "--reason", "read on site", ...more);
const withdraw = (app, ...more) => app.run("withdraw", "--malo", malo(0), "--reason", "fault", ...more);
const valuesOf = (app, request) => app.rows(request).map((row) => row.value);
const survivesReplay = async (app) => expect((await app.replay({ all: true })).differences).toEqual([]);

test("a set value is never held, stands against repeats, and gives way to a different value", async () => {
  const app = new OfflineApp([enerchartFeed(1, { plausibility: true, max_kw: 10 })]);
  app.send(value(0, 99), value(1, 1));
  expect((await set(app, 0, "1.250")).stdout).toContain("is now 1.25 kWh; it was 99");
  await set(app, 2, "99", "--status", "wahr");
  app.send(value(0, 99));
  expect(app.rows()).toMatchObject([
    { value: "1.25", status: "ersatzwert" },
    { value: "1" },
    { value: "99", status: "wahr" },
  ]);
  expect(app.held()).toEqual([]);
  await survivesReplay(app);
  app.send(value(0, 2));
  expect(await app.lines("history", "--at", iso(slot(0)), "--json")).toMatchObject([
    { value: "99", input: "broker" },
    { value: "1.25", input: "set", reason: "read on site" },
    { value: "2", input: "broker" },
  ]);
});

test("a withdrawn value is a gap that a cursor passes on, until the sender or a file has another", async () => {
  const app = new OfflineApp([enerchartFeed(1)]);
  app.send(...range(5).map((n) => value(n, n)));
  const cursor = app.journalled();
  expect((await withdraw(app, "--from", iso(slot(1)), "--to", iso(slot(4)))).stdout).toContain("3 values");
  app.send(value(1, 1));
  expect(app.rows({}, cursor).map((row) => row.status)).toEqual(["fehlend", "fehlend", "fehlend"]);
  expect(await app.lines("gaps", "--json", "--to", iso(slot(5)))).toMatchObject([{ from: iso(slot(1)), missing: 3 }]);
  expect((await app.lines("history", "--at", iso(slot(1)), "--json")).at(-1)).toMatchObject({
    value: null,
    input: "withdraw",
    reason: "fault",
  });
  app.send(value(2, 7));
  await importText(app, line(1, 1) + line(3, 8));
  expect(valuesOf(app)).toEqual(["0", "7", "8", "4"]);
  await survivesReplay(app);
});

test("a derived quarter hour and the register beneath it can each be put right", async () => {
  const app = new OfflineApp([
    enerchartFeed(0, { mappings: [{ topic: topicOf(0), malo: malo(0), obis: "1.8.0", derive: true }] }),
  ]);
  const readings = [10, 11, 13, 16].map((kwh, n) => value(n, kwh));
  app.send(...readings);
  await set(app, 0, "5");
  await withdraw(app, "--at", iso(slot(2)));
  app.send(...readings);
  expect(valuesOf(app)).toEqual(["5", "2"]);
  await set(app, 2, "14", "--kind", "zaehlerstand");
  expect(valuesOf(app)).toEqual(["5", "3", "2"]);
  await withdraw(app, "--at", iso(slot(3)), "--kind", "zaehlerstand");
  expect([valuesOf(app), valuesOf(app, { kind: "zaehlerstand" })]).toEqual([
    ["5", "3"],
    ["10", "11", "14"],
  ]);
  await survivesReplay(app);
});

test("a sum of parts can be set, also while parts are missing, and a file does not fill over one", async () => {
  const app = new OfflineApp([enerchartFeed(1, { interval: "5m" })]);
  app.send(...range(7).map((n) => value(n / 3, 1)));
  await set(app, 0, "4");
  await set(app, 2, "5");
  await importText(app, line(1, 9));
  expect([valuesOf(app), app.held()]).toEqual([["4", "3", "5"], []]);
});

test("a day's value is withdrawn whole, and one quarter hour cannot take its place", async () => {
  const app = new OfflineApp([enerchartFeed(1, { interval: "1d" })]);
  app.send(value(0, 9));
  for (const refused of [await set(app, 5, "1"), await withdraw(app, "--at", iso(slot(5)))])
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("spans 1d") });
  await withdraw(app, "--at", iso(slot(0)));
  expect(await app.lines("gaps", "--json", "--from", iso(slot(0)), "--to", iso(slot(96)))).toMatchObject([
    { missing: 96 },
  ]);
});

test("a wrong time, value or MaLo is refused", async () => {
  const app = new OfflineApp([
    enerchartFeed(0, { mappings: [{ topic: topicOf(0), malo: malo(0), valid_from: iso(slot(0)) }] }),
  ]);
  expect((await set(app, 1 / 3, "1")).stderr).toContain("not the start of a quarter hour");
  expect((await set(app, -1, "1")).stderr).toContain("no mapping of");
  expect((await set(app, 0, "0.1234567")).stderr).toContain("6 decimals");
  expect((await set(app, 0, "1,250")).stderr).toContain("ambiguous");
  expect((await withdraw(app, "--at", iso(slot(0)))).stderr).toContain("no value at that time");
  expect((await withdraw(app, "--from", iso(slot(0)))).code).toBe(2);
  expect((await app.run("set", "--malo", malo(7), "--at", "today", "--value", "1", "--reason", "x")).stderr).toContain(
    "no such series",
  );
  expect(app.journalled()).toBe(0);
});

const topic = `energiedaten/${METERING_POINT}/consumption`;
const mqtt = enerchartFeed(0, { interval: undefined, mappings: [{ topic, malo: malo(0) }] });
const hook = (fields) => webhookFeed(undefined, { mappings: [{ ...webhookFeed().mappings[0], ...fields }] });

test("the webhook can be added beside EnerChart, and the messages say how", async () => {
  const app = new OfflineApp([mqtt]);
  app.send(value(0, 5, 0, { topic }), value(4, 2, 0, { topic }));
  expect(await app.lines("held", "--json", "--meter", METERING_POINT)).toMatchObject([{ meter: METERING_POINT }]);
  expect((await app.run("status")).stdout).toContain(`${malo(0)}  ${METERING_POINT}  1-1:1.9.0  1`);
  expect(() => app.edit(mqtt, hook())).toThrow('set obis: "1-1:1.9.0" here');
  expect(() => app.edit(mqtt, hook({ obis: "1-1:1.9.0", factor: 60 }))).toThrow("another factor");
  expect(() => app.edit(mqtt, hook({ obis: "1-1:1.9.0", meter: "other" }))).toThrow("give them the same meter");
  await app.reload(mqtt, hook({ obis: "1-1:1.9.0" }));
  const push = (...records) => ({ input: "webhook", feed: "push", topic: "/hook", payload: delivery(records) });
  app.send(push(record(0, 5, 3), record(4, 2)), value(4, 2, 0, { topic }));
  expect(app.rows({ meter: [METERING_POINT] })).toMatchObject([{ value: "5" }, { value: "2", status: "wahr" }]);
  await set(app, 0, "1");
  app.send(push(record(0, 5, 1)));
  expect(valuesOf(app)).toEqual(["1", "2"]);
  expect((await app.lines("history", "--json", "--at", iso(slot(0)))).at(-1).input).toBe("set");
  expect(() => app.rows({ meter: ["AT1"] })).toThrow("no mapping has the meter");
});

const pushed = (...records) => ({ input: "webhook", feed: "push", topic: "/hook", payload: delivery(records) });
const lasting = (quarters, n, kwh, quality) => ({ ...record(n, kwh, quality), timestamp_end: iso(slot(n + quarters)) });

test("a better quality of a part ends no repair, but another value does", async () => {
  const app = new OfflineApp([hook()]);
  const parts = (quality, last = 1) => pushed(...[1, 1, last].map((kwh, n) => lasting(1 / 3, n / 3, kwh, quality)));
  app.send(parts(3));
  expect(valuesOf(app)).toEqual(["3"]);
  await set(app, 0, "7");
  app.send(parts(2));
  expect(valuesOf(app)).toEqual(["7"]);
  app.send(parts(1));
  expect(valuesOf(app)).toEqual(["7"]);
  await survivesReplay(app);
  app.send(parts(1, 2));
  expect(valuesOf(app)).toEqual(["4"]);
  await survivesReplay(app);
});

test("a better quality does not bring back a withdrawn hour", async () => {
  const app = new OfflineApp([hook()]);
  const gaps = () => app.lines("gaps", "--json", "--from", iso(slot(0)), "--to", iso(slot(4)));
  app.send(pushed(lasting(4, 0, 2, 3)));
  await withdraw(app, "--at", iso(slot(0)));
  const withdrawn = await gaps();
  app.send(pushed(lasting(4, 0, 2, 1)));
  expect(await gaps()).toEqual(withdrawn);
  await survivesReplay(app);
  app.send(pushed(lasting(4, 0, 3, 1)));
  expect(await gaps()).not.toEqual(withdrawn);
});

test("a better quality of a register reading ends no repair of a derived quarter hour", async () => {
  const app = new OfflineApp([hook({ obis: "1.8.0", derive: true })]);
  const readings = (quality) => pushed(record(0, 10, quality), record(1, 11, quality));
  app.send(readings(3));
  expect(valuesOf(app)).toEqual(["1"]);
  await set(app, 0, "7");
  app.send(readings(1));
  expect(valuesOf(app)).toEqual(["7"]);
});

test("a file of five-minute values fills only empty quarter hours, unless it replaces", async () => {
  const app = new OfflineApp([enerchartFeed(1)]);
  app.send(value(0, 5));
  await set(app, 1, "6");
  const content = `Von;kWh\n${range(9)
    .map((n) => `${iso(slot(n / 3))};1\n`)
    .join("")}`;
  await importText(app, content, { malos: [malo(0)] });
  await importText(app, line(2, 8));
  expect(valuesOf(app)).toEqual(["5", "6", "3"]);
  await survivesReplay(app);
  await importText(app, content, { malos: [malo(0)], replace: true });
  expect(valuesOf(app)).toEqual(["3", "3", "3"]);
  await importText(app, line(2, 8), { replace: true });
  expect(valuesOf(app)).toEqual(["3", "3", "8"]);
  await survivesReplay(app);
});

test("the summary of an import adds up parts that have more than six decimals", async () => {
  const app = new OfflineApp([enerchartFeed(1)]);
  app.write("power.csv", `Von;kW\n${[0, 1, 2].map((n) => `${iso(slot(n / 3))};1\n`).join("")}`);
  const [summary] = await app.lines("import", "power.csv", "--malo", malo(0), "--json");
  expect([JSON.stringify(summary), valuesOf(app)]).toEqual([expect.stringContaining('"kwh":"0.25"'), ["0.25"]]);
});

test("imports under two exported codes count no time twice once their mappings are gone", async () => {
  const under = (obis, n = 0) => enerchartFeed(0, { mappings: [{ topic: topicOf(n), malo: malo(n), obis }] });
  const app = new OfflineApp([under("1-1:1.9.0")]);
  const apply = async (feed) => {
    app.edit(feed);
    expect((await app.run("replay", "--apply")).code).toBe(0);
  };
  await importText(app, line(0, 1));
  await apply(under("1-1:1.29.0"));
  await importText(app, line(0, 2), { replace: true, feeds: app.loaded.feeds });
  expect(valuesOf(app)).toEqual(["2"]);
  await apply(under("1-1:1.9.0", 1));
  for (const command of [["export"], ["export", "--cursor-file", "cursor"], ["totals", "--month", "2025-03"]])
    expect(await app.run(...command)).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("two exported"),
    });
  expect([valuesOf(app, { obis: "1-1:1.9.0" }), valuesOf(app, { from: iso(slot(1)) })]).toEqual([["1"], []]);
  await apply(under("1-1:1.29.0"));
  expect(valuesOf(app)).toEqual(["2"]);
});

const tenant = (fields, ...more) =>
  enerchartFeed(0, { mappings: [{ topic: topicOf(0), malo: malo(0), ...fields }, ...more] });

test.each([
  ["with a mapping", tenant({})],
  ["before there was a mapping", tenant({ malo: malo(5) })],
])("canonical rows that were imported %s leave a tenant who has moved out", async (_, feed) => {
  const app = new OfflineApp([feed]);
  await importText(
    app,
    range(4)
      .map((n) => line(n, n))
      .join(""),
  );
  const [moved, deleted] = [iso(slot(2)), []];
  const cursor = app.journalled();
  await app.reload(tenant({ valid_to: moved }, { topic: topicOf(0), malo: malo(1), valid_from: moved }));
  expect(app.state().stale).toContain(malo(0));
  await app.replay();
  app.text({}, cursor, ({ timestamp }) => deleted.push(timestamp));
  expect([valuesOf(app), deleted]).toEqual([
    ["0", "1"],
    [moved, iso(slot(3))],
  ]);
  expect(app.totals({ from: iso(slot(0)), to: iso(slot(4)) })).toMatchObject([
    { malo: malo(0), kwh: "1", complete: true },
    { malo: malo(1), complete: false },
  ]);
});

test("canonical rows that were outside the validity when they came stay, and the others follow it", async () => {
  const between = (from, to) => tenant({ valid_from: iso(slot(from)), valid_to: iso(slot(to)) });
  const app = new OfflineApp([between(1, 4)]);
  await importText(
    app,
    range(5)
      .map((n) => line(n, n))
      .join(""),
  );
  expect(valuesOf(app)).toEqual(["0", "1", "2", "3", "4"]);
  app.edit(between(2, 3));
  await app.replay();
  expect(valuesOf(app)).toEqual(["0", "2", "4"]);
});

test("an imported reading at a move-out still ends the old tenant's total", async () => {
  const app = new OfflineApp([tenant({ obis: "1.8.0" })]);
  await importText(
    app,
    range(4)
      .map((n) => registerLine(n, 10 + n))
      .join(""),
  );
  app.edit(tenant({ obis: "1.8.0", valid_to: iso(slot(2)) }));
  await app.replay();
  expect(app.totals({ from: iso(slot(0)), to: iso(slot(4)) })).toMatchObject([{ kwh: "2", complete: true }]);
});

test("an edit that changes only the reading at a move-out makes the total stale", async () => {
  const register = (factor) => tenant({ obis: "1.8.0", valid_to: iso(slot(2)), factor });
  const app = new OfflineApp([register(1)]);
  await importText(app, registerLine(0, 10) + registerLine(1, 11));
  app.send(value(2, 12));
  const total = () => app.totals({ from: iso(slot(0)), to: iso(slot(2)) })[0].kwh;
  expect(total()).toBe("2");
  app.edit(register(2));
  expect(total).toThrow("stale");
  await app.replay();
  expect(total()).toBe("14");
});
