import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./basics.js";

/** Third-party fixtures are not part of the repository. They are looked for in a folder beside it. */
const FOLDER = process.env.MESSWERTD_FIXTURES ?? join(ROOT, "../shared");

export function externalFixtures(name) {
  const folder = join(FOLDER, name);
  const present = existsSync(folder);
  if (!present)
    process.stderr.write(
      `Skipped the tests on the ${name} fixtures: set MESSWERTD_FIXTURES to the folder that holds ${name}/.\n`,
    );
  return { present, folder, read: (file) => readFileSync(join(folder, file)) };
}
