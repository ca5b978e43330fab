import { expect, test } from "vitest";
import { history } from "../../src/reports/history.js";
import { iso, malo, range } from "../support/basics.js";
import { importText } from "../support/entering.js";
import { enerchartFeed, topicOf } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const point = (meter) => topicOf(meter).split("/")[1];
const MINE = { malos: [malo(0)] };
const KWH = { ...MINE, unit: "kWh" };
const [STARTS, ENDS] = [
  { ...KWH, stamped: "start" },
  { ...KWH, stamped: "end" },
];

async function read(content, options = MINE, feed = enerchartFeed(2)) {
  const app = new OfflineApp([feed]);
  const { skipped } = await importText(app, content, options);
  return { app, skipped, table: app.table(), rows: app.rows() };
}

const AROUND_MIDNIGHT = { "2025-06-10T21:30:00Z": "0.25", "2025-06-10T21:45:00Z": "1.5", "2025-06-10T22:00:00Z": "2" };

test.each([
  [
    "a date and a range",
    "Tag;Zeitraum;Bezug kWh\n10.06.2025;23:30 - 23:45;0,25\n10.06.2025;23:45 - 00:00;1,5\n11.06.2025;00:00 - 00:15;2",
  ],
  [
    "a range in one cell",
    "Zeitraum,Wh\n10.06.25 23:30 - 10.06.25 23:45,250\n10.06.25 23:45 - 11.06.25 00:00,1500\n11.06.25 00:00 - 11.06.25 00:15,2000",
  ],
  ["24:00", "Datum\tUhrzeit bis\tWert (kW)\n10.06.2025\t23:45\t1\n10.06.2025\t24:00\t6\n11.06.2025\t00:15\t8"],
  [
    "00:00 as the end of its own date",
    "Datum;Ende;kWh\n10.06.2025;23:45;0,25\n10.06.2025;00:00;1,5\n11.06.2025;00:15;2",
  ],
  [
    "the newest first, and the value on the left",
    "kWh|Beginn\n2|2025-06-11 00:00\n1.5|2025-06-10 23:45\n0.25|2025-06-10 23:30",
  ],
  ["UTC in the heading", "Start (UTC);kWh\n2025-06-10T21:30;0,25\n2025-06-10T21:45;1,5\n2025-06-10T22:00;2"],
  [
    "local time beside UTC",
    "Start lokal;Start UTC;kWh\n10.06.2025 23:30;10.06.2025 21:30;0,25\n10.06.2025 23:45;10.06.2025 21:45;1,5\n11.06.2025 00:00;10.06.2025 22:00;2",
  ],
  [
    "the end before the start",
    "Bis;Von;kWh\n10.06.2025 23:45;10.06.2025 23:30;0,25\n11.06.2025 00:00;10.06.2025 23:45;1,5\n11.06.2025 00:15;11.06.2025 00:00;2",
  ],
  ["a midnight that lost its 00:00", "Von;kWh\n10.06.2025 23:30;0,25\n10.06.2025 23:45;1,5\n11.06.2025;2"],
  ["UTC in a column", "Von;Zeitzone;kWh\n10.06.2025 21:30;UTC;0,25\n10.06.2025 21:45;UTC;1,5\n10.06.2025 22:00;UTC;2"],
  ["UTC+0", "Von (UTC+00:00);kWh\n10.06.2025 21:30;0,25\n10.06.2025 21:45;1,5\n10.06.2025 22:00;2"],
  [
    "a zone as Windows names it",
    "Zone;(UTC+01:00) Amsterdam, Berlin\nVon;kWh\n10.06.2025 23:30;0,25\n10.06.2025 23:45;1,5\n11.06.2025 00:00;2",
  ],
  ["kWh/h as a power", "Von;kWh/h\n10.06.2025 23:30;1\n10.06.2025 23:45;6\n11.06.2025 00:00;8"],
  [
    "each unit before its value",
    "Von;Einheit;Arbeit;Einheit;Blindarbeit\n10.06.2025 23:30;kWh;0,25;kW;1\n10.06.2025 23:45;kWh;1,5;kW;1\n11.06.2025 00:00;kWh;2;kW;1",
  ],
  ["Unix time", "start time,Wh\n1749591000000,250\n1749591900000,1500\n1749592800000,2000"],
  ["twelve hours", "From,kWh\n2025-06-10 11:30 PM,0.25\n2025-06-10 11:45 PM,1.5\n2025-06-11 12:00 AM,2"],
  [
    "quoted decimal commas, a row number and costs",
    'Nr,Von,Verbrauch kWh,Kosten EUR\n1,10.06.2025 23:30,"0,25",1\n2,10.06.2025 23:45,"1,5",2\n3,11.06.2025 00:00,2,3',
  ],
  ["thousands", "Von;Wh\n10.06.2025 23:30;250,0\n10.06.2025 23:45;1.500\n11.06.2025 00:00;2.000,0"],
  [
    "titles with dates, a power and totals",
    "Zeitraum;10.06.2025;11.06.2025\nErstellt;12.06.2025 08:15;3\nAnschlussleistung;30 kW\nEinheit;kWh\n\nVon;Wert\nSumme;3,75\n10.06.2025 23:30;0,25\n10.06.2025 23:45;1,5\n11.06.2025 00:00;2\nGesamt;3,75\nAlle Angaben ohne Gewähr",
  ],
  [
    "a second block",
    "Von;kWh\n10.06.2025 23:30;0,25\n10.06.2025 23:45;1,5\n\nVon;kWh\n10.06.2025 23:45;1,5\n11.06.2025 00:00;2",
  ],
  [
    "a second block after a short first",
    "Von;kWh\n10.06.2025 23:30;0,25\n\nVon;kWh\n10.06.2025 23:45;1,5\n11.06.2025 00:00;2",
  ],
  [
    "Windows-1252",
    Buffer.from(
      "Beginn;Z\xe4hlerstand kWh;Menge kWh;Qualit\xe4t\n10.06.2025 23:30;7;0,25;gesch\xe4tzt\n10.06.2025 23:45;8;1,5;W\n11.06.2025 00:00;9;2;W",
      "latin1",
    ),
  ],
  [
    "a line of units under the header",
    "Von;Verbrauch\n;kWh\n10.06.2025 23:30;0,25\n10.06.2025 23:45;1,5\n11.06.2025 00:00;2",
  ],
  [
    "a line of formats and units under the header",
    "Von;Verbrauch\nTT.MM.JJJJ hh:mm;kWh\n10.06.2025 23:30;0,25\n10.06.2025 23:45;1,5\n11.06.2025 00:00;2",
  ],
])("reads %s", async (_, content) => {
  expect((await read(content)).table).toEqual(AROUND_MIDNIGHT);
});

