import { readFileSync } from "node:fs";
import { App, launch } from "../test/support/app.js";
import { freePort, malo, range, seeded, T0, until } from "../test/support/basics.js";
import { cleanUp } from "../test/support/cleanup.js";
import { API_KEY, pointOf, startApi } from "../test/support/rest-api.js";
import { drain, messwertd } from "./consumers.js";
import { Fleet, QUARTERS_A_DAY, storeBytes } from "./fleet.js";
import { alternate, check, figure, heading, millis, row, times } from "./measure.js";
import { timeCommand, weighCommand } from "./process.js";
import { timeQueries } from "./queries.js";

const CUT_OFF = 18;

export async function queries({ seed, runs, days }) {
  const sizes = [
    [100, days],
    [1000, days],
    [10_000, Math.ceil(days / 10)],
    [100, days * 10],
  ];
  const columns = [];
  for (const [meters, length] of sizes) {
    const fleet = new Fleet(meters, seed);
    columns.push(await cleanUp(() => timeQueries(fleet, fleet.history(length), runs)));
  }
  heading("Command or route", ...sizes.map(([meters, length]) => `${figure(meters)} meters, ${figure(length)} days`));
  for (const name of Object.keys(columns[0])) row(name, ...columns.map((column) => millis(column[name])));
}

/** Resolves with the running download once its bytes flow. */
async function startDownload(url) {
  await until(() => fetch(new URL("/healthz", url)).catch(() => {}));
  const curl = launch("curl", ["-sf", "--noproxy", "*", "-o", "/dev/null", url]);
  await until(() => Number(/wchar: (\d+)/.exec(readFileSync(`/proc/${curl.pid}/io`, "utf8"))[1]) > 10e6);
  return curl;
}

/** Intake and replay on 1,000 meters with a long history. */
export async function largeStore({ seed, runs, days }) {
  const fleet = new Fleet(1000, seed);
  let daysLeft = 4 * runs;
  const large = fleet.history(days, daysLeft);
  const { values } = (await large.status()).totals;
  const bytes = storeBytes(large) / values;
  const port = await freePort();
  const settings = { listen: undefined, webhook: undefined, http: { address: `127.0.0.1:${port}` } };
  large.configure(settings);
  const backlog = (app, whileExporting = false) =>
    cleanUp(async () => {
      const readings = fleet.byMeter(fleet.size, -daysLeft * QUARTERS_A_DAY, 2 * QUARTERS_A_DAY);
      if (app === large) daysLeft -= 2;
      let download;
      const startExport = async () => {
        download = await startDownload(`http://127.0.0.1:${port}/api/export`);
      };
      const { time } = await drain(messwertd(app, readings), fleet.enerchart(readings), {
        whileHeld: whileExporting ? startExport : undefined,
      });
      if (whileExporting)
        check("the exit code of curl, whose export must last until the daemon stops", await download.exited, CUT_OFF);
      return readings.length / time;
    });
  const rates = await alternate(runs, {
    empty: () => cleanUp(() => backlog(new App({ ...settings, feeds: [fleet.feed()] }))),
    full: () => backlog(large),
    exporting: () => backlog(large, true),
  });

  large.configure({ feeds: [{ ...fleet.feed(), factor: 60 }] });
  const { time, megabytes } = await weighCommand(large, "replay", "--apply");
  check("the MaLos that replay mended", large.read("output").trim().split("\n").length - 1, fleet.size);
  const replayRate = large.journalled() / time;

  heading(`A store of ${figure(values)} values, ${figure(bytes)} bytes each`, "Messages/s", "Against an empty store");
  row("Backlog into an empty store", figure(rates.empty), "");
  row("Backlog into this store", figure(rates.full), times(rates.full, rates.empty));
  row("The same during a full export over HTTP", figure(rates.exporting), times(rates.exporting, rates.empty));
  row(
    `\`replay --apply\` that changes every value, in ${figure(megabytes)} MB`,
    figure(replayRate),
    times(replayRate, rates.empty),
  );
}

export async function config({ seed, runs }) {
  heading("`check`", "From CSV", "From YAML");
  for (const meters of [10_000, 100_000]) {
    const fleet = new Fleet(meters, seed);
    const broker = { url: "mqtt://127.0.0.1" };
    const apps = {
      csv: new App({ broker, feeds: [{ ...fleet.feed(), mappings: undefined, mappings_file: "meters.csv" }] }),
      yaml: new App({ broker, feeds: [fleet.feed()] }),
    };
    apps.csv.write(
      "meters.csv",
      `topic;malo;factor;valid_from\r\n${range(meters)
        .map((meter) => `${fleet.topic(meter)};${malo(meter)};1,5;${1 + (meter % 28)}.03.2025\r\n`)
        .join("")}`,
    );
    const load = (app) => () => timeCommand(app, "check");
    const { csv, yaml } = await alternate(runs, { csv: load(apps.csv), yaml: load(apps.yaml) });
    row(`${figure(meters)} mappings`, millis(csv), millis(yaml));
  }
}

/** The first `pull` of a month, from a mock of the API in this process. */
export async function pull({ seed }) {
  const random = seeded(seed);
  const firstSlot = Math.floor((Date.now() / 1000 - T0) / 900) - 31 * QUARTERS_A_DAY;
  heading("`pull` of 30 days", "Takes", "Values/s");
  for (const meters of [20, 200]) {
    const api = await startApi({ meters });
    for (const meter of range(meters))
      for (const n of range(30 * QUARTERS_A_DAY)) api.put(meter, firstSlot + n, random(2500) / 1000);
    const mappings = range(meters).map((meter) => ({
      device: pointOf(meter),
      key: "1-1:1.9.0 P.01",
      malo: malo(meter),
    }));
    const access = { url: api.url, api_key: API_KEY, requests_per_hour: 10_000 };
    const app = new App({ feeds: [{ name: "api", input: "pull", format: "energiedaten-api", ...access, mappings }] });
    const time = await timeCommand(app, "pull");
    check("the pulled values", (await app.status()).totals.values, api.changes.length);
    row(`${meters} meters`, millis(time), figure(api.changes.length / time));
  }
}
