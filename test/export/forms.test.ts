import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { tableFromIPC } from "@uwdata/flechette";
import { parquetMetadata, parquetReadObjects } from "hyparquet";
import protobuf from "protobufjs";
import { describe, expect, test } from "vitest";
import { iso, malo, parseLines, ROOT, range, slot } from "../support/basics.js";
import { startCorrectedApp } from "../support/corrected-app.js";
import { blocks } from "../support/docs.js";
import { enerchartFeed, topicOf, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const feedOf = (...mappings) =>
  enerchartFeed(0, { mappings: mappings.map((one) => ({ topic: topicOf(0), malo: malo(0), ...one })) });

async function bytesOf(app, ...flags) {
  expect(await app.run("export", "--output", "out", ...flags)).toMatchObject({ code: 0 });
  return new Uint8Array(readFileSync(app.path("out")));
}

async function parquetRows(app, ...flags) {
  const rows = await parquetReadObjects({ file: (await bytesOf(app, "--format", "parquet", ...flags)).buffer });
  return rows.map((row) => ({ ...row, timestamp: iso(row.timestamp / 1000) }));
}

const asTable = (lines) => lines.map(({ resolution, ...row }) => ({ ...row, value: row.value && Number(row.value) }));

function mixedApp() {
  const register = { topic: topicOf(1), malo: malo(1), obis: "1.8.0" };
  const app = new OfflineApp([feedOf({ profiltyp: "industrie", richtung: "einspeisung", status: "wahr" }, register)]);
  app.send(value(0, 0), value(1, "-999999999.999999"), value(3, 0.1), value(0, 15230.25, 1));
  return app;
}
const FILLED = ["--fill", "--from", iso(slot(0)), "--to", iso(slot(5))];

describe("Parquet", () => {
  test("it has the lines' rows, in the contract's columns and time zone", async () => {
    const app = mixedApp();
    for (const flags of [["--kind", "zaehlerstand"], ["--to", "2020-01-01"], FILLED])
      expect(await parquetRows(app, ...flags)).toEqual(asTable(await app.lines("export", ...flags)));
    const [{ value: arrow }] = parquetMetadata(new Uint8Array(readFileSync(app.path("out"))).buffer).key_value_metadata;
    const { fields } = tableFromIPC(new Uint8Array(Buffer.from(arrow, "base64"))).schema;
    expect(fields.map(({ name }) => name).join()).toBe("malo,timestamp,value,status,herkunft,profiltyp,richtung");
    expect(fields[1].type).toMatchObject({ unit: 2, timezone: "Europe/Berlin" });
  });

  test("a long export has several row groups", async () => {
    const app = new OfflineApp([enerchartFeed(2)]);
    app.sendAll(range(70_000).map((n) => value(-(n >> 1), n, n % 2)));
    const from = iso(slot(-140_000));
    const [flags, filters] = [["--fill", "--from", from, "--to", iso(slot(1))], { fill: true, from, to: iso(slot(1)) }];
    expect(JSON.stringify(await parquetRows(app, ...flags)) === JSON.stringify(asTable(app.rows(filters)))).toBe(true);
    const { row_groups } = parquetMetadata(new Uint8Array(readFileSync(app.path("out"))).buffer);
    const rangeOf = ({ meta_data: { statistics } }) => [statistics.min_value, statistics.max_value];
    expect(row_groups.map(({ columns }) => rangeOf(columns[0]))).toEqual([
      [malo(0), malo(1)],
      [malo(1), malo(1)],
    ]);
    expect(rangeOf(row_groups[0].columns[1])).toEqual([slot(-140_000), slot(0)].map((time) => new Date(time * 1000)));
  });

  test("a value that a double could round is refused before the first byte", async () => {
    const app = mixedApp();
    app.send(value(4, 1e9));
    const refusal = { code: 2, stdout: "", stderr: expect.stringContaining(`1000000000 kWh at ${iso(slot(4))}`) };
    expect(await app.run("export", "--format", "parquet")).toEqual(refusal);
    expect(await parquetRows(app, "--to", iso(slot(4)))).toHaveLength(3);
  });
});

describe("protobuf", () => {
  test("it has the lines' rows, each after its length", async () => {
    const app = mixedApp();
    const root = protobuf.loadSync(join(ROOT, "deploy/mdq.proto"));
    for (const [name, flags] of Object.entries({ Messwert: FILLED, Zaehlerstand: ["--kind", "zaehlerstand"] })) {
      const [type, rows] = [root.lookupType(name), []];
      for (
        const reader = protobuf.Reader.create(await bytesOf(app, "--format", "proto", ...flags));
        reader.pos < reader.len;
      ) {
        const { timestamp, ...row } = type.toObject(type.decodeDelimited(reader), { enums: String, longs: Number });
        const plain = Object.entries(row).map(([key, text]) => [
          key,
          text.replace(/^[A-Z]+_(.*)/, (_, rest) => rest.toLowerCase()),
        ]);
        rows.push({ ...Object.fromEntries(plain), timestamp: iso(timestamp.seconds) });
      }
      const lines = await app.lines("export", ...flags);
      expect(rows).toEqual(
        lines.map((line) => Object.fromEntries(Object.entries(line).filter(([, text]) => text !== null))),
      );
    }
  });

  test("its field and enum numbers are the contract's", async () => {
    const hex = (text) => Buffer.from(text).toString("hex");
    const fields = [
      `0a0b${hex(malo(0))}`,
      "120608f08cd8be06",
      `1a05${hex("PT15M")}`,
      `2201${hex("0")}`,
      "2801300138034002",
    ];
    const bytes = await bytesOf(mixedApp(), "--format", "proto", "--to", iso(slot(1)));
    expect(Buffer.from(bytes).toString("hex")).toBe(`27${fields.join("")}`);
  });
});

describe("every code at once", () => {
  function communityApp() {
    const [change, long] = [iso(slot(1)), `=${"m".repeat(900)};`];
    const app = new OfflineApp([
      feedOf(
        { obis: "1-1:1.9.0 P.01", valid_to: change, meter: "old" },
        { obis: "1-1:1.9.0 P.01", topic: topicOf(1), valid_from: change, meter: long },
        { obis: "1-1:1.9.0 G.01", topic: topicOf(2), export: false, meter: "all" },
      ),
    ]);
    app.send(value(0, 1.5), value(1, 2, 1), value(0, 3, 2));
    return { app, long };
  }

  test("tables and views name each row's code and meter", async () => {
    const { app, long } = communityApp();
    const expected = [
      { obis: "1-1:1.9.0 G.01", meter: "all", value: 3 },
      { obis: "1-1:1.9.0 P.01", meter: "old", value: 1.5 },
      { obis: "1-1:1.9.0 P.01", meter: long, value: 2 },
    ];
    expect(await parquetRows(app, "--all-obis")).toMatchObject(expected);
    expect(app.sql("SELECT obis, meter, kwh AS value FROM messwerte ORDER BY obis, timestamp")).toEqual(expected);
    expect(app.text({ allObis: true, format: "excel" }).split("\n")).toEqual([
      "malo;timestamp;value;status;herkunft;profiltyp;richtung;obis;meter",
      expect.stringMatching(/;3;.*;1-1:1.9.0 G.01;all$/),
      expect.stringMatching(/;1,5;.*;1-1:1.9.0 P.01;old$/),
      expect.stringContaining(`;1-1:1.9.0 P.01;"'${long}"`),
      "",
    ]);
  });

  test("a cursor follows each series by itself", async () => {
    const { app } = communityApp();
    const follow = (...flags) => app.run("export", "--format", "csv", "--cursor-file", "cursor", ...flags);
    await follow("--all-obis");
    app.send(value(0, 4, 2));
    expect((await follow("--all-obis")).stdout.split("\n").slice(1)).toEqual([
      expect.stringMatching(/,4,.*G.01,all$/),
      "",
    ]);
    expect((await follow()).stderr).toContain("other filters");
  });

  test.each([
    [["--all-obis"], "csv, excel or parquet"],
    [["--all-obis", "--format", "csv", "--obis", "1.9.0"], "does not go with obis"],
    [["--obis", "1.9.0", "--obis", "2.9.0"], "--all-obis"],
    [["--deletions", "gone"], "needs --cursor-file"],
    [["--deletions", "cursor", "--cursor-file", "cursor"], "name another file"],
    [["--as-of", "today", "--cursor-file", "cursor"], "--as-of"],
  ])("%j is refused", async (flags, cause) => {
    expect(await communityApp().app.run("export", ...flags)).toEqual({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(cause),
    });
  });
});

describe("deletions", () => {
  const checked = { plausibility: true, max_kw: 10 };
  const follow = (app, ...flags) => app.run("export", "--cursor-file", "cursor", ...flags);
  const listed = (app) => parseLines(app.read("gone"));

  test("a held value is to be estimated, and after a backdated move-out it is deleted with the rows", async () => {
    const app = new OfflineApp([feedOf(checked)]);
    app.sendAll(range(4).map((n) => value(n, 1)));
    await follow(app);
    app.send(value(2, 999));
    expect(parseLines((await follow(app, "--deletions", "gone")).stdout)).toMatchObject([{ status: "fehlend" }]);
    expect(listed(app)).toEqual([]);
    app.remap(feedOf({ ...checked, valid_to: iso(slot(2)) }));
    await app.replay();
    const cursor = app.read("cursor");
    expect((await follow(app)).stderr).toMatch(/2 rows no longer belong.*--deletions/);
    app.write("cursor", cursor);
    const { stdout, stderr } = await follow(app, "--deletions", "gone");
    expect([parseLines(stdout), stderr]).toMatchObject([[{ timestamp: iso(slot(3)), status: "fehlend" }], ""]);
    expect(listed(app)).toEqual([2, 3].map((n) => ({ malo: malo(0), kind: "messwert", timestamp: iso(slot(n)) })));
  });

  test("the cursor stays if the list cannot be written", async () => {
    const app = new OfflineApp([enerchartFeed()]);
    expect([(await follow(app, "--deletions", "no/such")).code, existsSync(app.path("cursor"))]).toEqual([1, false]);
  });
});

test("Excel gets a full sheet, and not one row more", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  const request = (rows) => ({ format: "excel", fill: true, from: iso(slot(0)), to: iso(slot(rows)) });
  expect(() => app.text(request(2 ** 20))).toThrow(/1,048,575 rows.*--malo/);
  expect(app.text(request(2 ** 20 - 1)).match(/\n/g)).toHaveLength(2 ** 20);
});

