import { existsSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { verify } from "../../src/store/backup.js";
import { App } from "../support/app.js";
import { iso, malo, range, slot, until } from "../support/basics.js";
import { mixedStore, pagesOf, rebuildStore, spoil, versionsOf } from "../support/custody.js";
import { importText, line, undo } from "../support/entering.js";
import { delivery, enerchartFeed, record, value, webhookFeed } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";
import { expectFlipsHandled, wrongAfterFlips } from "./flips.js";

const refusal = (text) => ({ code: 1, stderr: expect.stringContaining(text) });
const zeroPage = (app, offset) => spoil(app, (bytes) => bytes.fill(0, offset, offset + 4096));
const replaceText = (app, text, by) => spoil(app, (bytes) => bytes.write(by, bytes.indexOf(text)));

test("no flipped bit is exported, verify and backup notice each that matters, and rebuild mends it", () =>
  expectFlipsHandled(60, 1));

test("no flipped bit in the head of a block or of an edition makes a reader leave values out", async () => {
  const app = new OfflineApp([enerchartFeed(3)]);
  app.now = slot(400) * 1000;
  app.sendAll(range(3).flatMap((meter) => range(8).map((n) => value(88 + n, n, meter))));
  const [sequence, asOf] = [app.journalled(), iso(slot(400) + 1)];
  app.now += 2000;
  app.send(value(90, 9, 1));
  app.opened.close();
  const span = { from: iso(slot(89)), to: iso(slot(95)) };
  const readers = {
    all: () => app.text(),
    part: () => app.text(span),
    totals: () => app.totals(span).map(({ kwh }) => kwh),
    past: () => app.text({ asOf }),
  };
  expect([
    ...wrongAfterFlips(app, "blocks", 10, readers),
    ...wrongAfterFlips(app, "editions", 7, { changes: () => app.text({}, sequence - 9) }),
  ]).toEqual([]);
});

test.each(["former_mappings", "revisions"])(
  "a row of %s whose text has turned into a blob is mended",
  async (table) => {
    const app = await mixedStore();
    const [original, right, [page]] = [readFileSync(app.store), app.text(), pagesOf(app, table)];
    // The lowest bit of a column's type, in the head of the page's first row, tells the two apart.
    for (const n of range(14)) {
      writeFileSync(app.store, original);
      spoil(app, (bytes) => {
        bytes[page + bytes.readUInt16BE(page + 8) + n] ^= 1;
      });
      await rebuildStore(app);
      expect([app.text(), verify(app.store)]).toEqual([right, []]);
    }
  },
);

test("a changed value is refused by all that would show it, and no backup replaces a good one", async () => {
  const app = new OfflineApp([enerchartFeed(2)]);
  app.send(value(0, 10.25), value(1, 10.5), value(0, 7, 1));
  app.opened.close();
  expect([(await app.run("verify")).code, (await app.run("backup", "copy.db")).code]).toEqual([0, 0]);
  const good = readFileSync(app.path("copy.db"));
  replaceText(app, "10.25,10.5", "9");
  const commands = [["export"], ["history"], ["totals", "--month", "2025-03"], ["backup", "copy.db"]];
  for (const args of commands) expect(await app.run(...args)).toMatchObject(refusal(`the values of ${malo(0)}`));
  expect(await app.run("verify", "--json")).toMatchObject({
    ...refusal("messwertd rebuild"),
    stdout: expect.stringContaining(malo(0)),
  });
  expect([await app.values("--malo", malo(1)), readFileSync(app.path("copy.db"))]).toEqual([["7"], good]);
  expect((await app.run("rebuild")).stdout).toMatch(/3 messages.*replaced-.*Nothing was lost/s);
  expect([await app.values(), (await app.run("verify", "copy.db")).code]).toEqual([["10.25", "10.5", "7"], 0]);
});

test.each(["blocks", "blocks_by_time", "series", "rejects", "channels", "revisions"])(
  "with a page of %s zeroed, every message is still journalled, no number is short, and rebuild brings all in",
  async (table) => {
    const [app, twin] = [await mixedStore(), await mixedStore()];
    zeroPage(app, pagesOf(app, table)[0]);
    for (const one of [app, twin]) {
      one.restart();
      one.send(value(3, 1), value(4, "null"), value(300, 2, 1));
      one.send(value(5, 3), value(301, 4, 1));
    }
    expect([app.journalled(), app.opened.meta.get("damage")]).toEqual([twin.journalled(), expect.anything()]);
    for (const id of range(2).map(malo)) {
      let text = twin.text({ malo: [id] });
      try {
        text = app.text({ malo: [id] });
      } catch (error) {
        expect(error.message).toMatch(/damaged|malformed/);
      }
      expect(text).toBe(twin.text({ malo: [id] }));
    }
    app.opened.close();
    expect((await rebuildStore(app)).lost).toBeUndefined();
    expect([app.text(), app.rejects(), verify(app.store)]).toEqual([twin.text(), twin.rejects(), []]);
  },
);

test("a damaged block leaves the other meters' intake alone, and its history and past come back whole", async () => {
  const app = await mixedStore();
  const past = () => [versionsOf(app, { to: iso(slot(250)) }), app.text({ asOf: app.middle.at })];
  const before = past();
  const [{ vals }] = app.sql("SELECT vals FROM blocks WHERE vals LIKE '0.25,7.25,%'");
  replaceText(app, vals, "4");
  app.restart();
  app.send(value(1, 7.25), value(300, 1), value(300, 2, 1));
  expect(app.table({ malo: [malo(1)] })[iso(slot(300))]).toBe("4");
  expect(() => app.text({ malo: [malo(0)], from: iso(slot(300)) })).toThrow("behind the journal");
  expect(app.state().problems.map(({ code }) => code)).toContain("damaged");
  app.opened.close();
  expect((await rebuildStore(app)).replayed).toBe(1);
  expect([past(), app.table({ malo: [malo(0)] })[iso(slot(300))]]).toEqual([before, "1"]);
});

test.each(["leaf", "internal"])(
  "with a journal page of the type %s zeroed, replay refuses, and rebuild keeps the rows for good",
  async (type) => {
    const app = await mixedStore();
    const before = [app.text(), app.text({ kind: "zaehlerstand" })];
    await app.lines("export", "--cursor-file", "cursor");
    zeroPage(app, pagesOf(app, "journal", type).at(-1));
    expect(await app.run("replay", "--all", "--apply")).toMatchObject(refusal("the store is damaged"));
    const { lost, differences } = await rebuildStore(app);
    expect([lost.salvaged > 0, differences]).toEqual([true, []]);
    app.restart();
    expect((await app.replay({ all: true })).differences).toEqual([]);
    expect([app.text(), app.text({ kind: "zaehlerstand" })]).toEqual(before);
    expect(await app.lines("export", "--cursor-file", "cursor")).toEqual([]);
    expect(app.state().problems.map(({ code }) => code)).toContain("rebuilt");
  },
);

test("salvaged values cannot be read again, so under another factor they are a gap and no wrong number", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.send(value(0, 1111));
  app.send(value(1, 2222));
  app.opened.close();
  replaceText(app, '{"val":1111', '{"val":3');
  expect((await rebuildStore(app)).lost).toMatchObject({ messages: 1, salvaged: 1 });
  app.restart();
  app.edit(enerchartFeed(1, { unit: "Wh" }));
  await app.replay();
  expect(app.table()).toEqual({ [iso(slot(1))]: "2.222" });
});

