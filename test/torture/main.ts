import { parseArgs } from "node:util";
import { cleanUp } from "../support/cleanup.js";
import { BROKERS, torture } from "./torture.js";

const option = (value) => ({ type: "string", default: String(value) });
const { values } = parseArgs({
  options: { seed: option(1), messages: option(1_000_000), faults: option(200), broker: option("mosquitto") },
});
const { broker } = values;
if (!Object.hasOwn(BROKERS, broker)) throw new Error(`--broker is one of ${Object.keys(BROKERS).join(", ")}`);
const [seed, messages, faults] = [values.seed, values.messages, values.faults].map(Number);

process.once("SIGINT", () => void cleanUp().then(() => process.exit(130)));
const onProgress = (done) => done % 20 === 0 && console.error(`${done} of ${faults} faults`);
const result = await cleanUp(() => torture({ seed, messages, faults, broker, onProgress }));
console.log({ broker, seed, ...result });
process.exit(result.lost + result.stale + result.unexpected === 0 && result.integrity === "ok" ? 0 : 1);
