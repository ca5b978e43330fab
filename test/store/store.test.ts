import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import Sqlite from "better-sqlite3";
import fc from "fast-check";
import { expect, test } from "vitest";
import { VERDICT } from "../../src/mapping/flags.js";
import { expectationAt, settledPart, writeDetails } from "../../src/store/details.js";
import { packEntries, unpackEntries } from "../../src/store/packing.js";
import { Store } from "../../src/store/store.js";
import { App } from "../support/app.js";
import { iso, malo, range, T0 } from "../support/basics.js";
import { enerchartFeed, topicOf, value } from "../support/feeds.js";
import { OfflineApp, readMessage } from "../support/offline-app.js";

test("any entries survive packing, also when they are packed in two parts", () => {
  const entry = fc.record(
    {
      time: fc.oneof(fc.constant(T0), fc.integer({ min: T0, max: T0 + 90_000 })),
      value: fc.constantFrom("0", "-999999999999.999999", ""),
      flags: fc.constantFrom(VERDICT.set(33, "row"), VERDICT.set(33, "row"), VERDICT.set(2 ** 28 - 1, "spike")),
      sequence: fc.oneof(
        fc.constant(7),
        fc.nat().map((n) => 1 + n * 4099),
      ),
      changeSequence: fc.constantFrom(7, 7, -3, 2 ** 40),
      order: fc.constantFrom(0, 0, -T0, T0 * 1000),
    },
    { noNullPrototype: true },
  );
  const property = fc.property(fc.array(entry, { size: "medium" }), fc.nat(9), (entries, cut) => {
    const packed = packEntries(entries, expectationAt(T0));
    const expected = expectationAt(T0);
    const first = settledPart(writeDetails(entries.slice(0, cut), expected), expected);
    expect(first + writeDetails(entries.slice(cut), expected)).toBe(packed.details);
    expect(unpackEntries(packed, T0, (change) => change)).toEqual(entries);
  });
  fc.assert(property, { seed: 7, numRuns: 1000 });
});

test("commits are synced, and the files are not world-readable", () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.send(value(0, 1));
  expect(["journal_mode", "synchronous", "user_version"].map((name) => app.opened.db.value(`PRAGMA ${name}`))).toEqual([
    "wal",
    2,
    2,
  ]);
  expect(["", "-wal", "-shm"].map((suffix) => statSync(app.store + suffix).mode & 0o007)).toEqual([0, 0, 0]);
});

test("a trickle of small commits is packed like a burst, and each message can be read back", () => {
  const app = new OfflineApp([enerchartFeed(7)]);
  const sent = range(45_000).map((n) => value(Math.floor(n / 7), n % 1000, n % 7));
  for (let at = 0; at < sent.length; at += 100) app.sendAll(sent.slice(at, at + 100));
  const [{ bytes, messages }] = app.sql(
    "SELECT sum(length(chunk)) AS bytes, max(first + count) AS messages FROM journal WHERE packed",
  );
  expect([messages > 30_000, bytes / messages < 10]).toEqual([true, true]);
  expect(sent.filter(({ payload }, i) => readMessage(app.opened.journal, i + 1).payload !== payload)).toEqual([]);
});

test("the journal gives back any payloads, zero bytes too, loose and packed", () => {
  const app = new OfflineApp([enerchartFeed(2)]);
  const payload = fc.string({ unit: fc.constantFrom("\0", "\0", "{", "ä"), maxLength: 200 });
  const sent = fc.sample(fc.record({ topic: fc.constantFrom(topicOf(0), topicOf(1), "t"), payload }), {
    seed: 3,
    numRuns: 300,
  });
  const readBack = () => sent.map((_, i) => readMessage(app.opened.journal, i + 1));
  app.sendAll(sent);
  expect(readBack()).toMatchObject(sent);
  app.opened.write(() => app.opened.journal.packLoose());
  app.restart();
  expect(readBack()).toMatchObject(sent);
});