/** Rows for one date, whose values count from 1. */
const day = (date, clocks) => clocks.split(" ").map((clock, i) => `${date};${clock};${i + 1}\n`);
const counted = (first, length) =>
  Object.fromEntries(range(length).map((n) => [iso(Date.parse(first) / 1000 + 900 * n), String(n + 1)]));
const HOUR = "02:00 02:15 02:30 02:45";

test.each([
  ["starts", STARTS, `01:45 ${HOUR} ${HOUR} 03:00`],
  ["ends by the clock that follows", ENDS, `${HOUR} ${HOUR} 03:00 03:15`],
  ["ends by the clock that held", ENDS, `${HOUR} 03:00 02:15 02:30 02:45 03:00 03:15`],
])("October's hour is told apart by the order of %s, either way round", async (_, options, clocks) => {
  const rows = day("26.10.2025", clocks);
  for (const content of [rows, rows.toReversed()])
    expect((await read(content.join(""), options)).table).toEqual(counted("2025-10-25T23:45Z", 10));
});

test("October's hour may be sorted by the clock", async () => {
  const rows = day("26.10.2025", `01:45 ${HOUR} ${HOUR} 03:00`).sort();
  expect((await read(rows.join(""), STARTS)).table).toEqual(counted("2025-10-25T23:45Z", 10));
});

test("October's hour is left out if the file has it only once", async () => {
  const { table, skipped } = await read(day("26.10.2025", `01:45 ${HOUR} 03:00`).join(""), STARTS);
  expect(table).toEqual({ "2025-10-25T23:45:00Z": "1", "2025-10-26T02:00:00Z": "6" });
  expect(Object.values(skipped)).toEqual([4]);
});

