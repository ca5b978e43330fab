import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { App, BIN } from "../support/app.js";
import { freePort, seeded, until } from "../support/basics.js";
import { QUEUEING, startMosquitto, startRelay } from "../support/brokers.js";
import { topicOf } from "../support/feeds.js";
import { startNats, startRabbitMq } from "../support/other-brokers.js";
import { smallDisk } from "../support/small-disk.js";
import { Wire } from "../support/wire.js";
import { FEEDS, Stream, TOKENS } from "./stream.js";

const PATIENCE_MS = 120_000;

/**
 * Set up as the broker page says, except for `nats-reordering`, which keeps its window. There a fault waits for the
 * redeliveries from the one before, and a stall longer than `ack_wait` can still end in a stale value.
 */
export const BROKERS = {
  mosquitto: () => startMosquitto(QUEUEING),
  nats: () => startNats(['ack_wait: "1s"', "max_ack_pending: 1"]),
  "nats-reordering": async () => Object.assign(await startNats(['ack_wait: "1s"']), { reorders: true }),
  rabbitmq: () => startRabbitMq(["mqtt.max_session_expiry_interval_seconds = infinity", "mqtt.prefetch = 1000"]),
};

/** Each strikes while messages flow, and has ended when it resolves. */
const FAULTS = {
  kill: (rig) => rig.restartDaemon(),
  "cut link": async ({ relay, random }) => {
    relay.swallowing = random(2) === 0;
    await sleep(random(20));
    relay.cut();
    relay.swallowing = false;
  },
  "broker restart": async (rig) => {
    const { broker } = rig;
    // NATS loses messages that it has acknowledged to their sender if it is stopped while they flow.
    if (broker.isSettled) await rig.send(100).then(() => until(broker.isSettled, PATIENCE_MS));
    await broker.stop();
    await broker.start();
  },
  "write lock": async (rig) => {
    const unlock = rig.app.lock();
    await sleep(20 + rig.random(200));
    if (rig.random(2) === 0) await rig.restartDaemon(unlock);
    else unlock();
  },
  "full disk": async (rig) => {
    // An empty WAL has no room of its own left to write into.
    new Sqlite(rig.app.store, { timeout: 5000 }).exec("PRAGMA wal_checkpoint(TRUNCATE)").close();
    rig.disk.fill();
    const sending = rig.send(100);
    await until(async () => (await rig.readiness()).includes("SQLITE_FULL"), PATIENCE_MS);
    if (rig.random(2) === 0) await rig.restartDaemon(rig.disk.makeRoom);
    else rig.disk.makeRoom();
    await sending;
  },
};

/** Sends a stream with corrections through all three inputs while faults strike, then compares the export with a model. */
export async function torture({ seed, messages, faults, broker = "mosquitto", bin = BIN, onProgress = (_done) => {} }) {
  const rig = await Rig.start(await BROKERS[broker](), seeded(seed), bin, messages);
  const names = Object.keys(FAULTS);
  const struck = Object.fromEntries(names.map((name) => [name, 0]));
  for (let round = 1; round <= faults; round++) {
    await until(async () => (await rig.readiness()).includes('"ready":true'), PATIENCE_MS);
    if (rig.broker.reorders) await until(rig.broker.isSettled, PATIENCE_MS);
    const name = names[rig.random(names.length)];
    const strike = sleep(rig.random(25)).then(() => FAULTS[name](rig));
    await Promise.all([rig.send(Math.ceil(messages / faults)), strike]);
    struck[name]++;
    onProgress(round);
  }
  await rig.drain();
  const [{ integrity_check: integrity }] = rig.app.sql("PRAGMA integrity_check");
  return {
    messages: rig.stream.sent,
    journalled: rig.app.journalled(),
    faults: struck,
    ...(await rig.compare()),
    integrity,
  };
}

class Rig {
  /** What each sender is still busy with; its next portion waits for that, so that it keeps its order. */
  #senders = [];

  static async start(broker, random, bin, messages) {
    const [relay, disk] = [await startRelay(broker.port), smallDisk(64 + Math.ceil(messages / 10_000))];
    const ports = { listen: await freePort(), webhook: await freePort(), http: await freePort() };
    const addresses = Object.entries(ports).map(([name, port]) => [name, { address: `127.0.0.1:${port}` }]);
    const app = new App({ broker: { url: relay.url }, ...Object.fromEntries(addresses), feeds: FEEDS }, disk.folder);
    const daemon = await app.start({ bin });
    return Object.assign(new Rig(), {
      random,
      bin,
      broker,
      relay,
      disk,
      ports,
      app,
      daemon,
      stream: new Stream(random),
    });
  }

  async restartDaemon(meanwhile = () => {}) {
    await this.daemon.kill();
    meanwhile();
    this.daemon = this.app.launch({ bin: this.bin });
  }

  readiness() {
    if (this.daemon.child.exitCode !== null) throw new Error(`the daemon ended by itself:\n${this.daemon.stderr}`);
    return fetch(`http://127.0.0.1:${this.ports.http}/readyz`)
      .then((response) => response.text())
      .catch(() => "");
  }

  send(count) {
    const { broker, devices, webhook } = this.stream.portion(count);
    const jobs = [
      () => publishUntilAcknowledged(this.broker.port, broker, { clientId: "sender" }),
      () => postUntilAccepted(this.ports.webhook, webhook),
      ...devices.map(
        (messages, device) => () =>
          publishUntilAcknowledged(this.ports.listen, messages, { username: TOKENS[device], clientId: "device" }),
      ),
    ];
    this.#senders = jobs.map((job, index) => Promise.resolve(this.#senders[index]).then(job));
    return Promise.all(this.#senders);
  }

  /** Once a last message is in the store, only a broker that does not keep order can still have some. */
  async drain() {
    await this.broker.publish([{ topic: topicOf(999_999), payload: "the end" }]);
    await until(() => this.app.sql("SELECT 1 FROM unmapped").length > 0, PATIENCE_MS);
    await until(() => this.broker.isSettled?.() ?? true, PATIENCE_MS);
  }

  async compare() {
    const { model } = this.stream;
    const result = { values: model.size, lost: model.size, stale: 0, unexpected: 0 };
    for await (const line of createInterface(this.app.spawn(["export"]).stdout)) {
      const { malo, timestamp, value } = JSON.parse(line);
      const expected = model.get(`${malo} ${timestamp}`);
      if (expected === undefined) result.unexpected++;
      else result.lost--;
      if (expected !== undefined && expected !== value) result.stale++;
    }
    return result;
  }
}

/** An at-least-once sender: after a broken connection it resends, in order, only what was not acknowledged. */
async function publishUntilAcknowledged(port, messages, login) {
  let acknowledged = 0;
  await until(async () => {
    const wire = await Wire.login(port, login).catch(() => {});
    acknowledged += (await wire?.publishAll(messages.slice(acknowledged), 200)) ?? 0;
    wire?.socket.destroy();
    return acknowledged === messages.length;
  }, PATIENCE_MS);
}

async function postUntilAccepted(port, bodies) {
  for (const body of bodies) {
    const post = () =>
      fetch(`http://127.0.0.1:${port}/hook`, { method: "POST", body, headers: { Authorization: "Bearer hook-token" } });
    await until(
      () =>
        post().then(
          ({ ok }) => ok,
          () => false,
        ),
      PATIENCE_MS,
    );
  }
}
