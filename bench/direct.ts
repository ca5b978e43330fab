import { once } from "node:events";
import { Agent, request } from "node:http";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { App } from "../test/support/app.js";
import { iso, malo, range, tempFolder } from "../test/support/basics.js";
import { startScriptedBroker } from "../test/support/brokers.js";
import { cleanUp } from "../test/support/cleanup.js";
import { webhookFeed } from "../test/support/feeds.js";
import { encodePublish, Wire } from "../test/support/wire.js";
import { commitEachRate } from "./consumers.js";
import { checkExport, Fleet, QUARTERS_A_DAY } from "./fleet.js";
import { alternate, check, figure, heading, median, row, seconds, times } from "./measure.js";

const DEVICES = 1000;
const IDLE_SAMPLES = 1000;
const PAUSE_MS = 2;
const LOOPBACK = { address: "127.0.0.1:0" };

/** Blocks rather than sleeps, so that the pause ends when it should. */
const idle = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PAUSE_MS);

async function bareCommits(pause) {
  const db = new Sqlite(join(tempFolder(), "bare.db"));
  db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (n INTEGER PRIMARY KEY, value REAL)");
  const insert = db.prepare("INSERT INTO t VALUES (NULL, 1.5)");
  // A WAL that still grows is slower to sync than one that is being reused.
  for (const _ of range(1500)) insert.run();
  const samples = [];
  for (const _ of range(IDLE_SAMPLES)) {
    pause();
    samples.push(await seconds(() => insert.run()));
  }
  db.close();
  return median(samples);
}

async function idleAck(fleet) {
  const broker = await startScriptedBroker();
  const app = new App({ broker: { url: broker.url }, feeds: [fleet.feed()] });
  await app.start();
  const { socket } = await broker.connection(0);
  socket.removeAllListeners("data");
  const readings = fleet.byMeter(30, -QUARTERS_A_DAY);
  const samples = [];
  for (const [n, message] of fleet.enerchart(readings).entries()) {
    const packet = encodePublish(message, n, 5);
    if (n >= readings.length - IDLE_SAMPLES) idle();
    const acknowledged = new Promise((resolve) => socket.once("data", () => resolve(performance.now())));
    const sentAt = performance.now();
    socket.write(packet);
    samples.push(((await acknowledged) - sentAt) / 1000);
  }
  await checkExport(app, readings);
  return median(samples.slice(-IDLE_SAMPLES));
}

async function devices(fleet) {
  const { mappings } = fleet.feed("thingsboard");
  const tokens = Object.fromEntries(fleet.points.map((point) => [point, `token-${point}`]));
  const app = new App({
    listen: LOOPBACK,
    feeds: [{ name: "direct", input: "listen", format: "thingsboard", unit: "kWh", tokens, mappings }],
  });
  const daemon = await app.start();
  const wires = await Promise.all(
    fleet.points.map((point) => Wire.login(daemon.port("listen"), { username: tokens[point] })),
  );
  const readings = fleet.byMeter(DEVICES, -QUARTERS_A_DAY);
  const packets = readings.map(({ ts, wh }, n) =>
    encodePublish(
      { topic: "v1/devices/me/telemetry", payload: `{"ts":${ts}000,"values":{"consumption":${wh / 1000}}}` },
      n,
    ),
  );
  const sendDay = ({ socket }, device) =>
    new Promise((resolve) => {
      let sent = 0;
      const next = () => (sent < QUARTERS_A_DAY ? socket.write(packets[device * QUARTERS_A_DAY + sent++]) : resolve());
      socket.removeAllListeners("data").on("data", next);
      next();
    });
  const time = await seconds(() => Promise.all(wires.map(sendDay)));
  await checkExport(app, readings);
  return readings.length / time;
}

async function deliveries(fleet) {
  const mappings = fleet.points.map((device, meter) => ({ device, key: "1-1:1.9.0 P.01", malo: malo(meter) }));
  const app = new App({ webhook: LOOPBACK, feeds: [webhookFeed(undefined, { mappings })] });
  const daemon = await app.start();
  const readings = fleet.byMeter(DEVICES, -QUARTERS_A_DAY);
  const bodies = fleet.points.map((metering_point_number, meter) => {
    const records = readings.slice(meter * QUARTERS_A_DAY, (meter + 1) * QUARTERS_A_DAY).map(({ ts, wh }) => {
      return {
        obis_code: "1-1:1.9.0 P.01",
        timestamp: iso(ts),
        timestamp_end: iso(ts + 900),
        value: wh / 1000,
        data_quality: 1,
        unit: "kWh",
      };
    });
    return JSON.stringify({ smart_meter: { metering_point_number }, customer: { name: "x" }, records });
  });
  const target = {
    agent: new Agent({ keepAlive: true, maxSockets: 8 }),
    method: "POST",
    headers: { Authorization: "Bearer hook-token" },
  };
  const post = async (body) => {
    const [response] = await once(request(`http://${daemon.addresses.webhook}/hook`, target).end(body), "response");
    check("the status", response.resume().statusCode, 200);
  };
  const time = await seconds(() => Promise.all(bodies.map(post)));
  await checkExport(app, readings);
  return readings.length / time;
}

export async function direct({ seed, runs }) {
  const fleet = new Fleet(DEVICES, seed);
  const contestants = {
    idleAck,
    devices,
    deliveries,
    commitEachRate,
    idleCommit: () => bareCommits(idle),
    busyCommit: () => bareCommits(() => {}),
  };
  const results = await alternate(
    runs,
    Object.fromEntries(
      Object.entries(contestants).map(([name, measure]) => [name, () => cleanUp(() => measure(fleet))]),
    ),
  );
  const micros = (time) => `${figure(time * 1e6)} µs`;
  const rate = `${figure(results.devices)} messages/s`;
  heading("Senders that wait for each ack", "messwertd", "Compared with", "Ratio");
  row(
    "One message to its ack, when idle",
    micros(results.idleAck),
    `a bare synced commit, ${micros(results.idleCommit)}`,
    times(results.idleAck, results.idleCommit),
  );
  row(
    "1,000 devices on the listener",
    rate,
    `a consumer with one synced commit per message, ${figure(results.commitEachRate)}/s`,
    times(results.devices, results.commitEachRate),
  );
  row(
    "The same",
    rate,
    `bare synced commits in a loop, ${figure(1 / results.busyCommit)}/s`,
    times(results.devices, 1 / results.busyCommit),
  );
  row("Webhook, 96 records a delivery, 8 connections", `${figure(results.deliveries)} values/s`, "", "");
}
