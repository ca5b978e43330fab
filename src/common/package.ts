import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

/** For CommonJS libraries. `import` would first scan their source for exports, which costs up to 30 ms and 9 MB. */
export const require = createRequire(import.meta.url);

/** A file that ships with the package, by its path from the package's root. */
export function packageFile(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}

export function packageVersion(): string {
  return require("../../package.json").version;
}
