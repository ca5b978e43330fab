import { expect, test } from "vitest";
import { loadMirrorConfig } from "../../src/config/mirror.js";
import { markMirrored } from "../../src/store/mirror-mark.js";
import { freePort } from "../support/basics.js";
import { enerchartFeed, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const appWith = (mirror) => new OfflineApp([enerchartFeed()], { mirror });

test.each([
  ["postgres://u@db.example.org/meters", "verify-full"],
  ["postgres:///meters?host=db.example.org", "verify-full"],
  ["postgres://u@db.example.org/meters?sslmode=disable", "disable"],
  ["postgres://u@[::1]/meters", null],
  ["postgresql:///meters?host=/run/postgresql", null],
])("%s gets the sslmode %s", (url, mode) => {
  const [, settings] = loadMirrorConfig(appWith({ url }).path("config.yaml"));
  expect(new URL(settings.url).searchParams.get("sslmode")).toBe(mode);
});

test("a wrong section stops mirror and check, but no other command, and no password is shown", async () => {
  const app = appWith({ url: "mysql://u:hunter2@127.0.0.1/meters", password_file: "absent" });
  for (const command of ["mirror", "check"]) {
    const { code, stderr } = await app.run(command);
    expect([code, stderr.includes("hunter2")]).toEqual([78, false]);
    expect(stderr).toMatch(/mirror.url: is not a PostgreSQL URL.*mirror.password_file/s);
  }
  expect((await app.run("export")).code).toBe(0);
  expect((await appWith(undefined).run("mirror")).stderr).toContain("mirror: is missing");
});

test("a database that is away is named without its password", async () => {
  const place = `127.0.0.1:${await freePort()}/meters`;
  const { code, stderr } = await appWith({ url: `postgres://u:hunter2@${place}` }).run("mirror");
  expect([code, stderr]).toEqual([1, expect.stringMatching(`^the mirror in postgres://${place} .*ECONNREFUSED`)]);
});

test("status tells when a change has waited a quarter hour, and trusts no mark of another history", async () => {
  const app = appWith({ url: "postgres:///meters" });
  const isBehind = () => app.state().problems.some(({ code }) => code === "mirror_behind");
  const at = Date.now();
  app.now = at;
  app.send(value(0, 1));
  const seen = [isBehind()];
  app.now += 901_000;
  for (const mark of [undefined, { sequence: 1, at: at + 1 }, { sequence: 1, at }]) {
    if (mark) await markMirrored(app.store, mark);
    seen.push(isBehind());
  }
  expect(seen).toEqual([false, true, true, false]);
});
