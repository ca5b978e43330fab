import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { malo } from "../support/basics.js";
import { enerchartFeed } from "../support/feeds.js";
import { externalFixtures } from "../support/fixtures.js";

const { present, read, folder } = externalFixtures("layouts");

/** For a file that names its metering point, the three digits after AT; and the flags that it needs. */
const LAYOUTS = {
  "wiener-netze": ["001"],
  "energienetze-steiermark": ["008"],
  "netz-burgenland": ["009"],
  "netz-noe": ["", "--column", "Verbrauch (kWh)", "--stamped", "end"],
  "stromnetz-graz": ["", "--column", "Verbrauch Gesamt - 1.8.0", "--stamped", "end", "--unit", "kWh"],
  tinetz: ["005", "--column", "6"],
  "vorarlberg-netz": ["006", "--encoding", "utf-16le"],
  "de-lastgang-no-header": ["", "--stamped", "end", "--unit", "kW"],
  "thingsboard-widget": ["", "--column", "consumption", "--stamped", "start", "--unit", "kWh"],
};

test.skipIf(!present).each(Object.keys(LAYOUTS))("%s gives its rows, and needs each of its flags", async (name) => {
  const [operator, ...flags] = LAYOUTS[name];
  const topic = `energiedaten/AT${operator || "777"}${"7".padStart(28, "0")}/consumption`;
  const app = new App({
    broker: { url: "mqtt://127.0.0.1:1" },
    feeds: [enerchartFeed(0, { mappings: [{ topic, malo: malo(0) }] })],
  });
  const command = ["import", `${folder}/${name}.csv`, ...(operator ? [] : ["--malo", malo(0)])];
  for (let at = 0; at < flags.length; at += 2)
    expect(await app.run(...command, ...flags.toSpliced(at, 2))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(flags[at]),
    });
  expect(await app.run(...command, ...flags)).toMatchObject({ code: 0, stderr: "" });
  const rows = (await app.lines("export")).map(({ timestamp, value }) => [timestamp, value]);
  expect(Object.fromEntries(rows)).toEqual(JSON.parse(String(read(`${name}.expected.json`))).rows);
});