test("of a store that was cut short, rebuild gives only right rows", async () => {
  const app = await mixedStore();
  const lines = app.text().split("\n");
  truncateSync(app.store, Math.max(...pagesOf(app, "journal"), ...pagesOf(app, "blocks")));
  expect(() => app.text()).toThrow(/damaged|malformed/);
  await rebuildStore(app);
  const saved = app.text().split("\n");
  expect([saved.filter((text) => !lines.includes(text)), saved.length > lines.length / 2, verify(app.store)]).toEqual([
    [],
    true,
    [],
  ]);
});

test("a damaged loose chunk does not stop the journal from being packed", () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.send(value(0, 1111));
  app.opened.close();
  replaceText(app, '{"val":1111', '{"val":3');
  app.restart();
  for (const first of [1, 15_001]) app.sendAll(range(15_000).map((n) => value(first + n, 1)));
  expect([app.rows().length, verify(app.store).map(({ part }) => part)]).toEqual([
    30_001,
    [expect.stringContaining("messages 1 to 1")],
  ]);
});

test("the journal tells which imports count when their table is lost", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  await importText(app, line(0, 1));
  await undo(app, (await importText(app, line(1, 2))).id);
  app.opened.close();
  zeroPage(app, pagesOf(app, "imports")[0]);
  await rebuildStore(app);
  app.restart();
  expect([(await app.replay({ all: true })).differences, Object.values(app.table())]).toEqual([[], ["1"]]);
});

