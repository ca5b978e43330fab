import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { iso, malo, range, slot, T0, until } from "../support/basics.js";
import { readMessage, withStore } from "../support/offline-app.js";
import { API_KEY, CUSTOMER, pointOf, startApi } from "../support/rest-api.js";

/** The tests' values are of a recent day, as a first poll goes back only so far. */
const N0 = Math.floor((Date.now() / 1000 - T0) / 900) - 5000;

function appFor(api, meters = [0], fields = {}) {
  const mappings = meters.map((meter) => ({ device: pointOf(meter), key: "1-1:1.9.0 P.01", malo: malo(meter) }));
  return new App({
    feeds: [
      {
        name: "api",
        input: "pull",
        format: "energiedaten-api",
        url: api.url,
        api_key: API_KEY,
        requests_per_hour: 100,
        mappings,
        ...fields,
      },
    ],
  });
}

const fails = (text) => ({ code: 1, stderr: expect.stringContaining(text) });

test("it pages through the meters, reads a window past the cap, then follows changes, and keeps nothing personal", async () => {
  const api = await startApi({ meters: 150, cap: 4 });
  // The order of change is not that of time, so going on by cursor would skip rows.
  for (const n of range(10).reverse()) api.put(120, N0 + n, n);
  const app = appFor(api, [120]);
  expect(await app.run("pull")).toMatchObject({ code: 0, stdout: expect.stringContaining("10 added") });
  expect(await app.values()).toEqual(range(10).map(String));
  api.requests.length = 0;
  await app.run("pull");
  for (const n of range(6)) api.put(120, N0 + n, 7.5);
  await app.run("pull");
  expect(api.requests.map(({ cursor }) => cursor)).toEqual(["10", "10", "14"]);
  expect((await app.lines("history", "--json", "--at", iso(slot(N0)))).at(-1)).toMatchObject({
    value: "7.5",
    status: "wahr",
    input: "pull",
    feed: "api",
  });
  const kept = await withStore(app, ({ journal, meta }) =>
    JSON.stringify([meta.get("pull"), range(journal.head()).map((n) => readMessage(journal, n + 1))]),
  );
  expect([kept.includes(pointOf(120)), kept.includes(API_KEY), kept.includes(CUSTOMER)]).toEqual([true, false, false]);
  expect((await app.run("replay", "--all")).stderr).toContain("No row differs");
});

test("a refused cursor means reading the window again, and --from and --to leave the cursor alone", async () => {
  const api = await startApi();
  api.put(0, N0, 1);
  const app = appFor(api);
  await app.run("pull");
  api.put(0, N0, 2);
  api.faults.push((refuse) => refuse(422, "invalid_cursor"));
  expect((await app.run("pull")).code).toBe(0);
  api.put(0, N0 + 5, 3);
  api.put(0, N0 + 50, 4, { obis_code: undefined });
  await app.run("pull", "--meter", pointOf(0), "--from", iso(slot(N0 + 50)), "--to", iso(slot(N0 + 51)));
  expect(await app.values()).toEqual(["2", "4"]);
  await app.run("pull");
  expect(await app.values()).toEqual(["2", "3", "4"]);
});

test("the hourly limit holds across runs, and the meter that has waited longest is next", async () => {
  const api = await startApi({ meters: 3 });
  for (const meter of range(3)) api.put(meter, N0, meter);
  const app = appFor(api, range(3), { requests_per_hour: 3 });
  for (const _ of range(2)) expect(await app.run("pull")).toMatchObject(fails("all 3 requests_per_hour are used"));
  expect([api.requests.length, await app.values()]).toEqual([3, ["0", "1"]]);
  app.configure({ feeds: [{ ...app.config.feeds[0], requests_per_hour: 4 }] });
  await app.run("pull");
  expect(await app.values()).toEqual(["0", "1", "2"]);
});

test("a short Retry-After is waited for, and a long one stops later runs too", async () => {
  const api = await startApi();
  api.put(0, N0, 1);
  const app = appFor(api);
  api.faults.push((refuse) => refuse(429, "rate_limited", { "retry-after": "0" }));
  expect((await app.run("pull")).code).toBe(0);
  api.faults.push((refuse) => refuse(429, "rate_limited", { "retry-after": "600" }));
  for (const _ of range(2)) expect(await app.run("pull")).toMatchObject(fails("429"));
  expect(api.requests).toHaveLength(4);
});

test("an expired key, a hang, a redirect, a page and an unknown meter are named, also by status", async () => {
  const api = await startApi();
  const app = appFor(api, [0], { timeout_seconds: 1 });
  api.faults.push(
    (_, response) => response.writeHead(200).write("{"),
    (_, response) => response.writeHead(302, { location: `${api.url}/elsewhere` }).end(),
    (_, response) => response.end("<html>"),
  );
  for (const cause of ["not answered within 1 s", "302; check url", "not readable JSON"])
    expect(await app.run("pull")).toMatchObject(fails(cause));
  api.key = "another";
  const expired = await app.run("pull");
  expect(expired).toMatchObject(fails("401 (key_expired): the key is wrong or has expired"));
  expect(expired.stderr).not.toContain(CUSTOMER);
  expect((await app.status()).problems).toContainEqual({
    code: "pull_failed",
    message: expect.stringContaining("expired"),
  });
  api.key = API_KEY;
  api.put(0, N0, 1);
  const two = appFor(api, [9, 0]);
  expect(await two.run("pull")).toMatchObject(fails(`${pointOf(9)}: the account has no such metering point`));
  expect(await two.values()).toEqual(["1"]);
});

test("the cursor stays where it was if the last values of an answer cannot be committed", async () => {
  const api = await startApi();
  api.put(0, N0 - 1, 1);
  const app = appFor(api);
  await app.run("pull");
  for (const n of range(4500)) api.put(0, N0 + n, 1);
  const alter = (sql) => withStore(app, ({ db }) => db.exec(sql));
  await alter("CREATE TRIGGER stop BEFORE INSERT ON journal WHEN new.first = 3 BEGIN SELECT raise(ABORT, 'full'); END");
  expect((await app.run("pull")).code).toBe(1);
  await alter("DROP TRIGGER stop");
  await app.run("pull");
  expect([api.requests.at(-1).cursor, (await app.values()).length]).toEqual(["1", 4501]);
});

test("the daemon polls by itself, not again at a restart, and shares the store with the command", async () => {
  const api = await startApi();
  api.put(0, N0, 1);
  const app = appFor(api);
  const stored = () => app.sql("SELECT value FROM messwerte").map((row) => row.value);
  const first = await app.start();
  await until(() => app.sql("SELECT 1 FROM meta WHERE key = 'pull' AND value LIKE '%completeAt%'").length > 0);
  await first.stop();
  const daemon = await app.start();
  api.put(0, N0 + 1, 2);
  expect((await app.run("pull")).code).toBe(0);
  expect([stored(), api.requests.length]).toEqual([["1", "2"], 3]);
  app.configure({ feeds: [{ ...app.config.feeds[0], every_minutes: 0.01 }] });
  await daemon.reload();
  for (const n of [2, 3]) {
    api.put(0, N0 + n, 3);
    await until(() => stored().length === n + 1);
  }
});

test("a key is not sent in plain text across a network", async () => {
  const app = appFor({ url: "http://api.invalid/v1" });
  expect(await app.run("check")).toMatchObject({ code: 78, stderr: expect.stringContaining("plain text") });
});
