import { existsSync } from "node:fs";
import { EXIT_CONFIG, Failure } from "../common/errors.js";

const SYSTEM_CONFIG = "/etc/messwertd/config.yaml";

export function findConfig(flag: string | undefined): string {
  const file =
    flag ?? (process.env.MESSWERTD_CONFIG || ["config.yaml", SYSTEM_CONFIG].find((path) => existsSync(path)));
  if (file !== undefined) return file;
  const tried = `there is no ./config.yaml, and no ${SYSTEM_CONFIG} that this user can see`;
  throw new Failure(`no config: ${tried}; pass --config FILE, or make one with: messwertd init`, EXIT_CONFIG);
}
