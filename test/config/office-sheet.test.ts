import { expect, test } from "vitest";
import { isMalo } from "../../src/canonical/malo.js";
import { malo, parseLines } from "../support/basics.js";
import { enerchartFeed, topicOf, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const point = (meter) => topicOf(meter).split("/")[1];
const SHEET = `Name;Straße;PLZ;Ort;Zählpunkt;MaLo-ID;Wandlerfaktor;Lieferbeginn;Lieferende;Richtung
Bäckerei;Gasse 1;1010;Wien;${point(0).replace(/(.{8})/g, "$1 ")};${malo(0)};60;01.01.2025;31.12.2026;
Dach;Gasse 2;1010;Wien;${point(1)};${malo(1)};;;31.12.9999;Einspeisung
`;

test.each(["utf8", "latin1"])("an office's sheet in %s gives topics, factors and whole last days", (encoding) => {
  const app = new OfflineApp([enerchartFeed(0)]);
  app.write("sheet.csv", Buffer.from(SHEET, encoding));
  app.edit(enerchartFeed(0, { mappings_file: "sheet.csv" }));
  expect(app.loaded.feeds[0].mappings).toMatchObject([
    {
      device: topicOf(0),
      meter: point(0),
      factor: "60",
      valid: { from: Date.parse("2024-12-31T23:00Z") / 1000, to: Date.parse("2026-12-31T23:00Z") / 1000 },
    },
    { device: `energiedaten/${point(1)}/feed_in`, obis: "1-1:2.9.0" },
  ]);
  expect(() => app.edit(enerchartFeed(0, { topic: "+/+/+", mappings_file: "sheet.csv" }))).toThrow(
    "name the whole topic",
  );
});

test("check warns of a hole between two spans, which last_day closes", async () => {
  const feed = (end) =>
    enerchartFeed(0, {
      mappings: [
        { topic: topicOf(0), malo: malo(0), ...end },
        { topic: topicOf(0), malo: malo(1), valid_from: "1.1.2027" },
      ],
    });
  const app = new OfflineApp([feed({ valid_to: "31.12.2026" })]);
  expect((await app.run("check")).stdout).toMatch(
    /warning: .* no mapping from 2026-12-31T00:00:00\+01:00 to 2027-01-01.*last_day/,
  );
  app.edit(feed({ last_day: "31.12.2026" }));
  expect((await app.run("check")).stdout).not.toContain("warning");
  expect(() => app.edit(feed({ last_day: "31.12.2026", valid_to: "1.1.2027" }))).toThrow("last_day is set as well");
});

test("made-up MaLos are valid and unused, and their file goes beside the sheet", async () => {
  const app = new OfflineApp([enerchartFeed(0)]);
  app.write("sheet.csv", SHEET);
  app.remap(enerchartFeed(0, { mappings_file: "sheet.csv" }));
  app.send(value(0, 1, 0), value(0, 2, 5), value(0, 3, 6));
  app.write("new.csv", (await app.run("unmapped", "--csv", "--make-malos")).stdout);
  await app.reload(enerchartFeed(0, { mappings_file: ["sheet.csv", "new.csv"] }));
  const rows = parseLines(app.text());
  expect(rows.map((row) => row.value).sort()).toEqual(["2", "3", "60"]);
  expect(new Set(rows.map((row) => row.malo).filter(isMalo)).size).toBe(3);
});
