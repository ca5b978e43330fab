// Builds the package for npm. For a git URL, npm first installs the clone's tools with an npm of its own, which
// inherits -g: it leaves the tools out, and installs the clone itself in the package's place.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";

const { env } = process;
const isGlobal = env.npm_config_global === "true" || env.npm_config_location === "global";

if (isGlobal && !existsSync("node_modules/typescript")) {
  if (env._PACOTE_NO_PREPARE_ && env.npm_config_install_links !== "true") {
    console.error("npm would install only a link to a temporary clone; run the same command with --install-links");
    process.exit(1);
  }
  // npm refuses --allow-scripts in a project, and this install runs no script anyway.
  delete env.npm_config_allow_scripts;
  execSync("npm ci --global=false --location=project --include=dev --ignore-scripts", { stdio: "inherit" });
}
execSync("tsc", { stdio: "inherit" });
