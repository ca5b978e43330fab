import fc from "fast-check";
import { expect, test } from "vitest";
import { Json, ROOT } from "../../src/common/json.js";
import { sentNumber } from "../../src/formats/reading.js";
import { parseObis } from "../../src/mapping/obis.js";
import { Converters } from "../../src/mapping/values.js";
import { unmapped } from "../../src/reports/unmapped.js";
import { iso, malo, slot } from "../support/basics.js";
import { enerchartFeed, topicOf, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const mapped = (...mappings) =>
  enerchartFeed(0, { mappings: mappings.map((mapping) => ({ topic: topicOf(0), malo: malo(0), ...mapping })) });

test("unit and factor are applied exactly, and rounded once, half to even", () => {
  const [converters, json] = [new Converters(), new Json()];
  const FRACTIONS = { Wh: [1n, 1000n], kWh: [1n, 1n], MWh: [1000n, 1n], W: [1n, 4000n], kW: [1n, 4n], MW: [250n, 1n] };
  const digits = fc.oneof(
    fc.bigInt(-(10n ** 9n), 10n ** 9n),
    fc.tuple(fc.bigInt(0n, 10n ** 17n), fc.nat(8)).map(([n, shorter]) => n / 10n ** BigInt(shorter)),
    fc.bigInt(-20n, 20n).map((n) => n * 5n),
  );
  const property = fc.property(
    digits,
    fc.nat(12),
    fc.constantFrom(...Object.keys(FRACTIONS)),
    fc.oneof(fc.integer({ min: 1, max: 30 }), fc.constantFrom(10, 4000, 123_457)),
    (n, places, unit, tenths) => {
      const numerator = (n < 0n ? -n : n) * FRACTIONS[unit][0] * BigInt(tenths) * 10n ** 6n;
      const denominator = 10n ** BigInt(places) * FRACTIONS[unit][1] * 10n;
      const [whole, twiceRest] = [numerator / denominator, 2n * (numerator % denominator)];
      const micro = whole + (twiceRest > denominator || (twiceRest === denominator && whole % 2n === 1n) ? 1n : 0n);
      const text = String(micro)
        .padStart(7, "0")
        .replace(/(\d{6})$/, ".$1")
        .replace(/\.?0*$/, "");
      const expected =
        micro >= 10n ** 18n
          ? expect.objectContaining({ code: "out_of_range" })
          : n < 0n && micro > 0n
            ? `-${text}`
            : text;
      const plain = String(n < 0n ? -n : n)
        .padStart(places + 1, "0")
        .replace(new RegExp(`(?=\\d{${places || 99}}$)`), ".");
      const written = n < 0n ? `-${plain}` : plain;
      json.parse(written);
      for (const sent of [`${n}e-${places}`, written, sentNumber(json, ROOT)])
        expect(converters.for(unit, String(tenths / 10))(sent)).toEqual(expected);
    },
  );
  fc.assert(property, { seed: 4, numRuns: 10_000 });
});

test.each([
  ["001-001:001.029.000*255", "1-1:1.29.0", "messwert", "bezug"],
  ["1.8.0", "1-0:1.8.0", "zaehlerstand", "bezug"],
  ["1-1:2.9.0 p.01", "1-1:2.9.0 P.01", "messwert", "einspeisung"],
  ["1-1:2.9.0 G.03R", "1-1:2.9.0 G.03R", "messwert", undefined],
  ["7-0:1.9.0*1", "7-0:1.9.0*1", "messwert", undefined],
  ["1-0:1.7.0", "1-0:1.7.0", undefined, "bezug"],
])("the OBIS code %s is %s", (written, code, kind, richtung) => {
  expect(parseObis(written)).toEqual({ code, kind, richtung });
});

test("a meter that changes hands splits at local midnight, also for end-stamped values", () => {
  const app = new OfflineApp([
    mapped(
      { stamped: "end", valid_from: iso(slot(-2)), valid_to: "2025-03-16" },
      { stamped: "end", malo: malo(1), valid_from: "16.03.2025" },
    ),
  ]);
  app.send(value(-2, 9), value(0, 1), value(1, 2));
  expect(app.rows()).toMatchObject([
    { malo: malo(0), timestamp: iso(slot(-1)), value: "1" },
    { malo: malo(1), timestamp: iso(slot(0)), value: "2" },
  ]);
  expect(app.report((context) => unmapped(context, {}))).toMatchObject([{ count: 1, reason: "outside_validity" }]);
});

test("after a sender changes its unit, even corrections of old values are read in the new one", () => {
  const app = new OfflineApp([
    mapped({ unit: "Wh", received_to: iso(slot(100)) }, { unit: "kWh", received_from: iso(slot(100)) }),
  ]);
  app.now = slot(99) * 1000;
  app.send(value(0, 310), value(1, 320));
  app.now = slot(100) * 1000;
  app.send(value(1, 0.33));
  expect(Object.values(app.table())).toEqual(["0.31", "0.33"]);
});

test("a timestamp may lie 48 hours ahead, and no more", () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.now = slot(0) * 1000;
  app.send(value(192, 1), value(193, 2));
  expect([Object.values(app.table()), app.rejects()[0].code]).toEqual([["1"], "bad_timestamp"]);
});

test("a retained message only fills an empty place", () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.send(
    value(0, 2),
    value(0, 1, 0, { retain: "replayed" }),
    value(0, 2, 0, { retain: "replayed" }),
    value(1, 5, 0, { retain: "replayed" }),
  );
  expect(Object.values(app.table())).toEqual(["2", "5"]);
  expect(app.rejects()).toMatchObject([{ code: "retained_conflict", payload: value(0, 1).payload }]);
});
