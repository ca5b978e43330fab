import { copyFileSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { replaceStore } from "../../src/store/replace.js";
import { App } from "../support/app.js";
import { malo, range, until } from "../support/basics.js";
import { startAedes } from "../support/brokers.js";
import { enerchartFeed, listenFeed, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

test("a backup made beside the daemon is refused by run until restore adopts it", async () => {
  const broker = await startAedes();
  const app = new App({ broker: { url: broker.url }, feeds: [enerchartFeed()] });
  const daemon = await app.start();
  await broker.publish(value(0, 1));
  await app.untilJournalled(1);
  await app.lines("export", "--cursor-file", "early");
  expect((await app.run("backup", "copy.db")).code).toBe(0);
  expect(statSync(app.path("copy.db")).mode & 0o007).toBe(0);
  await broker.publish(value(1, 2));
  await app.untilJournalled(2);
  await app.lines("export", "--cursor-file", "late");

  const laptop = new App(app.config);
  copyFileSync(app.path("copy.db"), laptop.store);
  expect(await laptop.run("run")).toMatchObject({ code: 1, stderr: expect.stringContaining("messwertd restore") });
  expect(await laptop.values()).toEqual(["1"]);
  expect(await app.run("restore", "copy.db")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("already running"),
  });

  await daemon.kill();
  expect((await app.run("restore", "copy.db")).stdout).toMatch(/resend what it sent from 20\S+Z to 20\S+Z/);
  await app.start();
  expect((await app.status()).problems.map(({ code }) => code)).toContain("restored");
  await broker.publish(value(2, 3), value(3, 4));
  await until(async () => (await app.values()).includes("4"));
  expect(await app.values("--cursor-file", "early")).toEqual(expect.arrayContaining(["3", "4"]));
  expect(await app.run("export", "--cursor-file", "late")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("after the backup"),
  });

  app.configure({ store: readdirSync(app.folder).find((name) => /replaced-\w+$/.test(name)) });
  expect(await app.values()).toEqual(["1", "2"]);
  expect((await laptop.run("restore", "messwerte.db")).code).toBe(0);
  expect(laptop.sql("SELECT key FROM meta WHERE key = 'backup'")).toEqual([]);
});

test("a restore does not pass for a crash of the listener", async () => {
  const feed = listenFeed({ m: "a-token-of-some-length" }, [{ device: "m", key: "consumption", malo: malo(0) }]);
  const app = new App({ listen: { address: "127.0.0.1:0" }, feeds: [feed] });
  const daemon = await app.start();
  await until(() => app.sql("SELECT 1 FROM meta WHERE key = 'listening_since' AND value != 'null'").length > 0);
  await app.run("backup", "copy.db");
  await daemon.stop();
  await app.run("restore", "copy.db");
  await app.start();
  expect([await app.problem("restored"), await app.problem("listener_dropped")]).toEqual([
    expect.any(String),
    undefined,
  ]);
});

test("backup replaces only a backup, and restore takes only a sound one", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.sendAll(range(3000).map((n) => value(n, n)));
  for (const precious of ["messwerte.db", "config.yaml"])
    expect((await app.run("backup", precious)).stderr).toContain("is not a messwertd backup");
  expect([(await app.run("backup", "copy.db")).code, (await app.run("backup", "copy.db")).code]).toEqual([0, 0]);
  expect((await app.run("export", "--output", "copy.db")).code).toBe(2);
  const bytes = readFileSync(app.path("copy.db"));
  writeFileSync(app.path("copy.db"), bytes.fill(0xff, bytes.length - 40_960, bytes.length - 4096));
  expect((await app.run("restore", "copy.db")).code).toBe(1);
  expect(await app.values()).toHaveLength(3000);
});

test("two stores that are set aside in the same second are both kept", async () => {
  const app = new App();
  const names = [];
  app.write("messwerte.db", "");
  for (const _ of range(2)) names.push(await replaceStore(app.store, 0, false, (draft) => writeFileSync(draft, "")));
  expect(names.map((name) => existsSync(name) && name.split("-").at(-1))).toEqual([
    "19700101T000000Z",
    "19700101T000001Z",
  ]);
});