test.each([
  [STARTS, "01:30;1 01:45;2 02:00;0 02:15;0 02:30;0 02:45;0 03:00;3"],
  [ENDS, "01:45;1 02:00;2 02:15;0 02:30;0 02:45;0 03:00;0 03:15;3"],
  [ENDS, "01:45;1 02:00;0 02:15;0 02:30;0 02:45;0 03:00;2 03:15;3"],
])("zeros in March's missing hour are passed over", async (options, rows) => {
  const content = rows.split(" ").map((row) => `30.03.2025;${row}\n`);
  expect((await read(content.join(""), options)).table).toEqual(counted("2025-03-30T00:30Z", 3));
});

test("the vendor's CSV names its meters, starts, units and qualities", async () => {
  const content = `timestamp;meter_id;value_kwh;unit;quality\n${[0, 1].flatMap((meter) => ["1", "estimated", "3"].map((quality, n) => `2025-06-10T10:${15 * n || "00"}:00Z;${point(meter)};${meter},5;kWh;${quality}\n`)).join("")}`;
  const { rows } = await read(content, {});
  expect(rows.map((row) => `${row.malo} ${row.timestamp.slice(11, 16)} ${row.value} ${row.status}`)).toEqual(
    [0, 1].flatMap((meter) =>
      ["10:00 ?.5 wahr", "10:15 ?.5 ersatzwert", "10:30 ?.5 vorlaeufig"].map(
        (rest) => `${malo(meter)} ${rest.replace("?", meter)}`,
      ),
    ),
  );
});

test("hours and days are coarse values, minutes add up, and a power is the mean over its interval", async () => {
  const amounts = async (content) =>
    (await read(content)).app.report((context) => history(context, {})).map((one) => `${one.value} ${one.interval}`);
  expect(await amounts("Von;kW\n10.06.2025 10:00;2\n10.06.2025 11:00;3")).toEqual(["2 1h", "3 1h"]);
  expect(await amounts("Datum;kW\n25.10.2025;1\n26.10.2025;1")).toEqual(["24 1d", "25 1d"]);
  expect((await read("Von;kW\n10.06.2025 10:00;1\n10.06.2025 10:05;1\n10.06.2025 10:10;2")).table).toEqual({
    "2025-06-10T08:00:00Z": "0.333333",
  });
});

test("a column of register readings gives register readings", async () => {
  const { app } = await read("Zeitpunkt;Zählerstand (kWh)\n10.06.2025 10:00;100,5\n10.06.2025 10:07;101");
  expect(app.table({ kind: "zaehlerstand" })).toEqual({
    "2025-06-10T08:00:00Z": "100.5",
    "2025-06-10T08:07:00Z": "101",
  });
});

test("each tenant gets the rows of their own time", async () => {
  const mappings = [
    { topic: topicOf(0), malo: malo(0), valid_from: "2025-06-10 23:45", last_day: "10.06.2025" },
    { topic: topicOf(0), malo: malo(1), valid_from: "11.06.2025" },
  ];
  const content = `${point(0)}\nVon;kWh\n10.06.2025 23:30;1\n10.06.2025 23:45;2\n11.06.2025 00:00;3`;
  const { rows, skipped } = await read(content, {}, enerchartFeed(0, { mappings }));
  expect(rows.map((row) => [row.malo, row.value])).toEqual([
    [malo(0), "2"],
    [malo(1), "3"],
  ]);
  expect(Object.values(skipped)).toEqual([1]);
});

test("a transformer's factor is applied only when asked for", async () => {
  const [content, feed] = ["Von;kWh\n10.06.2025 10:15;2", enerchartFeed(1, { factor: 60 })];
  await expect(read(content, MINE, feed)).rejects.toThrow("--factor 60");
  expect((await read(content, { ...MINE, factor: "60" }, feed)).rows).toMatchObject([{ value: "120" }]);
});

test.each([
  ["Von;kWh;Status\n10.06.2025 10:00;1;W\n10.06.2025 10:15;2;W", ["wahr", "wahr"]],
  ["Von;kWh;Status\n10.06.2025 10:15;1;Gültiger Wert", ["wahr"]],
  ["10.06.2025;10:00;1;W\n10.06.2025;10:15;2;E\n10.06.2025;10:30;0;F", ["wahr", "ersatzwert"]],
  ["Von;Status;Bezug;Status;Kosten\n10.06.2025 10:15;E;1;W;2", ["ersatzwert"]],
])("finds the qualities of %j", async (content, expected) => {
  expect((await read(content, STARTS)).rows.map(({ status }) => status)).toEqual(expected);
});

