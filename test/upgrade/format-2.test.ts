import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { parseLines, ROOT } from "../support/basics.js";

const FOLDER = join(ROOT, "testdata/format-2");
const unzip = (name) => gunzipSync(readFileSync(join(FOLDER, `${name}.gz`)));
const recorded = (name) => parseLines(String(unzip(`outputs/${name}`)));

test("a backup of format 2 is sound, gives what it gave, and follows from its journal", async () => {
  const app = new App();
  copyFileSync(join(ROOT, "testdata/format-1/config.yaml"), app.path("config.yaml"));
  copyFileSync(join(FOLDER, "early.cursor"), app.path("early.cursor"));
  writeFileSync(app.path("backup.db"), unzip("backup.db"));
  expect(await app.run("restore", "backup.db")).toMatchObject({ code: 0 });
  expect(await app.run("verify")).toMatchObject({ code: 0 });
  expect(await app.lines("export")).toEqual(recorded("export"));
  expect(await app.lines("export", "--kind", "zaehlerstand")).toEqual(recorded("registers"));
  expect(await app.lines("export", "--cursor-file", "early.cursor")).toEqual(recorded("changes"));
  expect(await app.lines("history", "--json")).toMatchObject(recorded("history"));
  expect(await app.lines("rejects", "--json")).toMatchObject(recorded("rejects"));
  expect(await app.run("replay", "--all")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("No row differs"),
  });
});
