import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { Calendar } from "../src/common/calendar.js";
import { App, execute } from "./support/app.js";
import { parseLines, ROOT } from "./support/basics.js";
import { blocks, shellIn } from "./support/docs.js";
import { enerchartFeed, value } from "./support/feeds.js";
import { OfflineApp } from "./support/offline-app.js";

const read = (path) => readFileSync(join(ROOT, path), "utf8");

test("the how-to page's commands run, and do what it says", async () => {
  const topic = "energiedaten/AT0010000000000000001000000000001/consumption";
  const app = new OfflineApp([enerchartFeed(0, { mappings: [{ topic, malo: "68283561554" }] })]);
  const yesterday = new Calendar("Europe/Berlin").startOfDay(Date.now() / 1000, -1);
  const at = (ts, val) => ({ topic, payload: JSON.stringify({ ts, val }) });
  app.send(at(1_742_079_600, 1), at(1_742_079_600, 2), at(yesterday, 0.31), at(yesterday + 1, 1), value(0, 7, 9));
  app.write("meters.csv", blocks("docs/how-to.md", "csv")[0]);
  app.remap({ ...app.config.feeds[0], mappings_file: "meters.csv" });
  const shell = shellIn(app);
  let printed = "";
  for (const script of blocks("docs/how-to.md", "sh")) {
    const { code, stdout, stderr } = await shell(script);
    // The month to bill has one value.
    expect(code, script + stderr).toBe(/totals.*--fail/.test(script) ? 1 : 0);
    printed += stdout;
  }
  expect(printed).toMatch(/,0\.31,vorlaeufig.*MISSING.*RECEIVED.*off_raster.*no mapping.*2 mappings/s);
  expect(parseLines(app.read("yesterday.jsonl")).filter(({ status }) => status !== "fehlend")).toHaveLength(1);
  expect(parseLines(app.read("changes-1.jsonl")).map((row) => row.value)).toEqual(["2", "0.31"]);
  expect(app.read("new-meters.csv")).toContain(value(0, 7, 9).topic);
  expect([app.read("values.csv"), app.read("for-excel.csv")]).toEqual([
    expect.stringContaining(",0.31,"),
    expect.stringContaining(";0,31;"),
  ]);
  app.remap(enerchartFeed(0, { mappings: load(blocks("docs/how-to.md", "yaml")[0]) }));
  expect(app.loaded.feeds[0].mappings).toHaveLength(4);
});

test("the import page's commands run, and print what it shows", async () => {
  const point = "AT0010000000000000001000000000001";
  const app = new OfflineApp([
    enerchartFeed(0, { mappings: [{ topic: `energiedaten/${point}/consumption`, malo: "68283561554" }] }),
  ]);
  const rows = ["22:30;10.06.2025 22:45;0,285", "22:45;10.06.2025 23:00;0,07", "23:00;10.06.2025 23:15;0,1"];
  app.write(
    "portal-2025.csv",
    `Zählpunkt;${point}\nVon;Bis;Verbrauch [kWh]\n${rows.map((row) => `10.06.2025 ${row}\n`).join("")}`,
  );
  const { code, stdout, stderr } = await shellIn(app)(blocks("docs/import.md", "sh")[0]);
  expect(code, stderr).toBe(0);
  expect(stdout).toContain(blocks("docs/import.md", "")[0]);
  expect(stdout).toMatch(/import 1 "from the grid operator".*set "letter of 3 July".*withdraw "meter fault"/s);
  expect(app.rows().map((row) => row.value)).toEqual(["0.31"]);
});

test.each([
  ["energiedaten.md", 3],
  ["thingsboard.md", 2],
])("the configs in %s load", async (page, count) => {
  const configs = blocks(`docs/${page}`, "yaml");
  expect(configs).toHaveLength(count);
  for (const config of configs) {
    const app = new App();
    app.write("config.yaml", config);
    Object.assign(app.env, { API_KEY: "c", HOOK_SECRET: "a", HALL_1_TOKEN: "b" });
    expect(await app.run("check")).toMatchObject({ code: 0, stderr: "" });
  }
});

test("the library's example prints what it says", async () => {
  const { stdout } = await execute(process.execPath, ["--input-type=module", "-e", blocks("docs/data.md", "js")[0]], {
    cwd: ROOT,
  });
  expect(stdout).toBe(`${blocks("docs/data.md", "json")[0].split("\n")[1]} false\nvalue format\n`);
});

test("every link in the manual leads to a page and a heading", () => {
  const broken = [];
  for (const page of [
    "README.md",
    "CHANGELOG.md",
    ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`),
  ].filter((name) => name.endsWith(".md"))) {
    for (const [link, file, anchor] of read(page).matchAll(/\]\(([^)#]*)#?([^)]*)\)/g)) {
      const target = file ? join(dirname(page), file) : page;
      const anchors = () =>
        [...read(target).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
          title
            .toLowerCase()
            .replace(/[^\w -]/g, "")
            .replaceAll(" ", "-"),
        );
      if (!existsSync(join(ROOT, target)) || (anchor && !anchors().includes(anchor))) broken.push(`${page}: ${link}`);
    }
  }
  expect(broken).toEqual([]);
});

test("the architecture page lists the folders, and each imports only from those above it", () => {
  const layers = [.../## Folders(.*?)## /s.exec(read("docs/architecture.md"))[1].matchAll(/^\| `(\w+)` \|/gm)].map(
    ([, name]) => name,
  );
  expect(layers.toSorted()).toEqual(readdirSync(join(ROOT, "src")).sort());
  const layerOf = (file) => layers.indexOf(file.split("/")[0]);
  const upward = [];
  for (const file of readdirSync(join(ROOT, "src"), { recursive: true }).filter((name) => name.endsWith(".ts"))) {
    for (const [, target] of read(`src/${file}`).matchAll(/(?:from |import\()"(\.[^"]+)"/g)) {
      if (layerOf(relative("/", join("/", dirname(file), target))) > layerOf(file))
        upward.push(`${file} imports ${target}`);
    }
  }
  expect(upward).toEqual([]);
});
