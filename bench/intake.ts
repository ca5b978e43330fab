import { statSync } from "node:fs";
import { cleanUp } from "../test/support/cleanup.js";
import { Desk } from "../test/support/desk.js";
import { Site } from "../test/support/site.js";
import { commitEach, drain, messwertd, nodeRed } from "./consumers.js";
import { Fleet, QUARTERS_A_DAY } from "./fleet.js";
import { alternate, figure, heading, row, times } from "./measure.js";

const METERS = 10_000;
/** 192,000 values. */
const METERS_IN_BACKLOG = 2000;
const YESTERDAY = -QUARTERS_A_DAY;

export async function intake(options) {
  const fleet = new Fleet(METERS, options.seed);
  const day = (meters = METERS_IN_BACKLOG) => fleet.byMeter(meters, YESTERDAY);
  const ours = ({ readings, format = "enerchart", before = undefined }) =>
    cleanUp(async () => {
      const site = before ? new Desk([fleet.feed()]) : new Site({ feeds: [fleet.feed(format)] });
      if (before) site.sendAll(fleet.enerchart(before));
      const messages = format === "enerchart" ? fleet.enerchart(readings) : fleet.gateway(readings);
      const { time, megabytes } = await drain(messwertd(site, readings), messages);
      return {
        rate: readings.length / time,
        megabytes,
        bytes: before ? 0 : statSync(site.store).size / readings.length,
      };
    });
  const theirs = (make, readings) =>
    cleanUp(async () => readings.length / (await drain(make(readings), fleet.enerchart(readings))).time);
  const results = await alternate(options.runs, {
    byMeter: () => ours({ readings: day() }),
    ...(options.peer && { nodeRed: () => theirs((readings) => nodeRed(options, fleet, readings), day()) }),
    byQuarter: () => ours({ readings: fleet.byQuarter(YESTERDAY, 20) }),
    corrections: () => ours({ before: day(), readings: day() }),
    gateway: () => ours({ readings: day(METERS), format: "thingsboard-gateway" }),
    commitEach: () => theirs((readings) => commitEach(fleet, readings), day(200)),
  });

  const { byMeter } = results;
  heading("Backlog, 10,000 mappings", "Values/s", "Against the first row", "Peak memory", "Disk per value");
  const show = (name, { rate, megabytes, bytes }) =>
    row(
      name,
      figure(rate),
      times(rate, byMeter.rate),
      `${figure(megabytes)} MB`,
      bytes ? `${figure(bytes)} bytes` : "",
    );
  show("EnerChart, a day per meter (192,000)", byMeter);
  show("EnerChart, a quarter hour of all meters at a time (200,000)", results.byQuarter);
  show("EnerChart, all corrections (192,000)", results.corrections);
  show("Gateway batches of 96 (960,000 values)", results.gateway);
  if (results.nodeRed)
    row(
      "Tuned Node-RED (192,000)",
      figure(results.nodeRed),
      `messwertd is ${times(byMeter.rate, results.nodeRed)}`,
      "",
      "",
    );
  row(
    "One synced commit per message (19,200)",
    figure(results.commitEach),
    `messwertd is ${times(byMeter.rate, results.commitEach)}`,
    "",
    "",
  );
}
