import { execFileSync } from "node:child_process";
import { chownSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { launch } from "./app.js";
import { freePort, tempFolder, until } from "./basics.js";
import { onCleanup } from "./cleanup.js";

export const PASSWORD = "p@ss w/rd%&";

/** Debian's PostgreSQL, with a cluster of its own on a free loopback port. */
export class Postgres {
  static async create() {
    const server = new Postgres(await freePort());
    await server.start();
    return server;
  }

  constructor(port) {
    const root = "/usr/lib/postgresql";
    this.bin = join(root, String(Math.max(...readdirSync(root).map(Number))), "bin");
    this.port = port;
    this.url = `postgres://meters@127.0.0.1:${port}/postgres`;
    const folder = tempFolder();
    this.data = join(folder, "data");
    // It refuses to run as root.
    const idOf = (flag) => Number(execFileSync("id", [flag, "postgres"]));
    this.options = { cwd: folder, ...(process.getuid() === 0 && { uid: idOf("-u"), gid: idOf("-g") }) };
    if (this.options.uid) chownSync(folder, this.options.uid, this.options.gid);
    writeFileSync(join(folder, "password"), PASSWORD);
    const flags = ["-U", "meters", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "-N"];
    execFileSync(join(this.bin, "initdb"), ["-D", this.data, ...flags], this.options);
  }

  async start() {
    const flags = ["-D", this.data, "-p", String(this.port), "-h", "127.0.0.1", "-k", ""];
    const child = launch(join(this.bin, "postgres"), flags, { ...this.options, stdio: "ignore" });
    /** An immediate shutdown: every process quits at once, and the next start recovers as from a crash. */
    this.crash = () => child.kill("SIGQUIT") && child.exited;
    onCleanup(this.crash);
    await until(() => this.query("SELECT 1").catch(() => false), 60_000, 50);
  }

  async connect() {
    const client = new pg.Client({
      host: "127.0.0.1",
      port: this.port,
      user: "meters",
      password: PASSWORD,
      database: "postgres",
    });
    await client.on("error", () => {}).connect();
    return client;
  }

  async query(sql) {
    const client = await this.connect();
    return (await client.query(sql).finally(() => client.end())).rows;
  }
}
