import { iso, malo, range, slot } from "../support/basics.js";
import { delivery, enerchartFeed, record, telemetry, value, webhookFeed } from "../support/feeds.js";

const METERS = 200;
const DEVICES = 4;
const CORRECTED_PERCENT = 25;

export const TOKENS = range(DEVICES).map((device) => `token-${device}`);

export const FEEDS = [
  enerchartFeed(METERS),
  {
    name: "direct",
    input: "listen",
    format: "thingsboard",
    unit: "kWh",
    tokens: Object.fromEntries(TOKENS.map((token, device) => [`d${device}`, token])),
    mappings: range(DEVICES).map((device) => ({
      device: `d${device}`,
      key: "consumption",
      malo: malo(METERS + device),
    })),
  },
  { ...webhookFeed(), mappings: [{ ...webhookFeed().mappings[0], malo: malo(METERS + DEVICES) }] },
];

/** Makes messages for all three inputs, and keeps the last-wins model of them. No value is ever sent twice. */
export class Stream {
  model = new Map();
  sent = 0;
  #filled = new Map();

  constructor(random) {
    this.random = random;
  }

  portion(count) {
    const [hooks, direct] = [Math.ceil(count / 500), Math.ceil(count / 10 / DEVICES)];
    return {
      broker: range(count - hooks - direct * DEVICES).map(() => this.#next(this.random(METERS), value)),
      devices: range(DEVICES).map((device) =>
        range(direct).map(() =>
          this.#next(METERS + device, (n, consumption) => ({
            topic: "v2/t",
            payload: JSON.stringify(telemetry(n, { consumption })),
          })),
        ),
      ),
      webhook: range(hooks).map(() => this.#next(METERS + DEVICES, (n, kwh) => delivery([record(n, kwh)]))),
    };
  }

  /** Corrections mostly hit the newest values, which are the ones that may be in flight. */
  #next(meter, encode) {
    const filled = this.#filled.get(meter) ?? 0;
    const corrects = filled > 0 && this.random(100) < CORRECTED_PERCENT;
    const n = corrects ? filled - 1 - this.random(this.random(4) === 0 ? filled : Math.min(filled, 3)) : filled;
    if (!corrects) this.#filled.set(meter, filled + 1);
    const kwh = ++this.sent / 1000;
    this.model.set(`${malo(meter)} ${iso(slot(n))}`, String(kwh));
    return encode(n, kwh, meter);
  }
}
