import { malo, range, slot } from "./basics.js";

export const topicOf = (meter) => `energiedaten/AT${String(meter).padStart(31, "0")}/consumption`;

/** With these, every value on the raster is a row. */
export const AS_SENT = { interval: "15m", plausibility: false };

/** Meter n has the MaLo `malo(n)`. */
export function enerchartFeed(meters = 1, overrides = {}) {
  const mappings = range(meters).map((meter) => ({ topic: topicOf(meter), malo: malo(meter) }));
  return {
    name: "energiedaten",
    format: "enerchart",
    topic: "energiedaten/#",
    unit: "kWh",
    ...AS_SENT,
    mappings,
    ...overrides,
  };
}

/** An EnerChart message for the nth quarter hour after `T0`. */
export const value = (n, val, meter = 0, extra = {}) => ({
  topic: topicOf(meter),
  payload: `{"val":${val},"ts":${slot(n)}}`,
  ...extra,
});

export const telemetry = (n, values) => ({ ts: slot(n) * 1000, values });

export const METERING_POINT = "AT0010000000000000001000000000001";

export function webhookFeed(auth = { bearer_token: "hook-token" }, overrides = {}) {
  const mappings = [{ device: METERING_POINT, key: "1-1:1.9.0 P.01", malo: malo(0) }];
  return {
    name: "push",
    input: "webhook",
    format: "energiedaten-webhook",
    path: "/hook",
    auth,
    mappings,
    ...overrides,
  };
}

export function record(n, recordValue, quality = 1, overrides = {}) {
  const [timestamp, timestamp_end] = [n, n + 1].map((at) => new Date(slot(at) * 1000).toISOString());
  return {
    obis_code: "1-1:1.9.0 P.01",
    timestamp,
    timestamp_end,
    value: recordValue,
    data_quality: quality,
    unit: "kWh",
    ...overrides,
  };
}

export function delivery(records, extra = {}) {
  return JSON.stringify({
    version: "1.0",
    event: "measurement.created",
    smart_meter: { metering_point_number: METERING_POINT },
    records,
    ...extra,
  });
}

export function gatewayFeed(mappings) {
  return {
    name: "gateway",
    format: "thingsboard-gateway",
    topic: "v1/gateway/telemetry",
    unit: "kWh",
    ...AS_SENT,
    mappings,
  };
}

export const gatewayMessage = (byDevice) => ({ topic: "v1/gateway/telemetry", payload: JSON.stringify(byDevice) });

/** ThingsBoard devices that connect to the listener. */
export function listenFeed(tokens, mappings) {
  return { name: "direct", input: "listen", format: "thingsboard", unit: "kWh", tokens, mappings };
}
