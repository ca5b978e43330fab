import { cpSync, statSync } from "node:fs";
import { join } from "node:path";
import { App } from "../test/support/app.js";
import { until } from "../test/support/basics.js";
import { startScriptedBroker } from "../test/support/brokers.js";
import { onCleanup } from "../test/support/cleanup.js";
import { Fleet, QUARTERS_A_DAY } from "./fleet.js";
import { check, figure, heading, millis, row, seconds, times } from "./measure.js";
import { timeCommand, timeProcess } from "./process.js";

const METERS = 1000;
const PATIENCE_MS_A_DAY = 2000;
const UNVERIFIED = "SELECT count(*) AS left FROM mappings WHERE NOT verified";

/** A store of format 1, which the benchmark of that release has filled. */
async function releasedStore(released, feed, seed, days) {
  const { Fleet: OldFleet } = await import(join(released, "bench/fleet.ts"));
  onCleanup((await import(join(released, "test/support/cleanup.ts"))).cleanUp);
  return Object.assign(new OldFleet(METERS, seed), { feed: () => feed }).history(days).folder;
}

/** The jobs that go through a whole store, against the full replay of release 0.1.0 on the same one. */
export async function upkeep({ released, seed, days }) {
  if (!released) return console.log("upkeep is left out. Give a built checkout of release 0.1.0: --released FOLDER");
  const feed = new Fleet(METERS, seed).feed();
  const original = await releasedStore(released, feed, seed, days);
  const broker = { url: (await startScriptedBroker()).url };
  const [old, app] = [new App({ broker, feeds: [{ ...feed, factor: 60 }] }), new App({ broker, feeds: [feed] })];
  for (const { store } of [old, app]) cpSync(join(original, "messwerte.db"), store);
  const oldBin = join(released, "bin/messwertd.js");
  const { time: peer } = await timeProcess(old, "output", process.execPath, [oldBin, "replay", "--apply"]);

  heading(`${figure(METERS * days * QUARTERS_A_DAY)} values`, "Takes", "Against the full replay of 0.1.0");
  const show = (name, time) => row(name, millis(time), times(peer, time));
  show("`replay --apply` of 0.1.0, changing every value", peer);
  const daemon = app.launch();
  const converting = await seconds(() =>
    until(() => daemon.entries("ready").length > 0, days * PATIENCE_MS_A_DAY, 100),
  );
  const judging = await seconds(() => until(() => app.sql(UNVERIFIED)[0].left === 0, days * PATIENCE_MS_A_DAY, 100));
  await daemon.stop();
  show("Converting format 1, until intake runs", converting);
  show("Then, beside intake: comparing with the journal", judging);
  const before = (await app.status()).totals.values;
  show("`verify`", await timeCommand(app, "verify"));
  const bytes = statSync(app.store).size;
  show("`rebuild`", await timeCommand(app, "rebuild"));
  check("the values after rebuild", (await app.status()).totals.values, before);
  app.configure({ feeds: [{ ...feed, factor: 60 }] });
  show("`replay --apply`, changing every value", await timeCommand(app, "replay", "--apply"));
  console.log(`\nThe converted file has ${figure(bytes / before)} bytes for each value.`);
}
