import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { DEFINITIONS } from "../src/mirror/tables.js";
import { App, BIN } from "../test/support/app.js";
import { iso } from "../test/support/basics.js";
import { cleanUp } from "../test/support/cleanup.js";
import { PASSWORD, Postgres } from "../test/support/postgres.js";
import { Fleet, QUARTERS_A_DAY } from "./fleet.js";
import { alternate, check, figure, heading, millis, row, times } from "./measure.js";
import { timeCommand, timeProcess } from "./process.js";

// DuckDB keeps each value both as a decimal and as its text, so that none of its jobs has to convert.
const LOAD = `CREATE OR REPLACE TABLE readings AS SELECT *, value::DECIMAL(18, 6) AS kwh FROM read_json('lines.jsonl', columns = {
  malo: VARCHAR, timestamp: TIMESTAMP, resolution: VARCHAR, value: VARCHAR, status: VARCHAR, herkunft: VARCHAR,
  profiltyp: VARCHAR, richtung: VARCHAR })`;
const LINES = `COPY (SELECT malo, strftime(timestamp, '%Y-%m-%dT%H:%M:%SZ') AS timestamp, resolution, value, status, herkunft,
  profiltyp, richtung FROM readings) TO '/dev/stdout' (FORMAT json)`;
const SUMS = `SET TimeZone = 'Europe/Berlin'; COPY (SELECT malo, date_trunc('month', timezone('UTC', timestamp)), sum(kwh), count(*)
  FROM readings GROUP BY ALL ORDER BY ALL) TO '/dev/stdout' (HEADER false)`;
const PARQUET = `COPY (SELECT malo, timestamp, kwh::DOUBLE AS value, status, herkunft, profiltyp, richtung FROM readings)
  TO 'theirs.parquet'`;
/** The first jobs only read. The others would take minutes for each round. */
const JOBS_ON_LARGE_STORE = 4;

/** Each job gives the seconds of our command and of the peer's, and checks that both did the same. */
function jobs(fleet, app, days) {
  const duckdb = async (sql, file = "rows.duckdb") => (await timeProcess(app, "theirs", "duckdb", [file, sql])).time;
  const ask = (sql) => String(execFileSync("duckdb", ["-csv", "-noheader", "-c", sql], { cwd: app.folder }));
  const piped = async (...command) =>
    (await timeProcess(app, "theirs", "bash", ["-o", "pipefail", "-c", '"$@" | wc -c', "-", ...command])).time;
  const all = ["--from", iso(fleet.today - days * 86_400), "--to", iso(fleet.today)];
  return {
    async prepare() {
      await timeCommand(app, "export", "--output", "lines.jsonl");
      await duckdb(LOAD);
      await duckdb(LINES);
      execFileSync("cmp", ["lines.jsonl", "theirs"], { cwd: app.folder });
    },
    "`export` to a pipe": async () => ({
      ours: await piped(process.execPath, BIN, "export"),
      peer: await piped("duckdb", "rows.duckdb", LINES),
    }),
    "The pipe's limit: `cat` of the same lines": async () => ({
      ours: await piped("cat", "lines.jsonl"),
      peer: await piped("duckdb", "rows.duckdb", LINES),
    }),
    "`totals --by month`": async () => {
      const ours = await timeCommand(app, "totals", ...all, "--by", "month", "--format", "csv");
      const peer = await duckdb(SUMS);
      const sumOf = (column, file) =>
        ask(`SELECT sum(${column}::DECIMAL(18, 6)) FROM read_csv('${file}', all_varchar = true)`);
      check("the totals", sumOf("kwh", "output"), sumOf("column2", "theirs"));
      return { ours, peer };
    },
    "`export --format parquet`": async () => {
      const ours = await timeCommand(app, "export", "--format", "parquet", "--output", "ours.parquet");
      const peer = await duckdb(PARQUET);
      const summary = (file) => ask(`SELECT count(*), sum(value::DECIMAL(18, 6)) FROM '${file}'`);
      check("the Parquet file", summary("ours.parquet"), summary("theirs.parquet"));
      return { ours, peer };
    },
    "`import` of canonical lines": () =>
      cleanUp(async () => {
        const empty = new App({ broker: { url: "mqtt://127.0.0.1:1" }, feeds: [fleet.feed()] });
        const ours = await timeCommand(empty, "import", app.path("lines.jsonl"));
        await timeCommand(empty, "export");
        execFileSync("cmp", [app.path("lines.jsonl"), empty.path("output")]);
        rmSync(app.path("loaded.duckdb"), { force: true });
        return { ours, peer: await duckdb(LOAD, "loaded.duckdb") };
      }),
    "First `mirror`, against `psql`'s `\\copy`": () => cleanUp(() => mirroring(app)),
  };
}

async function mirroring(app) {
  const psql = async (server, ...commands) => {
    const args = [
      `PGPASSWORD=${PASSWORD}`,
      join(server.bin, "psql"),
      server.url,
      ...commands.flatMap((one) => ["-c", one]),
    ];
    return (await timeProcess(app, "theirs", "env", args)).time;
  };
  // A new server for each, as the second to use one would find its WAL files made already.
  const ours = await cleanUp(async () => {
    const server = await Postgres.create();
    app.configure({ mirror: { url: server.url, password: PASSWORD } });
    const time = await timeCommand(app, "mirror");
    await psql(server, "\\copy messwerte TO rows.tsv");
    return time;
  });
  const server = await Postgres.create();
  await psql(server, ...DEFINITIONS.map((table) => `CREATE TABLE ${table}`));
  const peer = await psql(server, "\\copy messwerte FROM rows.tsv");
  check("the mirrored rows", app.read("theirs"), `COPY ${(await app.status()).totals.values}\n`);
  return { ours, peer };
}

/** The ways out and in, against DuckDB and psql on the same rows. Both sides are timed as whole processes. */
export async function peers({ seed, runs, days: longest }) {
  for (const [meters, days, count] of [
    [1000, 32],
    [10_000, 3],
    [1000, longest, JOBS_ON_LARGE_STORE],
  ])
    await cleanUp(async () => {
      const fleet = new Fleet(meters, seed);
      const { prepare, ...all } = jobs(fleet, fleet.history(days), days);
      const timed = Object.fromEntries(Object.entries(all).slice(0, count));
      await prepare();
      heading(
        `${figure(meters)} meters, ${figure(meters * days * QUARTERS_A_DAY)} values`,
        "messwertd",
        "Peer",
        "Ratio",
      );
      for (const [name, { ours, peer }] of Object.entries(await alternate(runs, timed)))
        row(name, millis(ours), millis(peer), times(peer, ours));
    });
}
