import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { App, execute } from "../support/app.js";
import { freePort, parseLines, ROOT } from "../support/basics.js";
import { startMosquitto } from "../support/brokers.js";
import { blocks, shellIn } from "../support/docs.js";

/** Without what `npm run` has put there, which would steer the inner npm. */
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_/.test(name)));

async function npm(cwd, ...args) {
  const { code, stderr } = await execute("npm", args, { cwd, env });
  expect(code, stderr).toBe(0);
}

test("installed from its tarball, the README's steps lead to its exported line, and the page is served", async () => {
  const [app, broker, httpPort] = [new App(), await startMosquitto(), await freePort()];
  await npm(ROOT, "pack", "--pack-destination", app.folder);
  await npm(
    app.folder,
    "install",
    "-g",
    "--prefix",
    app.path("global"),
    "--allow-scripts=better-sqlite3",
    `./${readdirSync(app.folder)[0]}`,
  );
  const bin = app.path("global/bin/messwertd");
  await execute(bin, ["init"], { cwd: app.folder });
  app.write(
    "config.yaml",
    app.read("config.yaml").replace(":1883", `:${broker.port}`).replace(":9583", `:${httpPort}`),
  );
  const daemon = await app.start({ bin });
  await shellIn(app)(`${/^mosquitto_pub .*/m.exec(blocks("README.md", "sh")[1])[0]} -h 127.0.0.1 -p ${broker.port}`);
  await app.untilJournalled(1);
  expect((await execute(bin, ["export"], { cwd: app.folder })).stdout).toBe(blocks("README.md", "json")[0]);
  for (const path of ["/", "/assets/main.js", "/assets/uplot.js", "/api/status"])
    expect((await daemon.get(path)).status, path).toBe(200);
}, 900_000);

test("installed from a git URL, the command and the library work", async () => {
  const app = new App();
  app.write("package.json", JSON.stringify({ type: "module", allowScripts: { "better-sqlite3": true } }));
  await npm(app.folder, "install", `git+file://${ROOT}`);
  const demo = await execute(app.path("node_modules/.bin/messwertd"), ["demo", "--once"]);
  expect([demo.code, parseLines(demo.stdout).length]).toEqual([0, 4]);
  app.write("use.js", blocks("docs/data.md", "js")[0]);
  expect((await execute(process.execPath, [app.path("use.js")])).stdout).toContain("value format");
}, 900_000);

test("a git URL installs globally with --install-links, and without it is refused with that advice", async () => {
  const app = new App();
  const install = [
    "install",
    "-g",
    "--prefix",
    app.path("global"),
    "--allow-scripts=better-sqlite3",
    `git+file://${ROOT}`,
  ];
  expect(await execute("npm", install, { cwd: app.folder, env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("with --install-links"),
  });
  await npm(app.folder, ...install, "--install-links");
  const demo = await execute(app.path("global/bin/messwertd"), ["demo", "--once"]);
  expect([demo.code, parseLines(demo.stdout).length]).toEqual([0, 4]);
}, 900_000);

test.each([
  ["thingsboard.md", "1884", "0.31"],
  ["energiedaten.md", "9584", "0.42"],
])("the example in %s delivers its value", async (page, port, value) => {
  const [app, free] = [new App(), await freePort()];
  Object.assign(app.env, { HOOK_SECRET: "a", HALL_1_TOKEN: "b" });
  const config = blocks(`docs/${page}`, "yaml").find((text) => text.includes(port));
  app.write("config.yaml", config.replace(port, free));
  await app.start();
  const shell = shellIn(app);
  expect((await shell(blocks(`docs/${page}`, "sh")[0].replace(port, free))).code).toBe(0);
  expect(await app.values()).toEqual([value]);
  const query = blocks("docs/data.md", "sh")[0].replace("68283561554", (await app.lines("export"))[0].malo);
  expect((await shell(query)).stdout).toContain(`Z|${value}\n`);
});
