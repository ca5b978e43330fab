import { createInterface } from "node:readline";
import { BATCH_MESSAGES } from "../src/intake/intake.js";
import { malo, range, seeded } from "../test/support/basics.js";
import { OfflineApp } from "../test/support/offline-app.js";
import { check } from "./measure.js";

export const QUARTERS_A_DAY = 96;

/** Meters with random numbers and values: nine in ten draw up to 2.5 kWh a quarter hour, the rest up to 250. */
export class Fleet {
  constructor(size, seed) {
    this.size = size;
    this.random = seeded(seed);
    const digits = () => String(this.random(1e6)).padStart(6, "0");
    this.points = range(size).map(() => `AT0010000000000000001${digits()}${digits()}`);
    /** The last UTC midnight. */
    this.today = Math.floor(Date.now() / 86_400_000) * 86_400;
  }

  topic(meter) {
    return `energiedaten/${this.points[meter]}/consumption`;
  }

  /** In Wh. Quarter hours count from `today`, so that the past is negative. */
  reading(meter, quarter) {
    return { meter, ts: this.today + quarter * 900, wh: this.random(meter % 10 === 9 ? 250_000 : 2500) };
  }

  /** A day of one meter, then of the next. */
  byMeter(meters, firstQuarter, quarters = QUARTERS_A_DAY) {
    return range(meters * quarters).map((i) => this.reading(Math.floor(i / quarters), firstQuarter + (i % quarters)));
  }

  /** One quarter hour of all meters, then the next. */
  byQuarter(firstQuarter, quarters) {
    return range(this.size * quarters).map((i) =>
      this.reading(i % this.size, firstQuarter + Math.floor(i / this.size)),
    );
  }

  enerchart(readings) {
    return readings.map(({ meter, ts, wh }) => ({
      topic: this.topic(meter),
      payload: `{"val": ${wh}.0, "ts": ${ts}}`,
    }));
  }

  gateway(readings) {
    return range(readings.length / QUARTERS_A_DAY).map((batch) => {
      const day = readings.slice(batch * QUARTERS_A_DAY, (batch + 1) * QUARTERS_A_DAY);
      const telemetry = day.map(({ ts, wh }) => ({ ts: ts * 1000, values: { consumption: wh / 1000 } }));
      return { topic: "v1/gateway/telemetry", payload: JSON.stringify({ [this.points[day[0].meter]]: telemetry }) };
    });
  }

  feed(format = "enerchart") {
    const source = (meter) =>
      format === "enerchart" ? { topic: this.topic(meter) } : { device: this.points[meter], key: "consumption" };
    const mappings = range(this.size).map((meter) => ({ ...source(meter), malo: malo(meter) }));
    return {
      name: "fleet",
      format,
      topic: format === "enerchart" ? "energiedaten/#" : "v1/gateway/telemetry",
      unit: format === "enerchart" ? "Wh" : "kWh",
      profiltyp: "gewerbe",
      mappings,
    };
  }

  /** A store of the days before `-untilDaysAgo`, filled a day at a time. One value in 1,000 is missing, and one is corrected. */
  history(days, untilDaysAgo = 0) {
    const app = new OfflineApp([this.feed()]);
    for (const day of range(days)) {
      const readings = this.byMeter(this.size, (day - days - untilDaysAgo) * QUARTERS_A_DAY).filter(
        () => this.random(1000) > 0,
      );
      const corrections = readings
        .filter(() => this.random(1000) === 0)
        .map((reading) => ({ ...reading, wh: reading.wh + 1 }));
      const oddities = [
        { topic: this.topic(day % this.size), payload: "{" },
        { topic: `energiedaten/unknown/${day}`, payload: "1" },
      ];
      const messages = [...this.enerchart([...readings, ...corrections]), ...oddities];
      for (let at = 0; at < messages.length; at += BATCH_MESSAGES) app.sendAll(messages.slice(at, at + BATCH_MESSAGES));
    }
    app.opened.db.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    return app;
  }
}

/** Counts rows and sums them with a weight for their time, so that a value in the wrong place shows too. */
export function checksum(readings) {
  return `${readings.length} rows, ${readings.reduce((sum, { ts, wh }) => sum + wh * (1 + ((ts / 900) % 97)), 0)}`;
}

export async function checkExport(app, readings) {
  const [from, to] = readings.reduce(
    ([low, high], { ts }) => [Math.min(low, ts), Math.max(high, ts + 900)],
    [Infinity, 0],
  );
  const found = [];
  const flags = ["--from", new Date(from * 1000).toISOString(), "--to", new Date(to * 1000).toISOString()];
  for await (const line of createInterface(app.spawn(["export", ...flags]).stdout)) {
    const { timestamp, value } = JSON.parse(line);
    found.push({ ts: Date.parse(timestamp) / 1000, wh: Math.round(value * 1000) });
  }
  // Now and then, a random value at midnight stands out enough to be held until more of its day has come.
  const held = new Set((await app.lines("held", "--json")).map((one) => `${one.malo} ${Date.parse(one.from) / 1000}`));
  const rows = held.size === 0 ? readings : readings.filter(({ meter, ts }) => !held.has(`${malo(meter)} ${ts}`));
  check("the export", checksum(found), checksum(rows));
}

/** The size of the file once all of the WAL is in it. */
export function storeBytes(app) {
  return app.sql("SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size")[0].bytes;
}
