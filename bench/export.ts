import { execFileSync } from "node:child_process";
import { closeSync, openSync, rmSync } from "node:fs";
import { BIN, launch } from "../test/support/app.js";
import { Fleet } from "./fleet.js";
import { alternate, check, figure, heading, millis, row, seconds, times } from "./measure.js";

const PLAIN_TABLE = `ATTACH 'messwerte.db' AS store;
  CREATE TABLE plain (malo TEXT, ts INTEGER, value TEXT, PRIMARY KEY (malo, ts)) WITHOUT ROWID;
  INSERT INTO plain SELECT malo, unix_time, value FROM store.messwerte ORDER BY 1, 2; SELECT count(*) FROM plain`;
const SAME_LINES = `SELECT json_object('malo', malo, 'timestamp', strftime('%Y-%m-%dT%H:%M:%SZ', ts, 'unixepoch'),
  'resolution', 'PT15M', 'value', value, 'status', 'vorlaeufig', 'herkunft', 'fremd', 'profiltyp', 'gewerbe', 'richtung', 'bezug')
  FROM plain ORDER BY malo, ts`;
/** Not `maxRSS`, which a process inherits from its parent. */
const PEAK_SCRIPT = `import { readFileSync } from "node:fs";
  process.on("exit", () => console.error(readFileSync("/proc/self/status", "utf8").match(/VmHWM:\\s+(\\d+)/)[1]))`;
export const REPORT_PEAK = `data:text/javascript,${encodeURIComponent(PEAK_SCRIPT)}`;

/** Times a whole process that writes to a file. */
export async function timeProcess(app, file, program, args) {
  rmSync(app.path(file), { force: true });
  const output = openSync(app.path(file), "w");
  let stderr;
  const time = await seconds(async () => {
    const child = launch(program, args, { cwd: app.folder, env: app.env, stdio: ["ignore", output, "pipe"] });
    stderr = String(Buffer.concat(await child.stderr.toArray()));
    check(`the exit code of ${args.join(" ")} (${stderr})`, await child.exited, 0);
  });
  closeSync(output);
  return { time, stderr };
}

export async function exporting({ seed, runs }) {
  heading("Export of 3 M rows to a file", "messwertd", "sqlite3 shell", "Ratio", "As CSV", "Peak memory");
  for (const [meters, days] of [
    [1000, 32],
    [10_000, 3],
  ]) {
    const app = new Fleet(meters, seed).history(days);
    const rows = Number(execFileSync("sqlite3", ["plain.db", PLAIN_TABLE], { cwd: app.folder }));
    const ours = async (file, ...flags) => {
      const { time, stderr } = await timeProcess(app, file, process.execPath, [
        "--import",
        REPORT_PEAK,
        BIN,
        "export",
        ...flags,
      ]);
      return { time, megabytes: (Number(stderr) * 1024) / 1e6 };
    };
    const { jsonl, shell, csv } = await alternate(runs, {
      jsonl: () => ours("ours"),
      shell: async () => {
        const { time } = await timeProcess(app, "theirs", "sqlite3", ["plain.db", SAME_LINES]);
        execFileSync("cmp", ["ours", "theirs"], { cwd: app.folder });
        for (const file of ["ours", "theirs"]) rmSync(app.path(file));
        return time;
      },
      csv: () => ours("ours", "--format", "csv"),
    });
    row(
      `${figure(meters)} meters, ${figure(rows)} rows`,
      millis(jsonl.time),
      millis(shell),
      times(shell, jsonl.time),
      millis(csv.time),
      `${figure(jsonl.megabytes)} MB`,
    );
  }
}
