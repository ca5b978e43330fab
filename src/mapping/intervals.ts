import { DAY, HOUR, QUARTER_HOUR, type Seconds } from "../common/time.js";

/** A local day can also be an hour shorter or longer. */
export const INTERVAL_SECONDS = { "1m": 60, "3m": 180, "5m": 300, "15m": 900, "30m": 1800, "1h": HOUR, "1d": DAY };
export type Interval = keyof typeof INTERVAL_SECONDS;
export const INTERVALS = Object.keys(INTERVAL_SECONDS) as Interval[];

/** How far apart the stamps may be. It is a quarter hour for longer intervals too, as a customer can opt in any day. */
export function rasterOf(interval: Interval | undefined): Seconds {
  return interval ? Math.min(QUARTER_HOUR, INTERVAL_SECONDS[interval]) : QUARTER_HOUR;
}
