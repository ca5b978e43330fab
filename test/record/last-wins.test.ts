import fc from "fast-check";
import { expect, test } from "vitest";
import { parseMesswert, serializeMesswert } from "../../src/canonical/index.js";
import { history } from "../../src/reports/history.js";
import { status } from "../../src/reports/status.js";
import { iso, malo, slot } from "../support/basics.js";
import { cleanUp } from "../support/cleanup.js";
import { enerchartFeed, topicOf, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const reading = fc.record({
  meter: fc.nat(2),
  n: fc.oneof(fc.nat(6), fc.nat(300)),
  wh: fc.oneof(fc.nat(2), fc.integer({ min: -99_999, max: 99_999 })),
});
const garbage = fc.record({
  meter: fc.nat(3),
  garbage: fc.oneof(fc.string(), fc.json(), fc.constant(`{"val":null,"ts":${slot(0)}}`)),
});
const commits = fc.array(
  fc.array(fc.oneof({ arbitrary: reading, weight: 5 }, garbage), { minLength: 1, maxLength: 30, size: "max" }),
  { maxLength: 8 },
);

test("export, views, history and totals equal a last-wins model, however the messages fall into commits", async () => {
  const property = fc.asyncProperty(commits, (batches) =>
    cleanUp(() => {
      const app = new OfflineApp([enerchartFeed(3, { unit: "Wh" })]);
      const model = new Map();
      for (const batch of batches) {
        app.sendAll(
          batch.map(({ meter, n, wh, garbage }) =>
            garbage === undefined ? value(n, wh, meter) : { topic: topicOf(meter), payload: garbage },
          ),
        );
        for (const { meter, n, wh } of batch.filter((message) => message.garbage === undefined)) {
          const key = `${malo(meter)} ${iso(slot(n))}`;
          const versions = model.get(key) ?? [];
          if (versions.at(-1) !== String(wh / 1000)) model.set(key, [...versions, String(wh / 1000)]);
        }
      }
      const keys = [...model.keys()].sort();
      const flat = (rows) => rows.map((row) => `${row.malo} ${row.timestamp} ${row.value}`);
      expect(flat(app.rows())).toEqual(keys.map((key) => `${key} ${model.get(key).at(-1)}`));
      expect(flat(app.report((context) => history(context, {})))).toEqual(
        keys.flatMap((key) => model.get(key).map((version) => `${key} ${version}`)),
      );
      expect(app.sql("SELECT * FROM messwerte ORDER BY malo, timestamp")).toMatchObject(app.rows());
      expect(app.report((context) => status(context, undefined)).totals).toMatchObject({
        values: model.size,
        messages: batches.flat().length,
      });
      for (const line of app.text().split("\n").slice(0, -1)) expect(serializeMesswert(parseMesswert(line))).toBe(line);
    }),
  );
  await fc.assert(property, { seed: 5, numRuns: 60 });
});
