import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import Sqlite from "better-sqlite3";
import { launch } from "../test/support/app.js";
import { freePort, ROOT, tempFolder, until } from "../test/support/basics.js";
import { startMosquitto } from "../test/support/brokers.js";
import { onCleanup } from "../test/support/cleanup.js";
import { checkExport, checksum, QUARTERS_A_DAY } from "./fleet.js";
import { check } from "./measure.js";

const PLAIN_TABLE = `PRAGMA journal_mode = WAL;
  CREATE TABLE readings (mp TEXT, dir TEXT, ts INTEGER, val REAL, PRIMARY KEY (mp, dir, ts)) WITHOUT ROWID`;
const POLL_MS = 4;

/**
 * Queues the messages for a consumer that is away, starts it, and times it from the moment that the broker logs its
 * connection to the moment that its last row can be read. With `whileHeld`, the broker is frozen until that is done.
 */
export async function drain(consumer, messages, { settings = [], whileHeld = undefined } = {}) {
  const broker = await startMosquitto([
    ...settings,
    "max_queued_messages 10000000",
    "log_type information",
    "log_type notice",
    "log_type subscribe",
  ]);
  const first = await consumer.start(broker);
  await until(() => / 1 (energiedaten|v1)/.test(broker.log), 60_000);
  await first.stop();
  await broker.publish(messages);
  const isDone = consumer.watch(messages.length);
  const connected = new Promise((resolve) =>
    broker.child.stderr.on("data", (text) => text.includes("New client connected") && resolve(performance.now())),
  );
  if (whileHeld) broker.child.kill("SIGSTOP");
  const running = await consumer.start(broker);
  await whileHeld?.();
  broker.child.kill("SIGCONT");
  const startedAt = await connected;
  await until(isDone, 300_000, POLL_MS);
  const time = (performance.now() - startedAt) / 1000;
  const megabytes = running.megabytes?.() ?? 0;
  await running.stop();
  await consumer.check();
  return { time, megabytes };
}

function openToPoll(file) {
  const db = new Sqlite(file, { readonly: true });
  onCleanup(() => db.close());
  return db;
}

export function messwertd(app, readings) {
  return {
    async start(broker) {
      app.configure({ broker: { url: broker.url } });
      return app.launch();
    },
    watch(count) {
      const head = openToPoll(app.store)
        .prepare("SELECT first + count - 1 FROM journal ORDER BY id DESC LIMIT 1")
        .pluck();
      const goal = app.journalled() + count;
      return () => head.get() >= goal;
    },
    check: () => checkExport(app, readings),
  };
}

/** The broker's limit. */
export function ackOnly(count) {
  let isDone = false;
  return {
    async start(broker) {
      const args = ["--import", "tsx", join(ROOT, "bench/ack-only.ts"), broker.port, count];
      const child = launch(process.execPath, args, { cwd: ROOT });
      child.stdout.on("data", () => {
        isDone = true;
      });
      return { stop: () => child.kill("SIGKILL") && child.exited };
    },
    watch: () => () => isDone,
    check: () => {},
  };
}

/** A consumer that fills the plain table `readings`. */
function plainConsumer(schema, fleet, readings, spawn) {
  const file = join(tempFolder(), "peer.db");
  new Sqlite(file).exec(schema).close();
  const db = openToPoll(file);
  const last = readings.at(-1);
  const hasLast = db
    .prepare("SELECT 1 FROM readings WHERE mp = ? AND dir = 'consumption' AND ts = ?")
    .bind(fleet.points[last.meter], last.ts);
  return {
    async start(broker) {
      const child = await spawn(broker, file);
      return { stop: () => child.kill("SIGKILL") && child.exited };
    },
    watch: () => () => hasLast.get() && db.prepare("SELECT count(*) FROM readings").pluck().get() === readings.length,
    check: () =>
      check("the peer's table", checksum(db.prepare("SELECT ts, val AS wh FROM readings").all()), checksum(readings)),
  };
}

/** Messages a second for a consumer that makes one synced commit for each. */
export async function commitEachRate(fleet) {
  const readings = fleet.byMeter(200, -QUARTERS_A_DAY);
  const consumer = plainConsumer(PLAIN_TABLE, fleet, readings, (broker, file) => {
    return launch(process.execPath, ["--import", "tsx", join(ROOT, "bench/commit-each.ts"), broker.url, file], {
      cwd: ROOT,
      stdio: "ignore",
    });
  });
  return readings.length / (await drain(consumer, fleet.enerchart(readings))).time;
}

export function nodeRed({ peer, scratch }, fleet, readings) {
  const program = join(scratch, "node_modules/node-red/red.js");
  if (!existsSync(program)) {
    mkdirSync(scratch, { recursive: true });
    writeFileSync(join(scratch, "package.json"), JSON.stringify({ private: true, allowScripts: { sqlite3: true } }));
    execFileSync("npm", ["install", "node-red@4", "node-red-node-sqlite@1"], { cwd: scratch, stdio: ["ignore", 2, 2] });
  }
  return plainConsumer(readFileSync(join(peer, "schema.sql"), "utf8"), fleet, readings, async (broker, file) => {
    const flags = [
      "--no-telemetry",
      "-u",
      scratch,
      "-s",
      resolve(peer, "node-red-settings.cjs"),
      resolve(peer, "node-red-flow.json"),
    ];
    const env = { ...process.env, MQTT_PORT: broker.port, UI_PORT: await freePort(), DB: file };
    return launch(process.execPath, [program, ...flags], { cwd: scratch, env, stdio: "ignore" });
  });
}
