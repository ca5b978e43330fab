import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { malo, range, until } from "../support/basics.js";
import { delivery, METERING_POINT, record, telemetry, webhookFeed } from "../support/feeds.js";
import { encodePublish, Wire } from "../support/wire.js";

const LARGEST = 16 * 1024 * 1024;
const PORT = { address: "127.0.0.1:0" };
const reading = { topic: "v2/t", payload: JSON.stringify(telemetry(0, { consumption: 1 })) };

async function setUp(options = {}) {
  const tokens = Object.fromEntries(range(60).map((n) => [`d${n}`, `t${n}`]));
  const mappings = [{ device: "d0", key: "consumption", malo: malo(1) }];
  const direct = { name: "d", input: "listen", format: "thingsboard", unit: "kWh", tokens, mappings };
  const app = new App({ listen: PORT, webhook: PORT, http: PORT, feeds: [direct, webhookFeed()] });
  const daemon = await app.start({ nodeArgs: ["--max-old-space-size=256"], ...options });
  return { app, daemon, login: (n) => Wire.login(daemon.port("listen"), { username: `t${n}` }) };
}

const filled = (part, start = "", end = "") =>
  start + part.repeat(Math.floor((LARGEST - start.length - end.length) / Buffer.byteLength(part))) + end;

test.each([
  ["braces", () => filled("{")],
  ["line breaks", () => filled("\n")],
  ["bytes that are not UTF-8", () => Buffer.alloc(LARGEST, 0xff)],
  ["OBIS codes", () => filled('{"1-1:1.9.0"')],
  ["metering points", () => filled(`"${METERING_POINT}"`)],
  ["one record's members", () => filled('"a":1,', '{"1-1:1.9.0"')],
  ["digits", () => filled("1", '{"')],
  ["flat measurements", () => filled('{"value_kwh":1},', "[", "1]")],
  ["empty records", () => filled("{},  ", delivery([]).slice(0, -2), "1]}")],
  ["real records, cut off", () => filled(`${JSON.stringify(record(0, 1))},`, "[")],
])("a webhook body of 16 MiB of %s is taken under a 256 MB heap", async (_name, body) => {
  const { daemon } = await setUp();
  const request = { method: "POST", body: body(), headers: { Authorization: "Bearer hook-token" } };
  expect((await fetch(`http://${daemon.addresses.webhook}/hook`, request)).status).toBe(200);
  expect(daemon.megabytes()).toBeLessThan(450);
});

test.each([
  ["one token", () => 1, 2],
  ["as many tokens", (n) => n, 6],
])("60 half-sent packets on %s hold little memory, and others are still served", async (_name, tokenOf, kept) => {
  const { daemon, login } = await setUp();
  const packet = encodePublish({ topic: "v2/t", payload: Buffer.alloc(LARGEST, " ") }, 0).subarray(0, LARGEST - 1000);
  const wires = await Promise.all(range(60).map((n) => login(tokenOf(n))));
  for (const { socket } of wires) socket.write(packet);
  await until(() => wires.filter(({ isClosed }) => !isClosed).length <= kept);
  expect(daemon.entries("disconnected a device")[0].cause).toContain("unfinished packets");
  const served = await Promise.all(range(8).map(async (n) => (await login(n + 2)).publishAll([reading])));
  expect(served).toEqual(range(8).map(() => 1));
  expect(daemon.megabytes()).toBeLessThan(450);
});

test("a message and a delivery of nearly 16 MiB of real values are stored under a 256 MB heap", async () => {
  const { app, daemon, login } = await setUp();
  // Backwards in time, so that none lies in the future.
  const payload = JSON.stringify(range(310_000).map((n) => telemetry(-1 - n, { consumption: 1 })));
  const body = delivery(range(100_000).map((n) => record(-n, 1)));
  expect(await (await login(0)).publishAll([{ topic: "v2/t", payload }])).toBe(1);
  const request = { method: "POST", body, headers: { Authorization: "Bearer hook-token" } };
  expect((await fetch(`http://${daemon.addresses.webhook}/hook`, request)).status).toBe(200);
  expect((await app.status()).totals.values).toBe(410_000);
});

test("a packet that trickles in is given up, and whole packets of the largest size are taken", async () => {
  const { app, daemon, login } = await setUp();
  const [slow, fast] = [await login(0), await login(0)];
  slow.socket.write(Buffer.from([0x32, 0xff, 0xff, 0x01]));
  const large = { ...reading, payload: reading.payload.padEnd(LARGEST) };
  expect([await fast.publishAll([large, large, large]), await app.values()]).toEqual([3, ["1"]]);
  await until(() => slow.isClosed || !slow.socket.write("x"), 120_000, 500);
  expect(daemon.entries("disconnected a device")).toMatchObject([{ cause: "a packet was not complete within 60 s" }]);
  expect(fast.isClosed).toBe(false);
});

test("/metrics answers again after a scrape that found no file descriptor", async () => {
  const limit = 128;
  const { daemon, login } = await setUp({ wrapper: ["prlimit", `--nofile=${limit}`] });
  const open = () => readdirSync(`/proc/${daemon.child.pid}/fd`).length;
  const wires = [];
  // The scrape's own connection takes the last one.
  while (open() < limit - 1) wires.push(await login(0));
  await daemon.get("/metrics").catch(() => {});
  for (const { socket } of wires) socket.destroy();
  await until(() => open() < limit - 20);
  expect(await daemon.metric("ready")).toBe(1);
});
