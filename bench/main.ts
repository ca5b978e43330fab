import { cpus, tmpdir, totalmem } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { cleanUp } from "../test/support/cleanup.js";
import { direct } from "./direct.js";
import { intake } from "./intake.js";
import { peers } from "./peers.js";
import { replay } from "./replay.js";
import { config, largeStore, pull, queries } from "./scale.js";
import { upkeep } from "./upkeep.js";

const PARTS = { intake, replay, peers, direct, pull, config, large: largeStore, queries, upkeep };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    peer: { type: "string" },
    released: { type: "string" },
    scratch: { type: "string", default: join(tmpdir(), "messwertd-bench-node-red") },
    days: { type: "string", default: "365" },
    runs: { type: "string", default: "5" },
    seed: { type: "string", default: String(Date.now() % 1_000_000) },
  },
});
const unknown = positionals.find((name) => !(name in PARTS));
if (unknown) throw new Error(`${unknown} is not one of ${Object.keys(PARTS).join(", ")}`);
const options = {
  peer: values.peer,
  released: values.released && resolve(values.released),
  scratch: resolve(values.scratch),
  days: Number(values.days),
  runs: Number(values.runs),
  seed: Number(values.seed),
};

// With this set, every Node process starts by reading all certificates, which takes 30 ms.
delete process.env.NODE_EXTRA_CA_CERTS;
process.once("SIGINT", () => void cleanUp().then(() => process.exit(130)));
console.log(
  `${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}; seed ${options.seed}, medians of ${options.runs}`,
);
if (!options.peer) console.log("Node-RED is left out. To include it, give the folder of its flow: --peer FOLDER");
for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) await cleanUp(() => PARTS[name](options));
