import { parseArgs } from "node:util";
import { cleanUp } from "../support/cleanup.js";
import { torture } from "./torture.js";

const option = (value) => ({ type: "string", default: String(value) });
const { values } = parseArgs({ options: { seed: option(1), messages: option(1_000_000), faults: option(200) } });
const [seed, messages, faults] = [values.seed, values.messages, values.faults].map(Number);

process.once("SIGINT", () => void cleanUp().then(() => process.exit(130)));
const onProgress = (done) => done % 20 === 0 && console.error(`${done} of ${faults} faults`);
const result = await cleanUp(() => torture({ seed, messages, faults, onProgress }));
console.log({ seed, ...result });
process.exit(result.lost + result.stale + result.unexpected === 0 && result.integrity === "ok" ? 0 : 1);
