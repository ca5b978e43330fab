import { closeSync, openSync, rmSync } from "node:fs";
import { BIN, launch } from "../test/support/app.js";
import { check, seconds } from "./measure.js";

/** Not `maxRSS`, which a process inherits from its parent. */
const PEAK_SCRIPT = `import { readFileSync } from "node:fs";
  process.on("exit", () => console.error(readFileSync("/proc/self/status", "utf8").match(/VmHWM:\\s+(\\d+)/)[1]))`;
const REPORT_PEAK = `data:text/javascript,${encodeURIComponent(PEAK_SCRIPT)}`;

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

/** Times a command of ours, whose output goes to the file `output`. */
export async function timeCommand(app, ...args) {
  return (await timeProcess(app, "output", process.execPath, [BIN, ...args])).time;
}

/** The same, with its peak memory. */
export async function weighCommand(app, ...args) {
  const { time, stderr } = await timeProcess(app, "output", process.execPath, ["--import", REPORT_PEAK, BIN, ...args]);
  return { time, megabytes: (Number(stderr.trim().split("\n").at(-1)) * 1024) / 1e6 };
}
