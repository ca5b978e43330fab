import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { malo } from "../support/basics.js";
import { delivery, METERING_POINT, record, webhookFeed } from "../support/feeds.js";

const BEARER = { Authorization: "Bearer hook-token" };
const sign = (secret, body) => ({
  "X-Signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`,
});
const basic = (pair) => ({ Authorization: `Basic ${btoa(pair)}` });

async function setUp(feed = webhookFeed(), config = {}) {
  const app = new App({ webhook: { address: "127.0.0.1:0" }, feeds: [feed], ...config });
  const daemon = await app.start();
  const post = async (body, headers = BEARER, path = "/hook") =>
    (await fetch(`http://${daemon.addresses.webhook}${path}`, { method: "POST", body, headers })).status;
  return { app, daemon, post };
}

test.each([
  [{ hmac_secret: "right" }, (secret, body) => sign(secret, body)],
  [{ bearer_token: "right" }, (secret) => ({ Authorization: `Bearer ${secret}` })],
  [{ username: "u", password: "right" }, (secret) => basic(`u:${secret}`)],
])(
  "with %j, a failed login gets 401 and stores nothing, and a kill after 200 loses nothing",
  async (auth, headersFor) => {
    const { app, daemon, post } = await setUp(webhookFeed(auth));
    const body = delivery([record(0, 0.42)]);
    const refused = [headersFor("wrong", body), {}, basic("undefined:undefined"), sign("right", `${body} `)];
    expect(await Promise.all(refused.map((headers) => post(body, headers)))).toEqual([401, 401, 401, 401]);
    expect([await post(body, headersFor("right", body), "/other"), app.journalled()]).toEqual([404, 0]);
    expect(await post(body, headersFor("right", body), "/hook?attempt=1")).toBe(200);
    await daemon.kill();
    expect(await app.lines("export")).toMatchObject([{ malo: malo(0), value: "0.42", status: "wahr" }]);
  },
);

test("quality sets the status, and a worse one never replaces a better one", async () => {
  const { app, post } = await setUp();
  for (const [val, quality] of [
    [1, 3],
    [2, 2],
    [3, 3],
    [2, 1],
    [4, 2],
    [5, 1],
  ])
    await post(delivery([record(0, val, quality)]));
  const versions = (await app.lines("history", "--json")).map(({ value, status }) => `${value} ${status}`);
  expect(versions).toEqual(["1 vorlaeufig", "2 ersatzwert", "2 wahr", "5 wahr"]);
  expect((await app.run("replay")).stderr).toContain("No row differs");
});

test("unit and interval are checked record by record, and the delivery still gets 200", async () => {
  const { app, post } = await setUp(webhookFeed(undefined, { plausibility: false }));
  const bad = [
    { unit: "m3" },
    { unit: undefined },
    { timestamp_end: record(94, 1).timestamp_end },
    { timestamp_end: undefined },
    { data_quality: 7 },
  ];
  const body = delivery([...bad.map((change) => record(0, 1, 1, change)), 5, record(1, "EXACT", 1, { unit: "Wh" })]);
  expect(await post(body.replace('"EXACT"', "999999999999999.999"))).toBe(200);
  expect((await app.lines("rejects", "--json")).map(({ code }) => code)).toEqual([
    "bad_unit",
    "bad_unit",
    "bad_interval",
    "bad_interval",
    "bad_shape",
    "bad_shape",
  ]);
  expect(await app.values()).toEqual(["999999999999.999999"]);
});

test("a mapping's kind overrules a register's code", async () => {
  const { app, post } = await setUp(
    webhookFeed(undefined, {
      mappings: [{ device: METERING_POINT, key: "1-1:1.8.0", kind: "messwert", malo: malo(0) }],
    }),
  );
  await post(delivery([record(0, 1, 2, { obis_code: "1-1:1.8.0" })]));
  expect(await app.lines("export")).toMatchObject([{ value: "1", status: "ersatzwert", richtung: "bezug" }]);
});

