import { statSync } from "node:fs";
import { expect, test } from "vitest";
import { parseMesswert } from "../../src/canonical/index.js";
import { App, BIN, execute } from "../support/app.js";
import { enerchartFeed, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

test("malo completes ten digits and checks eleven", async () => {
  const app = new App();
  expect(
    await Promise.all(
      ["6828356155", "68283561554", "68283561555", "0123456789"].map((digits) => app.run("malo", digits)),
    ),
  ).toMatchObject([
    { code: 0, stdout: "68283561554\n" },
    { code: 0, stdout: "68283561554\n" },
    { code: 1, stderr: expect.stringContaining("expected 4") },
    { code: 1, stderr: expect.stringContaining("not 0") },
  ]);
});

test("validate names line, field and rule", async () => {
  const good = '{"malo":"68283561554","timestamp":"2026-03-29T00:47:13Z","value":"1"}';
  const input = [
    good,
    good.replace('"1"', '"1.0"'),
    good.replace("}", ',"status":"wahr"}'),
    "x".repeat(200_000),
    `${good}\r`,
  ].join("\n");
  const { code, stdout, stderr } = await execute(process.execPath, [BIN, "validate"], { input });
  expect(stdout.trimEnd().split("\n")).toEqual([
    expect.stringMatching(/^stdin:2: value: .*\[format\]$/),
    expect.stringMatching(/^stdin:3: resolution: .*\[missing_key\]$/),
    expect.stringMatching(/^stdin:4: the line is over/),
  ]);
  expect([code, stderr]).toEqual([1, "3 of 5 lines invalid\n"]);
});

test("init writes a private config that loads, and never overwrites one", async () => {
  const app = new App();
  expect((await app.run("check", "--config", "config.yaml")).code).toBe(78);
  await app.run("init");
  expect(await app.run("check")).toMatchObject({ code: 0, stdout: "config.yaml is valid: 1 feed, 1 mapping\n" });
  expect(statSync(app.path("config.yaml")).mode & 0o007).toBe(0);
  expect((await app.run("init")).code).toBe(1);
});

test("init --input listen makes a fresh token each time", async () => {
  const app = new App();
  const tokens = [];
  for (const file of ["a.yaml", "b.yaml"]) {
    await app.run("init", file, "--input", "listen");
    tokens.push(/meter-1: "([0-9a-f]{32})"/.exec(app.read(file))[1]);
  }
  expect(tokens[0]).not.toBe(tokens[1]);
  app.env.MESSWERTD_CONFIG = "b.yaml";
  expect((await app.run("check")).stdout).toContain("b.yaml is valid");
});

test("wrong usage exits with 2 and names the cause, without a stack trace", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  const calls = [
    [["exprot"], "export"],
    [["export", "--from", "2026-02-30"], "not a date in the calendar"],
    [["export", "--from", "today", "--to", "today"], "later than"],
    [["export", "--malo", "68283561555"], "check digit"],
    [["export", "--kind", "strom"], "messwert, zaehlerstand"],
  ];
  for (const [args, cause] of calls) {
    const { code, stdout, stderr } = await app.run(...args);
    expect([code, stdout, stderr]).toEqual([2, "", expect.stringContaining(cause)]);
    expect(stderr).not.toContain("    at ");
  }
});

test("a reader that closes the pipe early does not turn a finding into success", async () => {
  const app = new OfflineApp([enerchartFeed(1, { plausibility: true })]);
  app.send(value(0, 1), value(1, 9e9), value(3, 1));
  const exitCodeOf = (...args) => {
    const child = app.spawn(args);
    child.stdout.destroy();
    return child.exited;
  };
  expect([await exitCodeOf("held"), await exitCodeOf("held", "--fail"), await exitCodeOf("gaps", "--fail")]).toEqual([
    0, 1, 1,
  ]);
  app.opened.db.exec("UPDATE blocks SET lines_sum = lines_sum + 1");
  expect(await exitCodeOf("verify")).toBe(1);
});

test("demo --once prints canonical lines and exits", async () => {
  const { code, stdout, stderr } = await new App().run("demo", "--once");
  expect(code).toBe(0);
  expect(stdout.trimEnd().split("\n").map(parseMesswert)).toHaveLength(4);
  expect(stderr).toMatch(/12 corrected values, 5 gaps, 1 held value, 3 rejects, 2 unmapped sources/);
});
