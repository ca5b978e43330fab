import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Aedes } from "aedes";
import { Calendar } from "../common/calendar.js";
import { Failure } from "../common/errors.js";
import { Log } from "../common/log.js";
import { packageFile } from "../common/package.js";
import { toSeconds } from "../common/time.js";
import { loadConfig } from "../config/load.js";
import { Daemon } from "../daemon/daemon.js";
import { WriterClient } from "../daemon/writer-client.js";
import { Store } from "../store/store.js";
import { sampleFeed } from "./feed.js";

interface Demo {
  configFile: string;
  url: string;
  stop(): Promise<void>;
}

/** aedes slows down as its queue of unacknowledged messages grows, so the feed goes in portions. */
const PORTION = 200;
const PATIENCE_MS = 30_000;

/** Runs a broker and the real daemon in a temporary folder, and returns once the sample feed is stored. */
export async function startDemo(): Promise<Demo> {
  const folder = mkdtempSync(join(tmpdir(), "messwertd-demo-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  const broker = await Aedes.createBroker();
  const server = createServer({ noDelay: true }, broker.handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  const configFile = join(folder, "config.yaml");
  const template = readFileSync(packageFile("testdata/demo/config.yaml"), "utf8");
  writeFileSync(configFile, template.replace(":1883", `:${(server.address() as AddressInfo).port}`));
  const daemon = await Daemon.start(new WriterClient(), configFile, new Log("error"));
  await daemon.ready;

  const config = loadConfig(configFile);
  const store = Store.open(config.store, "read");
  const publish = promisify(broker.publish.bind(broker));
  const feed = sampleFeed(Calendar.of(config.timezone), toSeconds(Date.now()));
  for (const [index, { topic, payload }] of feed.entries()) {
    await publish({ cmd: "publish", topic, payload: Buffer.from(payload), qos: 1, retain: false, dup: false });
    if (index % PORTION === 0 || index === feed.length - 1) await untilStored(store, index + 1);
  }
  store.close();
  return {
    configFile,
    url: `http://${daemon.addresses.http}/`,
    stop: async () => {
      await daemon.stop();
      broker.close();
      server.close();
    },
  };
}

async function untilStored(store: Store, messages: number): Promise<void> {
  for (const deadline = Date.now() + PATIENCE_MS; store.journal.head() < messages; await sleep(2)) {
    if (Date.now() > deadline)
      throw new Failure("the sample feed was not stored in time; is the temporary folder full?");
  }
}