test("names and addresses reach neither store nor log, even from a broken or oversized body", async () => {
  const { app, daemon, post } = await setUp(undefined, { max_payload_bytes: 2000 });
  const person = {
    name: "PRIVATE",
    value: "PRIVATE",
    unit: "PRIVATE 4",
    zip: 90_210_555,
    phone: { value: "+4390210555" },
  };
  const body = delivery([record(0, 0.42, 1, { note: "PRIVATE" }), "PRIVATE"], {
    customer: person,
    location: [person],
    version: person,
  });
  const bodies = [body, body.slice(0, -5), body + " ".repeat(100_000), JSON.stringify({ customer: person }), "PRIVATE"];
  for (const sent of bodies) expect(await post(sent)).toBe(200);
  const rejects = await app.lines("rejects", "--json");
  expect(rejects.map(({ code }) => code)).toEqual(["bad_shape", "not_json", "too_large", "bad_shape", "not_json"]);
  expect(rejects[1].payload).toContain("0.42");
  expect(daemon.stderr + readFileSync(app.store) + readFileSync(`${app.store}-wal`)).not.toMatch(
    /PRIVATE|90210555|hook-token/,
  );
});

test("compression and a raw tab in a name cost nothing, and a number under an unknown name is kept", async () => {
  const { app, post } = await setUp();
  await post(gzipSync(delivery([record(0, 1)])), { ...BEARER, "Content-Encoding": "gzip" });
  await post(delivery([record(1, 2)], { customer: { name: "TAB" } }).replace("TAB", "\t"));
  const renamed = delivery([record(2, undefined, 1, { kwh: 0.4711 })]);
  for (const body of [renamed, renamed.replace("records", "data")]) await post(body);
  expect(await app.values()).toEqual(["1", "2"]);
  const kept = (await app.lines("rejects", "--json")).map(
    ({ payload }) => payload.includes("0.4711") && payload.includes(METERING_POINT),
  );
  expect(kept).toEqual([true, true]);
});

test("a delivery gets 503 only while the store cannot be written", async () => {
  const { app, daemon, post } = await setUp();
  const unlock = app.lock();
  expect(await post(delivery([record(0, 1)]))).toBe(503);
  unlock();
  await daemon.logged("the store can be written again");
  expect([await post(delivery([record(0, 2)])), await app.values()]).toEqual([200, ["2"]]);
});

test.each(["test", "webhook.test", "measurement.deleted", {}])(
  "a delivery with the event %j changes no value",
  async (event) => {
    const { app, post } = await setUp();
    await post(delivery([record(0, 1)]));
    expect(await post(delivery([record(0, 2), record(1, 2)], { event }))).toBe(200);
    expect([await app.values(), await app.lines("rejects", "--json")]).toMatchObject([
      ["1"],
      [{ message: expect.stringContaining("not a measurement") }],
    ]);
  },
);

test("of the older, flat body every measurement is kept, and nothing personal", async () => {
  const { app, post } = await setUp();
  const flat = (value_kwh) => ({
    meter_id: "m-1",
    timestamp: "2025-03-16T00:00:00Z",
    value_kwh,
    unit: "kWh",
    quality: "measured",
  });
  const personal = { customer: { name: "PRIVATE" }, street: "PRIVATE", zip: 90_210 };
  const bodies = [
    { ...personal, ...flat(0.1) },
    [flat(0.2), flat(0.3)],
    { ...personal, meter_id: "m-2", data: [flat(0.4)] },
  ];
  for (const body of bodies) expect(await post(JSON.stringify(body))).toBe(200);
  await post(JSON.stringify({ ...personal, ...flat(0.5) }).slice(0, -1));
  const rejects = await app.lines("rejects", "--json");
  expect(rejects.map(({ payload }) => JSON.parse(payload))).toMatchObject([
    { flat: [flat(0.1)] },
    { flat: [flat(0.2), flat(0.3)] },
    { flat: [{ meter_id: "m-2" }, flat(0.4)] },
    { fragments: [JSON.stringify(flat(0.5)).slice(1, -1)] },
  ]);
  expect(rejects[0].message).toContain("older, flat form");
  expect(JSON.stringify(rejects)).not.toMatch(/PRIVATE|90210/);
});
