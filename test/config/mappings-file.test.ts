import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.js";
import { App } from "../support/app.js";
import { malo } from "../support/basics.js";
import { enerchartFeed, telemetry, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

function load(content) {
  const app = new App({
    broker: { url: "mqtt://h" },
    feeds: [enerchartFeed(0, { topic: "e/#", mappings_file: "meters.csv" })],
  });
  app.write("meters.csv", content);
  return loadConfig(app.path("config.yaml")).feeds[0].mappings;
}

const CLEAN =
  "topic,malo,factor,valid_to,export\ne/1/consumption,68283561554,1.5,2026-12-31,true\ne/2/feed_in,52291008369,,,false\n";

test("a clean file gives its mappings", () => {
  expect(load(CLEAN)).toMatchObject([
    {
      device: "e/1/consumption",
      malo: "68283561554",
      factor: "1.5",
      valid: { to: Date.parse("2026-12-30T23:00:00Z") / 1000 },
      exported: true,
    },
    { malo: "52291008369", factor: "1", richtung: "einspeisung", exported: false },
  ]);
});

test.each([
  [
    "German Excel",
    "\ufeffZähler 2026;;;;\r\n;;;;\r\nMaLo;Topic;Valid To;Factor;EXPORT\r\n68283561554;e/1/consumption;31.12.2026;1,500;WAHR\r\n;;;;\r\n52291008369;e/2/feed_in;;;FALSCH\r\n",
  ],
  [
    "LibreOffice",
    '"topic","malo","factor","valid_to","export"\n"e/1/consumption",68283561554,"1,5",31.12.26,ja\n"e/2/feed_in",52291008369,,,nein',
  ],
  [
    "Windows-1252 outside the mapped cells",
    Buffer.from(
      "Z\xe4hler\nsep=;\ntopic;malo;factor;valid_to;export;Bemerkung\ne/1/consumption;68283561554;1,5;31.12.2026 00:00;1;K\xfcche\ne/2/feed_in;52291008369;;;0;\n",
      "latin1",
    ),
  ],
  [
    "tabs, and numbers as a spreadsheet formats them",
    "topic\tmalo\tfactor\tvalid_to\texport\t\ne/1/consumption\t68.283.561.554\t1.50\t12/31/2026\t\t\ne/2/feed_in\t52291008369,00\t\t\tno\t\n",
  ],
  [
    "an exponent, a month's name and a column of names",
    "topic;malo;factor;valid_to;export;Kunde\ne/1/consumption;68283561554;1,500E+00;31. Dez 26;;A\ne/2/feed_in;52291008369;10e-1;;0;B",
  ],
  ["spaces and old Mac line ends", CLEAN.replaceAll(",", " , ").replaceAll("\n", "\r")],
])("%s gives the same", (_, content) => {
  expect(load(content)).toEqual(load(CLEAN));
});

test.each([
  ["topic;malo\n\ne/1/consumption;6,82836E+10", /meters.csv:3: malo: .*scientific notation/],
  ["topic;malo;factor\ne/1/consumption;68283561554;1.000", /meters.csv:2: factor: "1.000" is ambiguous/],
  ['topic,malo,factor\ne/1/consumption,68283561554,"1,000"', /is ambiguous/],
  ["topic,malo,factor\ne/1/consumption,68283561554,1,5", /column 4, which has no heading/],
  ["topic;malo;faktor\ne/1/consumption;68283561554;60", /meters.csv:1: unknown column "faktor".*did you mean factor/],
  ["topic;malo;valid_to\ne/1/consumption;68283561554;01/02/2026", /day or the month first/],
  ["topic;malo;valid_to\ne/1/consumption;68283561554;46387", /format the column as a date/],
  [
    'topic;malo;note\ne/1/consumption;68283561554;"two\nlines"\ne/1/consumption;68283561554',
    /meters.csv:4: .*also mapped at .*meters.csv:2/,
  ],
  ['topic;malo\n"e/1/consumption;68283561554', /never closed/],
  [Buffer.from("topic;malo\ne/K\xfcche/consumption;68283561554", "latin1"), /meters.csv:2: topic: .*CSV UTF-8/],
  [Buffer.from(CLEAN, "utf16le"), /CSV UTF-8/],
  ["e/1/consumption;68283561554", /no header row/],
])("names the cause in %s", (content, cause) => {
  expect(() => load(content)).toThrow(cause);
});

test.each([
  ["2.5E-03", "0.0025"],
  ["1,2e3", "1200"],
  ["1.000,5", "1000.5"],
  ["1 200", "1200"],
  ["0,001", "0.001"],
  ["-060,0", "-60"],
])("the factor %s is %s", (written, factor) => {
  expect(load(`topic;malo;factor\ne/1/consumption;68283561554;${written}`)).toMatchObject([{ factor }]);
});

test("unmapped --csv with the MaLos filled in is a mappings_file, for several feeds and hostile names", async () => {
  const gateway = { name: "gw", format: "thingsboard-gateway", topic: "v1/gateway/telemetry", unit: "kWh" };
  const app = new OfflineApp([enerchartFeed(0), gateway]);
  const devices = ["=1+1", "__proto__", 'Küche; "links"', "\u001b[31m "];
  const payload = `{${devices.map((device) => `${JSON.stringify(device)}:${JSON.stringify([telemetry(0, { consumption: 2 })])}`)}}`;
  app.send(value(0, 1), { topic: gateway.topic, payload });
  const { stdout } = await app.run("unmapped", "--csv");
  expect(stdout).toContain(";'=1+1;");
  expect(stdout).not.toContain("\u001b");
  let next = 0;
  app.write(
    "meters.csv",
    stdout.replace(/;;1-1:/g, () => `;${malo(next++)};1-1:`),
  );
  app.remap(enerchartFeed(0, { mappings_file: "meters.csv" }), {
    ...gateway,
    interval: "15m",
    mappings_file: "meters.csv",
  });
  await app.replay();
  expect(app.rows().map((row) => row.value)).toEqual(["1", "2", "2", "2", "2"]);
});
