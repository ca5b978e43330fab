import { expect, test } from "vitest";
import { completeness } from "../../src/reports/completeness.js";
import { curve } from "../../src/reports/curve.js";
import { rejectsPage } from "../../src/reports/rejects.js";
import { unmappedPage } from "../../src/reports/unmapped.js";
import { malo, range, slot } from "../support/basics.js";
import { enerchartFeed, gatewayFeed, gatewayMessage, telemetry, topicOf, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const hall = (n, obis = "1-1:1.9.0 P.01") => ({ device: `hall-${n}`, key: "energy", obis, malo: malo(100 + n) });

test.each([
  ["hall-12", [112, ...range(10).map((n) => 220 + n)]],
  ["HALL 7", []],
  ["hall-7 energy", [107]],
  ["at 000000 00000 00000000000000000001", [1]],
  ["1.8.0", [600]],
  ["01-01:01.08.00*255", [600]],
  ["1-1:2.9.0_p.01", [601]],
  ["consumption", [0, 1, ...range(48).map((n) => 100 + n)]],
])("the search %j finds the exact match first", (search, meters) => {
  const mappings = [...range(130).map((n) => hall(n)), hall(500, "1-1:1.8.0"), hall(501, "1-1:2.9.0 P.01")];
  const app = new OfflineApp([enerchartFeed(2), gatewayFeed(mappings)]);
  app.send(gatewayMessage({ "hall-12": [telemetry(0, { energy: 1 })] }));
  const { rows } = app.report((context) => completeness(context, { search, to: "2025-03-17", days: "1" }));
  const [first, ...rest] = rows.map((row) => row.malo);
  expect([first, rest.length]).toEqual([meters.map(malo)[0], Math.max(0, meters.length - 1)]);
});

test("unmapped puts a likely meter before 2,000 other keys, and can be searched", async () => {
  const app = new OfflineApp([gatewayFeed([hall(0)])]);
  const noise = range(2000).map((n) => gatewayMessage({ [`hall-${n}`]: [telemetry(0, { rssi: -70 })] }));
  app.send(...noise, gatewayMessage({ "new-meter": [telemetry(0, { energy: 1 })] }));
  const page = (filters) => app.report((context) => unmappedPage(context, filters));
  expect(page({})).toMatchObject({ total: 2001, pages: 41, likely_meters: 1 });
  expect(page({}).rows[0]).toMatchObject({ device: "new-meter", likely_meter: true });
  expect(page({ search: "hall-199" }).total).toBe(11);
  expect((await app.run("unmapped")).stdout.split("\n")[1]).toContain("new-meter");
  expect(await app.lines("unmapped", "--json", "--search", "New-")).toMatchObject([{ device: "new-meter" }]);
});

test("rejects can be paged, and found by feed and by MaLo, even if the message is unreadable", async () => {
  const app = new OfflineApp([enerchartFeed(2), gatewayFeed([hall(0)])]);
  app.send(
    gatewayMessage({ "hall-0": [telemetry(0, { energy: "x" })] }),
    { topic: topicOf(1), payload: "{" },
    value(0, '"x"', 1),
  );
  app.sendAll(range(60).map((n) => value(n, '"x"')));
  const page = (filters) => app.report((context) => rejectsPage(context, filters));
  expect(page({ code: "bad_value", feed: "gateway" })).toMatchObject({ total: 1, rows: [{ malo: malo(100) }] });
  expect(page({ malo: [malo(0)], page: "2" }).rows.map((row) => row.payload)).toEqual(
    range(10).map((n) => value(9 - n, '"x"').payload),
  );
  expect(await app.lines("rejects", "--json", "--malo", malo(1))).toMatchObject([
    { code: "not_json" },
    { code: "bad_value" },
  ]);
});

test("a reject shows what was refused, however far into its message that lies", () => {
  const app = new OfflineApp([gatewayFeed([hall(0), hall(1)])]);
  const good = range(300).map((n) => telemetry(n, { energy: 1 }));
  const bad = [
    { ts: slot(300) * 1000 + 60_000, values: { energy: 7.25 } },
    { ts: 5, values: { energy: 8 } },
  ];
  const message = gatewayMessage({ "hall-0": [...good, telemetry(300, { energy: 2 })], "hall-1": [...good, ...bad] });
  app.send(message, { ...message, payload: message.payload.replace("7.25", "7;25") });
  expect(app.rejects().map(({ code, excerpt }) => [code, excerpt])).toEqual([
    ["off_raster", `ts ${bad[0].ts}: 7.25`],
    ["bad_timestamp", "ts 5: 8"],
    ["not_json", expect.stringContaining('"energy":7;25')],
  ]);
});

test("a register's corrected reading stays in a curve that is thinned, so that its mark lies on the line", () => {
  const app = new OfflineApp([gatewayFeed([hall(0, "1-1:1.8.0")])]);
  const reading = (minute, energy) =>
    gatewayMessage({ "hall-0": [{ ts: (slot(0) + 60 * minute) * 1000, values: { energy } }] });
  app.send(...range(10).map((minute) => reading(minute, minute)));
  app.send(reading(3, 3.5));
  const year = app.report((context) => curve(context, { malo: [malo(100)], from: "2025-01-01", to: "2026-01-01" }));
  expect(year).toMatchObject({ thinned: true, corrected: [slot(0) + 180], values: ["0", "3.5"] });
});