test("the views' local date cuts months as totals does, on both sides of a change of the clocks", () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.sendAll(range(96 * 240).map((n) => value(n, n % 7)));
  const days = app.sql("SELECT local_date, count(*) AS n, sum(kwh) AS kwh FROM messwerte GROUP BY 1 ORDER BY 1");
  const totals = app.totals({ from: "2025-03-16", to: "2025-11-11", by: "day" });
  expect(days.map(({ n, kwh }) => [n, String(kwh)])).toEqual(totals.map(({ expected, kwh }) => [expected, kwh]));
  expect(days.filter(({ n }) => n !== 96).map(({ local_date }) => local_date)).toEqual(["2025-03-30", "2025-10-26"]);
  const grafana = blocks("docs/data.md", "sql")[0].replace("68283561554", malo(0));
  const query = grafana.replace("$__from", String(slot(1) * 1000)).replace("$__to", String(slot(97) * 1000));
  expect(app.sql(query)).toEqual([{ time: slot(96), kwh: days[1].kwh }]);
});

test("the API gives the same bytes in each format, of the past too", async () => {
  const { app, daemon } = await startCorrectedApp(Date.parse("2025-05-01"), Date.now());
  for (const [query, flags] of [
    ["format=parquet&all-obis", ["--format", "parquet", "--all-obis"]],
    ["format=proto&as-of=2025-06-01", ["--format", "proto", "--as-of", "2025-06-01"]],
  ]) {
    const answer = await daemon.get(`/api/export?${query}`);
    expect(new Uint8Array(await answer.arrayBuffer())).toEqual(await bytesOf(app, ...flags));
  }
  expect(await app.values("--as-of", "2025-06-01")).toEqual(["1"]);
});
