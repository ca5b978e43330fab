import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { range, until } from "../support/basics.js";
import { startAedes } from "../support/brokers.js";
import { Desk } from "../support/desk.js";
import { enerchartFeed, value } from "../support/feeds.js";
import { Site } from "../support/site.js";

test("a backup made beside the daemon is refused by run until restore adopts it", async () => {
  const broker = await startAedes();
  const site = new Site({ broker: { url: broker.url }, feeds: [enerchartFeed()] });
  const daemon = await site.start();
  await broker.publish(value(0, 1));
  await site.untilJournalled(1);
  await site.lines("export", "--cursor-file", "early");
  expect((await site.run("backup", "copy.db")).code).toBe(0);
  expect(statSync(site.path("copy.db")).mode & 0o007).toBe(0);
  await broker.publish(value(1, 2));
  await site.untilJournalled(2);
  await site.lines("export", "--cursor-file", "late");

  const laptop = new Site(site.config);
  copyFileSync(site.path("copy.db"), laptop.store);
  expect(await laptop.run("run")).toMatchObject({ code: 1, stderr: expect.stringContaining("messwertd restore") });
  expect(await laptop.values()).toEqual(["1"]);
  expect(await site.run("restore", "copy.db")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("already running"),
  });

  await daemon.kill();
  expect((await site.run("restore", "copy.db")).stdout).toMatch(/resend what it sent from 20\S+Z to 20\S+Z/);
  await site.start();
  expect((await site.status()).problems.map(({ code }) => code)).toContain("restored");
  await broker.publish(value(2, 3), value(3, 4));
  await until(async () => (await site.values()).includes("4"));
  expect(await site.values("--cursor-file", "early")).toEqual(expect.arrayContaining(["3", "4"]));
  expect(await site.run("export", "--cursor-file", "late")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("after the backup"),
  });

  site.configure({ store: readdirSync(site.folder).find((name) => /replaced-\w+$/.test(name)) });
  expect(await site.values()).toEqual(["1", "2"]);
  expect((await laptop.run("restore", "messwerte.db")).code).toBe(0);
  expect(laptop.sql("SELECT key FROM meta WHERE key = 'backup'")).toEqual([]);
});

test("backup replaces only a backup, and restore takes only a sound one", async () => {
  const desk = new Desk([enerchartFeed()]);
  desk.sendAll(range(3000).map((n) => value(n, n)));
  for (const precious of ["messwerte.db", "config.yaml"])
    expect((await desk.run("backup", precious)).stderr).toContain("is not a messwertd backup");
  expect([(await desk.run("backup", "copy.db")).code, (await desk.run("backup", "copy.db")).code]).toEqual([0, 0]);
  expect((await desk.run("export", "--output", "copy.db")).code).toBe(2);
  const bytes = readFileSync(desk.path("copy.db"));
  writeFileSync(desk.path("copy.db"), bytes.fill(0xff, bytes.length - 40_960, bytes.length - 4096));
  expect((await desk.run("restore", "copy.db")).code).toBe(1);
  expect(await desk.values()).toHaveLength(3000);
});
