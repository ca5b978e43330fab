import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { App, BIN, execute, launch } from "../support/app.js";
import { freePort, parseLines, ROOT, until } from "../support/basics.js";
import { startMosquitto } from "../support/brokers.js";
import { shellIn } from "../support/docs.js";
import { enerchartFeed, value } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const DEPLOY = `${ROOT}deploy`;
/** Node has no Unix datagram sockets. */
const STAND_IN = `import socket, sys
notify = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
notify.bind(sys.argv[1])
while True: print(notify.recv(4096).decode())`;

async function startUnderStandIn() {
  const app = new App({ broker: { url: `mqtt://127.0.0.1:${await freePort()}` }, feeds: [enerchartFeed()] });
  const heard = { text: "" };
  launch("python3", ["-uc", STAND_IN, app.path("notify")]).stdout.on("data", (text) => {
    heard.text += text;
  });
  await until(() => existsSync(app.path("notify")));
  const env = { NOTIFY_SOCKET: app.path("notify"), WATCHDOG_USEC: "400000" };
  return { app, heard, env };
}

test("systemd hears of readiness despite a broker outage, and of status, reload and stop", async () => {
  const { app, heard, env } = await startUnderStandIn();
  const daemon = app.launch({ env });
  await until(
    () =>
      /READY=1.*STATUS=cannot connect to the broker/s.test(heard.text) && /WATCHDOG=1.*WATCHDOG=1/s.test(heard.text),
  );
  await daemon.reload();
  await until(() => /RELOADING=1.*READY=1/s.test(heard.text));
  expect(await daemon.stop()).toBe(0);
  await until(() => heard.text.includes("STOPPING=1"));
  expect(daemon.entries("cannot notify systemd")).toEqual([]);
});

test("the watchdog starves while the writer thread hangs, though the main thread still turns", async () => {
  const { app, heard, env } = await startUnderStandIn();
  app.configure({ http: { address: "127.0.0.1:0" }, broker: { url: (await startMosquitto()).url } });
  const daemon = await app.start({ env });
  const feedings = () => heard.text.split("WATCHDOG=1").length;
  await until(() => feedings() > 2);
  // The writer thread reads the config, and a named pipe keeps it waiting.
  const config = app.read("config.yaml");
  await execute("sh", ["-c", "rm config.yaml && mkfifo config.yaml"], { cwd: app.folder });
  daemon.child.kill("SIGHUP");
  await until(() => heard.text.includes("RELOADING=1"));
  const before = feedings();
  // A scrape gives up on the writer only after many rounds of the watchdog.
  expect(await daemon.metric("ready")).toBe(1);
  expect(feedings()).toBeLessThanOrEqual(before + 1);
  app.write("config.yaml", config);
  await until(() => feedings() > before + 2);
});

test("the units verify, and the service's exposure is at most 1.5", async () => {
  const units = readdirSync(DEPLOY).filter((name) => /\.(service|timer)$/.test(name));
  const verified = await execute("systemd-analyze", ["verify", ...units.map((name) => `${DEPLOY}/${name}`)]);
  expect([
    units.length,
    verified.code,
    verified.stderr.split("\n").filter((line) => line.includes("messwertd")),
  ]).toEqual([8, 0, []]);
  const { stdout } = await execute("systemd-analyze", ["security", "--offline=true", `${DEPLOY}/messwertd.service`]);
  expect(Number(/Overall exposure level.*: ([\d.]+)/.exec(stdout)[1])).toBeLessThanOrEqual(1.5);
});

test("the unit names itself in the journal, and its reload fails on a broken config", async () => {
  const unit = readFileSync(`${DEPLOY}/messwertd.service`, "utf8");
  expect(unit).toMatch(/^SyslogIdentifier=messwertd$/m);
  const app = new App({ broker: { url: (await startMosquitto()).url }, feeds: [enerchartFeed()] });
  await app.start();
  const [shell, reload] = [shellIn(app), /^ExecReload=(.*)$/m.exec(unit)[1].replace("/etc/messwertd", app.folder)];
  expect((await shell(reload)).code).toBe(0);
  app.write("config.yaml", "feeds: [");
  expect((await shell(reload)).code).toBe(78);
});

test("systemd can be asked for more time", async () => {
  const { heard, env } = await startUnderStandIn();
  const script = `import { Systemd } from "${ROOT}dist/daemon/systemd.js"; await new Systemd().extendTimeout();`;
  await execute(process.execPath, ["--input-type=module", "-e", script], { env: { ...process.env, ...env } });
  await until(() => heard.text.includes("EXTEND_TIMEOUT_USEC=60000000"));
});

test("the timers' commands make a backup and an export, and erase what is old", async () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.send(value(0, 1), value(-96 * 3650, 2));
  const shell = shellIn(app);
  for (const name of ["backup", "retention", "export", "export"]) {
    mkdirSync(app.path(`messwertd-${name}`), { recursive: true });
    const [, line] = /^ExecStart=(.*)$/m.exec(readFileSync(`${DEPLOY}/messwertd-${name}.service`, "utf8"));
    const command = line.replace(/([$%])\1/g, "$1").replace(/\/etc\/messwertd|\/var\/lib/g, app.folder);
    expect((await shell(command)).code).toBe(0);
  }
  expect(readdirSync(app.path("messwertd-backup"))).toEqual([expect.stringMatching(/^messwerte-[1-7]\.db$/)]);
  const exports = readdirSync(app.path("messwertd-export")).filter((name) => name.startsWith("changes-"));
  expect(exports.sort().map((name) => parseLines(app.read(`messwertd-export/${name}`)).length)).toEqual([1, 0]);
});

test("the alert rules name real metrics, and fire when they should", async () => {
  const app = new App({
    broker: { url: (await startMosquitto()).url },
    http: { address: "127.0.0.1:0" },
    mirror: { url: "postgres://127.0.0.1:1/unused" },
    feeds: [enerchartFeed()],
  });
  const daemon = await app.start();
  await until(() => daemon.metric('problem{code="silent"}'));
  const metrics = await (await daemon.get("/metrics")).text();
  for (const [name] of readFileSync(`${DEPLOY}/alerts.yaml`, "utf8").matchAll(/messwertd_\w+/g))
    expect(metrics).toMatch(new RegExp(`^${name}[ {]`, "m"));
  expect(await execute("promtool", ["check", "metrics"], { input: metrics })).toMatchObject({ code: 0 });
  expect(await execute("promtool", ["test", "rules", `${ROOT}test/system/alerts.test.yaml`])).toMatchObject({
    code: 0,
  });
});

test("the log is readable on a terminal", async () => {
  const app = new App({ broker: { url: (await startMosquitto()).url }, feeds: [enerchartFeed()] });
  const terminal = launch("socat", ["-u", `EXEC:${process.execPath} ${BIN} run,pty,stderr`, "-"], { cwd: app.folder });
  let text = "";
  terminal.stdout.on("data", (chunk) => {
    text += chunk;
  });
  await until(() => text.includes("ready"));
  process.kill((await app.status()).pid, "SIGTERM");
  await terminal.exited;
  expect(text).toMatch(/^\[[\d:.]+\] INFO: ready /m);
});
