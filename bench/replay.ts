import { malo, range } from "../test/support/basics.js";
import { startScriptedBroker } from "../test/support/brokers.js";
import { cleanUp } from "../test/support/cleanup.js";
import { OfflineApp } from "../test/support/offline-app.js";
import { encodePublish } from "../test/support/wire.js";
import { Fleet, QUARTERS_A_DAY } from "./fleet.js";
import { check, figure, heading, median, millis, row, times } from "./measure.js";
import { timeCommand } from "./process.js";

const METERS = 1000;
const REGISTER_HOURS = 1250;

/** One meter's factor is corrected, and then every meter's. All meters send each quarter hour in turn. */
async function mending(seed, days) {
  const fleet = new Fleet(METERS, seed);
  const feed = fleet.feed();
  const app = new OfflineApp([feed]);
  for (const part of range(4 * days)) app.sendAll(fleet.enerchart(fleet.byQuarter((part - 4 * days) * 24, 24)));
  const timeEdit = async (edited, mended) => {
    app.edit(edited);
    const status = await timeCommand(app, "status");
    const replay = await timeCommand(app, "replay", "--apply");
    check("the MaLos that replay mended", app.read("output").trim().split("\n").length - 1, mended);
    return { status, replay };
  };
  const one = await timeEdit({ ...feed, mappings: feed.mappings.with(500, { ...feed.mappings[500], factor: 2 }) }, 1);
  const all = await timeEdit({ ...feed, factor: 3 }, METERS);
  const cells = [
    millis(one.replay),
    millis(all.replay),
    times(all.replay, one.replay),
    millis(one.status),
    millis(all.status),
  ];
  row(`${figure(METERS * days * QUARTERS_A_DAY)} values`, ...cells);
}

/** A register with a reading each second goes on sending while its factor is corrected. */
async function acksDuringReplay(seed) {
  const { today, random } = new Fleet(1, seed);
  const mappings = [{ device: "d", key: "total", obis: "1.8.0", malo: malo(0) }];
  const feed = { name: "tb", format: "thingsboard", topic: "tb/{device}", unit: "Wh", mappings };
  const broker = await startScriptedBroker();
  const app = new OfflineApp([feed], { broker: { url: broker.url } });
  let [second, total] = [today - (REGISTER_HOURS + 24) * 3600, 0];
  const message = (readings) => {
    const telemetry = range(readings).map(() => {
      total += random(9);
      return { ts: 1000 * second++, total };
    });
    return { topic: "tb/d", payload: JSON.stringify(telemetry) };
  };
  for (const _ of range(REGISTER_HOURS / 10)) app.sendAll(range(600).map(() => message(60)));
  await app.start();
  const { socket } = await broker.connection(0);
  socket.removeAllListeners("data");
  app.edit({ ...feed, factor: 60 });
  let time;
  const replayed = timeCommand(app, "replay", "--apply").then((seconds) => {
    time = seconds;
  });
  const waits = [];
  while (time === undefined) {
    const sentAt = performance.now();
    socket.write(encodePublish(message(1), waits.length, 5));
    await new Promise((resolve) => socket.once("data", resolve));
    waits.push((performance.now() - sentAt) / 1000);
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  await replayed;
  heading("`replay --apply` beside the daemon", "Takes", "Median ack", "Slowest ack");
  row(
    `One register with ${figure(REGISTER_HOURS * 3600)} readings`,
    millis(time),
    millis(median(waits)),
    millis(Math.max(...waits)),
  );
}

export async function replay({ seed, days }) {
  heading(
    "1,000 meters, interleaved",
    "Mending one",
    "Mending all",
    "Ratio",
    "`status`, one stale",
    "`status`, all stale",
  );
  for (const length of new Set([Math.ceil(days / 10), days])) await cleanUp(() => mending(seed, length));
  await cleanUp(() => acksDuringReplay(seed));
}
