import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import Sqlite from "better-sqlite3";
import fc from "fast-check";
import { expect, test } from "vitest";
import { extend, NO_PREFIX, unpackFrom } from "../../src/store/entries.js";

import { Store } from "../../src/store/store.js";
import { App } from "../support/app.js";
import { iso, malo, range, T0 } from "../support/basics.js";
import { enerchartFeed, topicOf, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

test("any entries survive packing, and packing behind a prefix gives the same text as packing all", () => {
  const fields = {
    slot: fc.oneof(fc.nat(5), fc.nat(3599)),
    value: fc.constantFrom("0", "-999999999999.999999"),
    flags: fc.constantFrom(0, 0, 127),
  };
  const entry = fc.record({ ...fields, sequence: fc.nat().map((n) => 1 + n * 4099), lag: fc.nat(2) });
  const blocks = fc
    .uniqueArray(entry, { selector: ({ slot }) => slot })
    .map((entries) =>
      entries
        .map(({ lag, ...rest }) => ({ ...rest, changed: rest.sequence + lag * 2 ** 33 }))
        .sort((a, b) => a.slot - b.slot),
    );
  const property = fc.property(blocks, blocks, fields.slot, (stored, other, slot) => {
    const { vals, origins, whole } = extend(NO_PREFIX, stored);
    const { prefix, entries } = unpackFrom({ ...whole, vals, origins }, slot);
    expect(entries).toEqual(stored.filter((one) => one.slot >= slot));
    const tail = other.filter((one) => one.slot >= slot);
    const added = extend(prefix, tail);
    const joined = {
      vals: vals.slice(0, prefix.valsLength) + added.vals,
      origins: origins.slice(0, prefix.originsLength) + added.origins,
      whole: added.whole,
    };
    expect(joined).toEqual(extend(NO_PREFIX, [...stored.filter((one) => one.slot < slot), ...tail]));
  });
  fc.assert(property, { seed: 7, numRuns: 2000 });
});

test("commits are synced, and the files are not world-readable", () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.send(value(0, 1));
  expect(["journal_mode", "synchronous", "user_version"].map((name) => app.opened.db.value(`PRAGMA ${name}`))).toEqual([
    "wal",
    2,
    1,
  ]);
  expect(["", "-wal", "-shm"].map((suffix) => statSync(app.store + suffix).mode & 0o007)).toEqual([0, 0, 0]);
});

test("a trickle of single messages is packed like a burst, and each can be read back", () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.opened.db.exec("PRAGMA synchronous = OFF");
  const sent = range(3000).map((n) => value(n, n));
  for (const message of sent.slice(0, 2900)) app.send(message);
  app.sendAll([...sent.slice(2900), ...sent]);
  const [{ bytes, chunks }] = app.sql("SELECT sum(length(records)) AS bytes, count(*) AS chunks FROM journal");
  expect(chunks).toBeLessThan(10);
  expect(bytes / 6000).toBeLessThan(12);
  expect(range(6000).map((i) => app.opened.journal.message(i + 1).payload)).toEqual(
    [...sent, ...sent].map(({ payload }) => payload),
  );
});

test.each(["journal", "series", "recipe_use", "blocks", "rejects", "unmapped"])(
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
  app.opened.db.exec("CREATE TRIGGER fault BEFORE UPDATE ON recipe_use BEGIN SELECT RAISE(ABORT, 'no room'); END");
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
    (path) => new Sqlite(path).exec("PRAGMA application_id = 1836283748; PRAGMA user_version = 2").close(),
  ],
  [
    "nor any SQLite database",
    (_, app) => app.write("messwerte.db", "just some text, long enough to have a header".repeat(9)),
  ],
])("a file is refused untouched: %s", (cause, make) => {
  const app = new App();
  make(app.store, app);
  const before = readFileSync(app.store);
  expect(() => Store.create(app.store)).toThrow(cause);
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