async function withWebhook() {
  const address = "127.0.0.1:0";
  const app = new App({ webhook: { address }, http: { address }, feeds: [webhookFeed()] });
  const daemon = await app.start();
  const post = async (n) => {
    const request = { method: "POST", headers: { Authorization: "Bearer hook-token" }, body: delivery([record(n, n)]) };
    return (await fetch(`http://${daemon.addresses.webhook}/hook`, request)).ok;
  };
  expect(await post(1)).toBe(true);
  return { app, daemon, post };
}

test.each(["-wal", ".lock", ""])(
  "once messwerte.db%s is removed nothing is acknowledged, and nothing that was is lost",
  async (suffix) => {
    const { app, daemon, post } = await withWebhook();
    await app.run("backup", "copy.db");
    expect(await daemon.metric("last_backup_timestamp_seconds")).toBeGreaterThan(Date.now() / 1000 - 600);
    expect(await post(2)).toBe(true);
    rmSync(app.store + suffix);
    expect([await post(3), (await daemon.get("/readyz")).status]).toEqual([false, 503]);
    const { cause } = await daemon.logged("the store cannot be written");
    expect(cause).toContain(`messwerte.db${suffix} was removed`);
    if (suffix === ".lock") expect(await app.run("restore", "copy.db")).toMatchObject(refusal("has "));
    await daemon.kill();
    if (suffix === "") {
      expect(await app.run("run")).toMatchObject(refusal("is gone"));
      expect((await app.run("restore", /restore (\S+)/.exec(cause)[1])).code).toBe(0);
    }
    expect(await app.values()).toEqual(["1", "2"]);
  },
);

test("an idle daemon notices a removed file too", async () => {
  const { app, daemon } = await withWebhook();
  rmSync(`${app.store}-wal`);
  await until(async () => (await daemon.get("/readyz")).status === 503);
  expect(await app.run("rebuild")).toMatchObject(refusal("already running"));
});

test("a store that was cut to nothing is refused, and its WAL is left", async () => {
  const { app, daemon } = await withWebhook();
  await daemon.kill();
  truncateSync(app.store);
  for (const command of ["run", "export", "rebuild"]) expect(await app.run(command)).toMatchObject(refusal("is empty"));
  expect(existsSync(`${app.store}-wal`)).toBe(true);
});

test("a killed backup leaves no files behind", async () => {
  const app = new OfflineApp([enerchartFeed(10)]);
  app.sendAll(range(100_000).map((n) => value(n % 10_000, n, Math.floor(n / 10_000))));
  const drafts = () => readdirSync(app.folder).filter((name) => name.includes("copy.db"));
  const child = app.spawn(["backup", "copy.db"]);
  await until(
    () => drafts().some((name) => name.endsWith("-journal") || readFileSync(app.path(name)).length > 0),
    20_000,
    1,
  );
  child.kill("SIGKILL");
  await child.exited;
  await until(() => drafts().every((name) => name === "copy.db"));
});
