import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { freePort, parseLines, ROOT } from "../support/basics.js";
import { startMosquitto } from "../support/brokers.js";
import { blocks, shellIn } from "../support/docs.js";
import { execute, Site } from "../support/site.js";

/** Without what `npm run` has put there, which would steer the inner npm. */
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_/.test(name)));

async function npm(cwd, ...args) {
  const { code, stderr } = await execute("npm", args, { cwd, env });
  expect(code, stderr).toBe(0);
}

test("installed from its tarball, the README's steps lead to its exported line, and the page is served", async () => {
  const [site, broker, httpPort] = [new Site(), await startMosquitto(), await freePort()];
  await npm(ROOT, "pack", "--pack-destination", site.folder);
  await npm(
    site.folder,
    "install",
    "-g",
    "--prefix",
    site.path("global"),
    "--allow-scripts=better-sqlite3",
    `./${readdirSync(site.folder)[0]}`,
  );
  const bin = site.path("global/bin/messwertd");
  await execute(bin, ["init"], { cwd: site.folder });
  site.write(
    "config.yaml",
    site.read("config.yaml").replace(":1883", `:${broker.port}`).replace(":9583", `:${httpPort}`),
  );
  const daemon = await site.start({ bin });
  await shellIn(site)(`${/^mosquitto_pub .*/m.exec(blocks("README.md", "sh")[1])[0]} -h 127.0.0.1 -p ${broker.port}`);
  await site.untilJournalled(1);
  expect((await execute(bin, ["export"], { cwd: site.folder })).stdout).toBe(blocks("README.md", "json")[0]);
  for (const path of ["/", "/assets/main.js", "/assets/uplot.js", "/api/status"])
    expect((await daemon.get(path)).status, path).toBe(200);
}, 900_000);

test("installed from a git URL, the command and the library work", async () => {
  const site = new Site();
  site.write("package.json", JSON.stringify({ type: "module", allowScripts: { "better-sqlite3": true } }));
  await npm(site.folder, "install", `git+file://${ROOT}`);
  const demo = await execute(site.path("node_modules/.bin/messwertd"), ["demo", "--once"]);
  expect([demo.code, parseLines(demo.stdout).length]).toEqual([0, 4]);
  site.write("use.js", blocks("docs/data.md", "js")[0]);
  expect((await execute(process.execPath, [site.path("use.js")])).stdout).toContain("value format");
}, 900_000);

test.each([
  ["connect-thingsboard-direct.md", "1884", "0.31"],
  ["connect-webhook.md", "9584", "0.42"],
])("the example in %s delivers its value", async (page, port, value) => {
  const [site, free] = [new Site(), await freePort()];
  Object.assign(site.env, { HOOK_SECRET: "a", HALL_1_TOKEN: "b" });
  site.write("config.yaml", blocks(`docs/${page}`, "yaml")[0].replace(port, free));
  await site.start();
  const shell = shellIn(site);
  expect((await shell(blocks(`docs/${page}`, "sh")[0].replace(port, free))).code).toBe(0);
  expect(await site.values()).toEqual([value]);
  const query = blocks("docs/data.md", "sh")[0].replace("68283561554", (await site.lines("export"))[0].malo);
  expect((await shell(query)).stdout).toContain(`Z|${value}\n`);
});
