import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./basics.js";
import { BIN, execute } from "./site.js";

/** The fenced blocks of one language in a page of the manual. */
export function blocks(page, language) {
  const fences = readFileSync(join(ROOT, page), "utf8").matchAll(/^```(\w*)\n(.*?)^```/gms);
  return [...fences].filter(([, tag]) => tag === language).map(([, , text]) => text);
}

/** A shell in the site's folder, with `messwertd` on its path. */
export function shellIn(site) {
  mkdirSync(site.path("bin"));
  symlinkSync(BIN, site.path("bin/messwertd"));
  return (script) =>
    execute("sh", ["-ec", script], {
      cwd: site.folder,
      env: { ...site.env, PATH: `${site.path("bin")}:${process.env.PATH}` },
    });
}
