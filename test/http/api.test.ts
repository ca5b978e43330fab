import { once } from "node:events";
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { connect } from "node:net";
import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { malo, parseLines, range, tempFolder, until } from "../support/basics.js";
import { startScriptedBroker } from "../support/brokers.js";
import { enerchartFeed, value } from "../support/feeds.js";

async function setUp(http = {}, env = {}) {
  const broker = await startScriptedBroker();
  const app = new App({
    broker: { url: broker.url },
    http: { address: "127.0.0.1:0", ...http },
    feeds: [enerchartFeed(2)],
  });
  const daemon = await app.start({ env });
  const open = async (path, headers = {}) =>
    (await once(get(`http://${daemon.addresses.http}${path}`, { headers }), "response"))[0];
  const queryProcesses = () =>
    readFileSync(`/proc/${daemon.child.pid}/task/${daemon.child.pid}/children`, "utf8").split(" ").filter(Boolean);
  return { app, daemon, open, queryProcesses, wire: await broker.connection(0) };
}

test("the routes give the same bytes as the commands", async () => {
  const { app, daemon, wire } = await setUp();
  await wire.publishAll([value(0, 1), value(0, 2), value(2, 3), value(0, 4, 1), value(1, "null"), value(0, 1, 5)]);
  const pairs = [
    ["export", ["export"]],
    [
      `export?malo=${malo(0)}&format=csv&fill=true&to=2025-03-16T01:00:00+01:00`,
      ["export", "--malo", malo(0), "--format", "csv", "--fill", "--to", "2025-03-16T00:00:00Z"],
    ],
    ["gaps?to=2025-03-17", ["gaps", "--json", "--to", "2025-03-17"]],
    ["history?changed", ["history", "--json", "--changed"]],
    ["rejects", ["rejects", "--json"]],
    ["unmapped?csv=1", ["unmapped", "--csv"]],
  ];
  for (const [route, args] of pairs) {
    const [response, { stdout }] = await Promise.all([daemon.get(`/api/${route}`), app.run(...args)]);
    expect([response.status, await response.text()], route).toEqual([200, stdout]);
    expect(stdout).not.toBe("");
  }
  expect(await (await daemon.get("/api/status")).json()).toMatchObject({
    running: true,
    mqtt_version: "5",
    totals: (await app.status()).totals,
  });
});

test("a bad parameter gets 400 with the cause, and a stale MaLo 409", async () => {
  const { app, daemon, wire } = await setUp();
  await wire.publishAll([value(0, 1)]);
  app.configure({ feeds: [enerchartFeed(2, { unit: "Wh" })] });
  await daemon.reload();
  const cases = [
    ["export?malo=68283561555", 400, "check digit"],
    ["export?cursor-file=x", 400, "not a parameter"],
    ["gaps?from=soon", 400, "not a date"],
    ["history?to=today&to=today", 400, "twice"],
    [`curve?malo=${malo(0)}&from=2000-01-01&to=2020-01-01`, 400, "at most 367 days"],
    ["export", 409, malo(0)],
    ["constructor", 404, "no such page"],
  ];
  const responses = await Promise.all(cases.map(([route]) => daemon.get(`/api/${route}`)));
  for (const [i, [, status, cause]] of cases.entries())
    expect([responses[i].status, (await responses[i].json()).error]).toEqual([status, expect.stringContaining(cause)]);
  expect((await daemon.get("/api/status", { method: "POST" })).status).toBe(405);
});

test("on loopback only our own host names are served, under a strict policy", async () => {
  const { open } = await setUp({ allowed_hosts: ["Meters.example"] });
  const responses = await Promise.all(
    ["rebound.example", "127.0.0.1.example", "localhost:1", "[::1]", "meters.example"].map((Host) =>
      open("/metrics", { Host }),
    ),
  );
  expect(responses.map(({ statusCode }) => statusCode)).toEqual([403, 403, 200, 200, 200]);
  expect(responses[2].headers["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
});

test("with a token, only /healthz is open", async () => {
  const { daemon } = await setUp({ auth: { bearer_token: "t0ken" } });
  const status = async (path, Authorization = "") => (await daemon.get(path, { headers: { Authorization } })).status;
  expect(
    await Promise.all(
      ["/", "/api/export", "/metrics", "/readyz", "/healthz"].map((path) => status(path, "Bearer other")),
    ),
  ).toEqual([401, 401, 401, 401, 200]);
  expect([
    await status("/readyz", "Bearer t0ken"),
    await status("/readyz", `Basic ${btoa("any:t0ken")}`),
    await status("/readyz"),
  ]).toEqual([200, 200, 401]);
});

test("stalled exports are bounded, stall neither intake nor other queries, and end when their client leaves", async () => {
  const { daemon, open, queryProcesses, wire } = await setUp();
  const endless = "/api/export?fill=true&from=2000-01-01&to=9000-01-01";
  const stalled = [await open(endless), await open(endless)];
  const third = open(endless);
  expect(await wire.publishAll(range(100).map((n) => value(n, 1)))).toBe(100);
  expect(parseLines(await (await daemon.get("/api/history")).text())).toHaveLength(100);
  await until(() => queryProcesses().length === 2);
  for (const response of stalled) response.destroy();
  (await third).destroy();
  await until(() => queryProcesses().length === 0);
});

test("pipelined queries end with their connection", async () => {
  const { daemon, queryProcesses } = await setUp();
  const socket = connect(daemon.port("http"), "127.0.0.1");
  socket.write("GET /api/export?fill&from=2000-01-01&to=9000-01-01 HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(3));
  await until(() => queryProcesses().length === 2);
  socket.destroy();
  await until(() => queryProcesses().length === 0);
  expect((await daemon.get("/api/export")).status).toBe(200);
});

test("an export that dies halfway does not look complete", async () => {
  const { open, queryProcesses } = await setUp();
  const response = await open("/api/export?fill=true&from=2000-01-01&to=9000-01-01");
  process.kill(Number(queryProcesses()[0]), "SIGKILL");
  await expect(response.toArray()).rejects.toThrow("aborted");
});

test("a query process is told the folder for temporary files, and none of the daemon's secrets", async () => {
  const folder = tempFolder();
  const { open, queryProcesses } = await setUp({}, { SQLITE_TMPDIR: folder, TMPDIR: undefined, SECRET: "s3cret" });
  await open("/api/export?fill=true&from=2000-01-01&to=9000-01-01");
  expect(readFileSync(`/proc/${queryProcesses()[0]}/environ`, "utf8")).toBe(`SQLITE_TMPDIR=${folder}\0`);
});
