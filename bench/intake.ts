import { App } from "../test/support/app.js";
import { cleanUp } from "../test/support/cleanup.js";
import { OfflineApp } from "../test/support/offline-app.js";
import { ackOnly, commitEachRate, drain, messwertd, nodeRed } from "./consumers.js";
import { Fleet, QUARTERS_A_DAY, storeBytes } from "./fleet.js";
import { alternate, figure, heading, row, times } from "./measure.js";

const METERS = 10_000;
const METERS_IN_SMALL_BACKLOG = 2000;
const YESTERDAY = -QUARTERS_A_DAY;
const LIMIT = "A consumer that stores nothing";

/** Mosquitto's default gathers small packets, which nearly doubles what it can deliver. */
const BROKERS = { "Mosquitto as it comes": [], "Mosquitto with `set_tcp_nodelay true`": ["set_tcp_nodelay true"] };

export async function intake(options) {
  const fleet = new Fleet(METERS, options.seed);
  const day = (meters = METERS) => fleet.byMeter(meters, YESTERDAY);
  const ours = ({ readings, settings = [], format = "enerchart", before = undefined }) =>
    cleanUp(async () => {
      const app = before ? new OfflineApp([fleet.feed()]) : new App({ feeds: [fleet.feed(format)] });
      if (before) app.sendAll(fleet.enerchart(before));
      const messages = format === "enerchart" ? fleet.enerchart(readings) : fleet.gateway(readings);
      const { time, megabytes } = await drain(messwertd(app, readings), messages, { settings });
      return { rate: readings.length / time, megabytes, bytes: before ? 0 : storeBytes(app) / readings.length };
    });
  const rateOf = (consumer, readings, settings = []) =>
    cleanUp(async () => ({
      rate: readings.length / (await drain(consumer(readings), fleet.enerchart(readings), { settings })).time,
    }));

  for (const [broker, settings] of Object.entries(BROKERS)) {
    const results = await alternate(options.runs, {
      [LIMIT]: () => rateOf(({ length }) => ackOnly(length), day(), settings),
      "EnerChart, meter by meter": () => ours({ readings: day(), settings }),
      "EnerChart, quarter hour by quarter hour": () =>
        ours({ readings: fleet.byQuarter(YESTERDAY, QUARTERS_A_DAY), settings }),
      ...(settings.length === 0 && {
        "EnerChart, all corrections": () => ours({ before: day(), readings: day() }),
        "Gateway batches of 96": () => ours({ readings: day(), format: "thingsboard-gateway" }),
      }),
    });
    heading(broker, "Values/s", "Against the broker's limit", "Peak memory", "Disk per value");
    for (const [name, { rate, megabytes, bytes }] of Object.entries(results)) {
      const costs = [megabytes ? `${figure(megabytes)} MB` : "", bytes ? `${figure(bytes)} bytes` : ""];
      row(name, figure(rate), times(rate, results[LIMIT].rate), ...costs);
    }
  }

  const { small, ...others } = await alternate(options.runs, {
    small: () => ours({ readings: day(METERS_IN_SMALL_BACKLOG) }),
    ...(options.peer && {
      "Tuned Node-RED (192,000)": () =>
        rateOf((readings) => nodeRed(options, fleet, readings), day(METERS_IN_SMALL_BACKLOG)),
    }),
    "One synced commit per message (19,200)": () => cleanUp(async () => ({ rate: await commitEachRate(fleet) })),
  });
  heading("A backlog of EnerChart messages", "Messages/s", "messwertd is");
  row(`messwertd (192,000, in ${figure(small.megabytes)} MB)`, figure(small.rate), "");
  for (const [name, { rate }] of Object.entries(others)) row(name, figure(rate), times(small.rate, rate));
}