test.each(["journal", "series", "channels", "mappings", "blocks", "rejects", "unmapped"])(
  "a failed write to %s fails the whole commit, and the next one starts clean",
  (table) => {
    const app = new OfflineApp([enerchartFeed(2)]);
    app.opened.db.exec(`CREATE TRIGGER fault BEFORE INSERT ON ${table} BEGIN SELECT RAISE(ABORT, 'no room'); END`);
    expect(() => app.send(value(0, 1, 1), value(0, "null"), value(0, 1, 9))).toThrow("no room");
    app.opened.db.exec("DROP TRIGGER fault");
    app.send(value(0, 2), value(1, 3, 1));
    expect([app.rows().map((row) => row.value), app.rejects(), app.journalled()]).toEqual([["2", "3"], [], 2]);
  },
);

test("a value goes behind the right entries after a failed commit, and after another process has rewritten the block", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.send(value(0, 1000));
  app.opened.db.exec("CREATE TRIGGER fault BEFORE INSERT ON journal BEGIN SELECT RAISE(ABORT, 'no room'); END");
  expect(() => app.send(value(1, 9))).toThrow("no room");
  app.opened.db.exec("DROP TRIGGER fault");
  app.send(value(2, 2000));
  app.remap(enerchartFeed(1, { unit: "Wh" }));
  await app.replay();
  app.send(value(3, 3000));
  expect(Object.values(app.table())).toEqual(["1", "2", "3"]);
});

test("the views show register readings, and series that are not exported", () => {
  const mappings = [
    { topic: topicOf(0), malo: malo(0), obis: "1.8.0" },
    { topic: topicOf(1), malo: malo(0), obis: "1-1:2.9.0 G.01", export: false, status: "wahr", profiltyp: "industrie" },
  ];
  const app = new OfflineApp([enerchartFeed(0, { mappings })]);
  app.send({ topic: topicOf(0), payload: `{"val":999999999999.999999,"ts":${T0 + 3599}}` }, value(0, 1, 1));
  expect(app.sql("SELECT * FROM zaehlerstaende")).toEqual([
    {
      malo: malo(0),
      obis: "1-0:1.8.0",
      timestamp: iso(T0 + 3599),
      value: "999999999999.999999",
      exported: 1,
      unix_time: T0 + 3599,
      kwh: 1e12,
      meter: "AT0000000000000000000000000000000",
      local_date: "2025-03-16",
    },
  ]);
  expect(app.sql("SELECT * FROM messwerte")).toMatchObject([
    { obis: "1-1:2.9.0 G.01", status: "wahr", profiltyp: "industrie", richtung: "einspeisung", exported: 0 },
  ]);
});

test.each([
  ["another program's database", (path) => new Sqlite(path).exec("CREATE TABLE t (a)").close()],
  [
    "newer messwertd",
    (path) => new Sqlite(path).exec("PRAGMA application_id = 1836283748; PRAGMA user_version = 3").close(),
  ],
  [
    "nor any SQLite database",
    (_, app) => app.write("messwerte.db", "just some text, long enough to have a header".repeat(9)),
  ],
])("a file is refused untouched: %s", (cause, make) => {
  const app = new App();
  make(app.store, app);
  const before = readFileSync(app.store);
  expect(() => Store.open(app.store, "write")).toThrow(cause);
  expect([readFileSync(app.store), readdirSync(app.folder)]).toEqual([before, ["messwerte.db"]]);
});

test("a reading command never makes a store", async () => {
  const app = new App({ broker: { url: "mqtt://127.0.0.1:1" }, feeds: [enerchartFeed()] });
  for (const { code, stderr } of await Promise.all(
    [["export"], ["status"], ["replay", "--apply"], ["backup", "b.db"]].map((args) => app.run(...args)),
  )) {
    expect([code, stderr]).toEqual([1, expect.stringContaining("no store")]);
  }
  expect(existsSync(app.store)).toBe(false);
});
