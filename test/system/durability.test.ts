import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { ROOT, tempFolder } from "../support/basics.js";
import { startScriptedBroker } from "../support/brokers.js";
import { enerchartFeed, value } from "../support/feeds.js";
import { torture } from "../torture/torture.js";

const SHORT_RUN = { seed: 1, messages: 150_000, faults: 30 };

test("strace shows the message read, the WAL written and synced, and only then the ack", async () => {
  const broker = await startScriptedBroker();
  const app = new App({ broker: { url: broker.url }, feeds: [enerchartFeed()] });
  const traced = "trace=read,write,writev,pwrite64,fsync,fdatasync";
  const daemon = await app.start({
    wrapper: ["strace", "-f", "-y", "-s", "5000", "-e", traced, "-o", app.path("trace")],
  });
  const wire = await broker.connection(0);
  wire.publish(0x4142, value(0, 0.424242));
  await wire.next("puback");
  process.kill((await app.status()).pid, "SIGTERM");
  await daemon.exited;

  const lines = app.read("trace").split("\n");
  const find = (pattern, from = 0) => lines.findIndex((line, index) => index >= from && pattern.test(line));
  const received = find(/read.*0\.424242/);
  const written = find(/pwrite64\(\d+<[^>]*-wal>.*0\.424242/, received);
  const syncBegan = find(/f(data)?sync\(\d+<[^>]*-wal>/, written);
  const synced = find(/f(data)?sync.* = 0$/, syncBegan);
  const acknowledged = find(/write.*socket.*"@\\2AB"/);
  expect(Math.min(received, written, syncBegan, synced)).toBeGreaterThan(0);
  expect(acknowledged).toBeGreaterThan(synced);
});

test("a short torture run loses nothing", async () => {
  expect(await torture(SHORT_RUN)).toMatchObject({ lost: 0, stale: 0, unexpected: 0, integrity: "ok" });
});

test("a short torture run against NATS loses nothing", async () => {
  const run = { seed: 1, messages: 10_000, faults: 15, broker: "nats" };
  expect(await torture(run)).toMatchObject({ lost: 0, stale: 0, unexpected: 0, integrity: "ok" });
});

test("the short run fails when the ack is moved before the commit", async () => {
  const copy = tempFolder();
  for (const name of ["bin", "dist", "package.json"]) cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  const file = join(copy, "dist/inputs/mqtt/held-acks.js");
  writeFileSync(file, readFileSync(file, "utf8").replace("this.intake.afterCommit(", "((send) => send())("));
  expect((await torture({ ...SHORT_RUN, bin: join(copy, "bin/messwertd.js") })).lost).toBeGreaterThan(0);
});
