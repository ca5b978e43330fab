import { App } from "../test/support/app.js";
import { cleanUp } from "../test/support/cleanup.js";
import { OfflineApp } from "../test/support/offline-app.js";
import { ackOnly, commitEachRate, drain, messwertd, nodeRed } from "./consumers.js";
import { Fleet, QUARTERS_A_DAY, storeBytes } from "./fleet.js";
import { alternate, figure, heading, row, times } from "./measure.js";

const METERS = 10_000;
const METERS_IN_SMALL_BACKLOG = 2000;
const YESTERDAY = -QUARTERS_A_DAY;

export async function intake(options) {
  const fleet = new Fleet(METERS, options.seed);
  const day = (meters = METERS) => fleet.byMeter(meters, YESTERDAY);
  const ours = ({ readings, format = "enerchart", before = undefined }) =>
    cleanUp(async () => {
      const app = before ? new OfflineApp([fleet.feed()]) : new App({ feeds: [fleet.feed(format)] });
      if (before) app.sendAll(fleet.enerchart(before));
      const messages = format === "enerchart" ? fleet.enerchart(readings) : fleet.gateway(readings);
      const { time, megabytes } = await drain(messwertd(app, readings), messages);
      return {
        rate: readings.length / time,
        megabytes,
        bytes: before ? 0 : storeBytes(app) / readings.length,
      };
    });
  const peer = (readings) =>
    cleanUp(
      async () => readings.length / (await drain(nodeRed(options, fleet, readings), fleet.enerchart(readings))).time,
    );
  const results = await alternate(options.runs, {
    small: () => ours({ readings: day(METERS_IN_SMALL_BACKLOG) }),
    ...(options.peer && { nodeRed: () => peer(day(METERS_IN_SMALL_BACKLOG)) }),
    commitEach: () => cleanUp(() => commitEachRate(fleet)),
    limit: () =>
      cleanUp(
        async () =>
          (METERS * QUARTERS_A_DAY) / (await drain(ackOnly(METERS * QUARTERS_A_DAY), fleet.enerchart(day()))).time,
      ),
    byMeter: () => ours({ readings: day() }),
    byQuarter: () => ours({ readings: fleet.byQuarter(YESTERDAY, QUARTERS_A_DAY) }),
    corrections: () => ours({ before: day(), readings: day() }),
    gateway: () => ours({ readings: day(), format: "thingsboard-gateway" }),
  });

  const { small, limit, byMeter } = results;
  heading("A backlog of EnerChart messages", "Messages/s", "messwertd is");
  row(`messwertd (192,000, in ${figure(small.megabytes)} MB)`, figure(small.rate), "");
  if (results.nodeRed) row("Tuned Node-RED (192,000)", figure(results.nodeRed), times(small.rate, results.nodeRed));
  row("One synced commit per message (19,200)", figure(results.commitEach), times(small.rate, results.commitEach));

  heading(
    "A day of 10,000 meters (960,000 values)",
    "Values/s",
    "Against the broker's limit",
    "Peak memory",
    "Disk per value",
  );
  const show = (name, { rate, megabytes, bytes }) =>
    row(name, figure(rate), times(rate, limit), `${figure(megabytes)} MB`, bytes ? `${figure(bytes)} bytes` : "");
  row("A consumer that stores nothing", figure(limit), "1x", "", "");
  show("EnerChart, meter by meter", byMeter);
  show("EnerChart, quarter hour by quarter hour", results.byQuarter);
  show("EnerChart, all corrections", results.corrections);
  show("Gateway batches of 96", results.gateway);
}
