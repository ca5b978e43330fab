import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import Sqlite from "better-sqlite3";
import { dump } from "js-yaml";
import { parseLines, ROOT, tempFolder, until } from "./basics.js";
import { onCleanup } from "./cleanup.js";

export const BIN = join(ROOT, "bin/messwertd.js");

/** Starts a program that is ended at the next clean-up, if it has not ended by then. */
export function launch(program, args, options = {}) {
  const child = spawn(program, args, options);
  const exited = once(child, "close").then(([code, signal]) => code ?? signal);
  onCleanup(() => {
    child.kill("SIGKILL");
    for (const stream of child.stdio) stream?.destroy();
    return exited.catch(() => {});
  });
  return Object.assign(child, { exited });
}

export async function execute(program, args, { input = "", ...options } = {}) {
  const child = launch(program, args, options);
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  child.stdin.on("error", () => {}).end(input);
  const code = await child.exited;
  return { code, ...output };
}

/** A folder with a config and a store, on which the real commands run. */
export class App {
  env = { ...process.env, MESSWERTD_CONFIG: "" };

  constructor(config, folder = tempFolder()) {
    this.folder = folder;
    this.store = this.path("messwerte.db");
    if (config) this.configure(config);
  }

  path(name) {
    return join(this.folder, name);
  }

  write(name, content) {
    writeFileSync(this.path(name), content);
  }

  read(name) {
    return readFileSync(this.path(name), "utf8");
  }

  /** Replaces these top-level keys, and keeps the others. */
  configure(changes) {
    this.config = { store: "messwerte.db", ...this.config, ...changes };
    this.write("config.yaml", dump(JSON.parse(JSON.stringify(this.config))));
  }

  run(...args) {
    return execute(process.execPath, [BIN, ...args], { cwd: this.folder, env: this.env });
  }

  spawn(args, options = {}) {
    return launch(process.execPath, [BIN, ...args], { cwd: this.folder, env: this.env, ...options });
  }

  /** The JSON lines of a command that must succeed. */
  async lines(...args) {
    const { code, stdout, stderr } = await this.run(...args);
    if (code !== 0) throw new Error(`messwertd ${args.join(" ")} ended with ${code}: ${stderr}`);
    return parseLines(stdout);
  }

  async values(...args) {
    return (await this.lines("export", ...args)).map((row) => row.value);
  }

  async status() {
    return (await this.lines("status", "--json"))[0];
  }

  /** The message of this problem, if `status` has it. */
  async problem(code) {
    return (await this.status()).problems.find((problem) => problem.code === code)?.message;
  }

  sql(query) {
    const db = new Sqlite(this.store, { readonly: true });
    try {
      return db.prepare(query).all();
    } finally {
      db.close();
    }
  }

  journalled() {
    return this.sql("SELECT first + count - 1 AS head FROM journal ORDER BY id DESC LIMIT 1")[0]?.head ?? 0;
  }

  untilJournalled(messages, timeoutMs = undefined) {
    return until(() => this.journalled() >= messages, timeoutMs);
  }

  /** Holds the write lock until the returned function is called. */
  lock() {
    const db = new Sqlite(this.store, { timeout: 20_000 });
    db.exec("BEGIN IMMEDIATE");
    onCleanup(() => db.close());
    return () => db.close();
  }

  /** Starts the daemon without waiting for it. `wrapper` is a command to run it under. */
  launch({ wrapper = [], nodeArgs = [], env = {}, bin = BIN } = {}) {
    const [program, ...args] = [...wrapper, process.execPath, ...nodeArgs, bin, "run"];
    return new RunningDaemon(launch(program, args, { cwd: this.folder, env: { ...this.env, ...env } }));
  }

  async start(options = {}) {
    const daemon = this.launch(options);
    await daemon.ready();
    return daemon;
  }
}

class RunningDaemon {
  log = [];
  stderr = "";

  constructor(child) {
    this.child = child;
    this.exited = child.exited;
    createInterface(child.stderr).on("line", (line) => {
      this.stderr += `${line}\n`;
      if (line.startsWith("{")) this.log.push(JSON.parse(line));
    });
  }

  entries(message) {
    return this.log.filter(({ msg }) => msg === message);
  }

  async logged(message, times = 1) {
    try {
      await until(() => this.entries(message).length >= times || this.child.exitCode !== null, 60_000);
    } catch {
      // Reported below, with the log.
    }
    const entry = this.entries(message)[times - 1];
    if (!entry) throw new Error(`the daemon did not log "${message}":\n${this.stderr}`);
    return entry;
  }

  async ready() {
    this.addresses = await this.logged("ready");
  }

  port(service) {
    return Number(this.addresses[service].split(":").at(-1));
  }

  get(path, options = {}) {
    return fetch(`http://${this.addresses.http}${path}`, options);
  }

  async metric(name) {
    const line = (await (await this.get("/metrics")).text())
      .split("\n")
      .find((text) => text.startsWith(`messwertd_${name} `));
    return line === undefined ? undefined : Number(line.split(" ").at(-1));
  }

  async reload(outcome = "reloaded") {
    const before = this.entries(outcome).length;
    this.child.kill("SIGHUP");
    return this.logged(outcome, before + 1);
  }

  stop(signal = "SIGTERM") {
    this.child.kill(signal);
    return this.exited;
  }

  kill() {
    return this.stop("SIGKILL");
  }

  /** `VmHWM` is the peak of resident memory, `VmRSS` the present. */
  megabytes(field = "VmHWM") {
    return (
      (Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${this.child.pid}/status`, "utf8"))[1]) *
        1024) /
      1e6
    );
  }
}