test("a substitute in a column of its own is not called missing", async () => {
  const { skipped } = await read("Von;kWh;Ersatzwert\n10.06.2025 10:00;1;\n10.06.2025 10:15;;2");
  expect(skipped).toEqual({ 'with a number only in column 3 "Ersatzwert"': 1 });
});

test("October's hours may be called 2A and 2B", async () => {
  const { table } = await read("Von;kWh\n26.10.2025 2A:45;1\n26.10.2025 2B:00;2");
  expect(table).toEqual({ "2025-10-26T00:45:00Z": "1", "2025-10-26T01:00:00Z": "2" });
});

const TWO = "10.06.2025 10:00;1\n10.06.2025 10:15;2\n";

test.each([
  [
    `Zählpunkt;${point(5)}\nVon;kWh\n${TWO}`,
    MINE,
    /:3: the metering point is AT0+5, but the mapping of 1\d+ has AT0+$/,
  ],
  [`Zählpunkt;${point(5)}\nVon;kWh\n${TWO}`, {}, /no mapping has the meter.*--malo/],
  [`Von;kWh\n${TWO}Zählpunkt;${point(1)}\nVon;kWh\n10.06.2025 10:30;3`, MINE, /:6: the metering point is AT0+1,/],
  [`Von;Einspeisung kWh\n${TWO}`, MINE, /einspeisung, but .* is mapped as 1-1:1.9.0/],
  [`Von;kWh\n${TWO}Von;Einspeisung kWh\n10.06.2025 10:30;3`, MINE, /:4: .*starts another table/],
  [`Von;kWh\n${TWO}10.06.2025 10:15;3`, MINE, /:4: .* is 3 kWh here, but has 2 kWh in line 3/],
  [`Von;kWh\n${TWO}10.06.2025 10:30;x`, MINE, /:4: the value "x" is not a number/],
  [`Von;kWh\n${TWO}31.06.2025 10:30;3`, MINE, /:4: "31.06.2025" is not a date/],
  [`Von;kWh\n${TWO}10.06.2025 1O:30;3`, MINE, /:4: .* is not a date/],
  [`Von;kWh\n10.06.2025 O9:45;3\n${TWO}`, MINE, /:2: .* is not a date/],
  ["Von;kWh\n01/02/2025 10:00;1\n01/02/2025 10:15;1", MINE, /:2: .*day or the month first/],
  ["Von;Wh\n10.06.2025 10:00;1.234\n10.06.2025 10:15;987", MINE, /:2: .*--decimal/],
  ["Von;kWh\n10.06.2025 10:00;0,5\n10.06.2025 10:15;0.5", MINE, /:3: .*decimal comma/],
  ["Von,kWh\n10.06.2025 10:00,0,5\n10.06.2025 10:15,0,7", { ...MINE, column: "2" }, /:2: .*has no heading/],
  ["Von;kWh\n30.03.2025 01:45;1\n30.03.2025 02:00;1", MINE, /:3: 2025-03-30 02:00 does not exist/],
  [`Von;kWh\n08.06.2025 00:00;9\n09.06.2025 00:00;9\n${TWO}`, MINE, /:3: the values here are 1440 minutes apart/],
  [`Von;kWh\n09.06.2025 00:00;9\n10.06.2025 00:00;1\n${TWO}`, MINE, /:3: the values here are 1440 minutes apart/],
  ["Von;kWh\n10.06.2025 10:05;1\n10.06.2025 10:20;1", MINE, /:2: .*on their raster/],
  ["Von;kWh;Status\n10.06.2025 10:15;1;Z81", MINE, /:2: the quality "Z81" is not known/],
  ["Von;Wert kWh;Einheit\n10.06.2025 10:15;1;Wh", MINE, /:2: the row's unit is Wh/],
  [`Von;Blindarbeit kvarh\n${TWO}`, KWH, /no column that looks like energy/],
  [`Von;kWh\n${TWO}`, ENDS, /the heading says that a time is the start/],
  [`Von;Wh\n${TWO}`, KWH, /the heading says Wh/],
  ["Datum;00:15;00:30\n10.06.2025;1;2", { ...ENDS, column: "2" }, /a column for each time/],
  ["Von;kWh\n10.06.2099 10:15;1", MINE, /:2: .*in the future/],
  [`Von;kWh\n${TWO}"10.06`, MINE, /:4: a quote is opened/],
  [`Von;Zählpunkt;kWh;\n10.06.2025 10:15;${point(5).toLowerCase()};1;`, MINE, /:2: the metering point is AT0+5,/],
  [`Von (UTC+1);kWh\n${TWO}`, MINE, /summer time/],
  [`Von;k Wh\n${TWO}`, { ...MINE, unit: "Wh" }, /the heading says kWh/],
  [`10.06.2025 O9:45;3\n${TWO}`, STARTS, /:1: .* is not a date/],
  [`Tag;Summe\n09.06.2025;7\nVon;kWh\n${TWO}10.06.2025 10:30;3`, MINE, /:2: looks like data/],
  [
    `Von;kWh\n${range(9)
      .map((n) => `${iso(1_749_591_000 + 900 * n)};5120,${n}\n`)
      .join("")}`,
    MINE,
    /as a register does/,
  ],
  ["Von;Wert;\n10.06.2025 10:15;1;W", MINE, /does not say the unit/],
  ...["Wirkenergie A-", "Eingespeiste Energie", "1-1:2.5.0"].map((heading) => [
    `Von;${heading}\n${TWO}`,
    KWH,
    /are einspeisung, but/,
  ]),
  ...["Lieferung", "Abgabe", "Export", "Eigendeckung"].map((heading) => [
    `Von;${heading}\n${TWO}`,
    KWH,
    /consumption or feed-in/,
  ]),
  [`Verbrauchsdaten\nEnergierichtung;Einspeisung\nVon;Verbrauch kWh\n${TWO}`, MINE, /are einspeisung, but/],
  [`Verbrauchsdaten\nEinspeisung\nVon;kWh\n${TWO}`, MINE, /consumption or feed-in/],
  ["Von;Richtung;kWh\n10.06.2025 10:15;out;1", MINE, /:2: the direction "out" is not known/],
  [`OBIS;1-1:3.29.0\nVon;Wert\n${TWO}`, KWH, /are 1-1:3.29.0, but/],
  [`OBIS;7-20:99.33.17\nVon;kWh\n${TWO}`, MINE, /are 7-20:99.33.17, but/],
  [`Einheit;kvarh\nVon;Wert\n${TWO}`, KWH, /"kvarh" is not/],
  [`Einheit;kW\nVon;Wert\n${TWO}`, KWH, /the title says kW, but/],
  [`Von;Leistungsmaximum kW\n${TWO}`, MINE, /no column that looks like energy/],
  [`Einheit;kWh\nVon;Wert\n${TWO}Einheit;kW\nVon;Wert\n10.06.2025 10:30;3`, MINE, /:5: .*starts another table/],
  [`MaLo;${malo(0)}\nVon;kWh\n${TWO}MaLo;${malo(1)}\nVon;kWh\n10.06.2025 10:30;3`, {}, /:5: .*starts another table/],
  [`Lastgang für MaLo ${malo(7)}\nVon;kWh\n${TWO}`, MINE, /the file names the MaLo/],
  [`Von;${malo(1)} kWh\n${TWO}`, MINE, /the file names the MaLo/],
  [`Lokation;Von;kWh\n${malo(1)};10.06.2025 10:15;1`, { ...MINE, column: "3" }, /the file names the MaLo/],
  [`Zeitzone;UTC+01:00\nVon;kWh\n${TWO}`, MINE, /summer time/],
  [`Alle Zeiten in Winterzeit\nVon;kWh\n${TWO}`, MINE, /summer time/],
  [`Einheit: kWh\nVon;Leistung\n${TWO}`, MINE, /is a power/],
  ["", MINE, /no rows with a time and a number/],
])("refuses %j", async (content, options, cause) => {
  const app = new OfflineApp([enerchartFeed(2)]);
  await expect(importText(app, content, options)).rejects.toThrow(cause);
  expect(app.journalled()).toBe(0);
});
