import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { codeOf, Failure, UsageError } from "../../common/errors.js";
import { PRIVATE_MODE } from "../../common/files.js";
import { packageFile } from "../../common/package.js";
import { type CommonOptions, remark } from "../print.js";

const TEMPLATES = new Map([
  ["broker", "config.example.yaml"],
  ["listen", "deploy/config.listen.yaml"],
]);

export function run(options: CommonOptions & { input?: string }, argument: string | undefined): void {
  const file = argument ?? options.config ?? (process.env.MESSWERTD_CONFIG || "config.yaml");
  const template = TEMPLATES.get(options.input ?? "broker");
  if (!template) throw new UsageError("input: must be broker or listen");
  const text = readFileSync(packageFile(template), "utf8").replace(
    /\$\{METER_1_TOKEN\}/,
    randomBytes(16).toString("hex"),
  );
  try {
    writeFileSync(file, text, { flag: "wx", mode: PRIVATE_MODE });
  } catch (error) {
    throw codeOf(error) === "EEXIST"
      ? new Failure(`${file} exists already and was left alone; name another file`)
      : error;
  }
  const flag = file === "config.yaml" ? "" : ` --config ${file}`;
  remark(`Wrote ${file}. Put in your meters and their unit, then: messwertd check${flag} && messwertd run${flag}`);
  if (!options.input)
    remark("No broker? messwertd init --input listen writes a config for devices that connect straight to messwertd.");
}
