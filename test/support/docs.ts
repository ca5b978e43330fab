import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { BIN, execute } from "./app.js";
import { ROOT } from "./basics.js";

/** The fenced blocks of one language in a page of the manual. */
export function blocks(page, language) {
  const fences = readFileSync(join(ROOT, page), "utf8").matchAll(/^```(\w*)\n(.*?)^```/gms);
  return [...fences].filter(([, tag]) => tag === language).map(([, , text]) => text);
}

/** A shell in the app's folder, with `messwertd` on its path. */
export function shellIn(app) {
  mkdirSync(app.path("bin"));
  symlinkSync(BIN, app.path("bin/messwertd"));
  return (script) =>
    execute("sh", ["-ec", script], {
      cwd: app.folder,
      env: { ...app.env, PATH: `${app.path("bin")}:${process.env.PATH}` },
    });
}
