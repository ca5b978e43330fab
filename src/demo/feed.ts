import { readFileSync } from "node:fs";
import type { Calendar, LocalDay } from "../common/calendar.js";
import { packageFile } from "../common/package.js";
import { DAY, HOUR, QUARTER_HOUR, type Seconds } from "../common/time.js";

interface SampleMessage {
  topic: string;
  payload: string;
}

/** Local hours of one day, which is counted back from today. */
interface Episode {
  daysAgo: number;
  hours: [number, number];
}

interface Meter {
  /** An EnerChart topic, or a device of the gateway with its register's first reading. */
  topic?: string;
  device?: string;
  register?: number;
  profile: string;
  peakWatts: number;
  gaps?: Episode[];
  /** First sent as a flat estimate, and corrected later. */
  estimated?: Episode[];
  /** Sent as an error code. */
  spikes?: Episode[];
  silentForDays?: number;
  /** In place of quarter hours. */
  sends?: "days" | "register";
}

interface Sample {
  days: number;
  /** The share of the peak load in each local hour. */
  profiles: Record<string, { weekday: number[]; weekend?: number[]; noise: number; dailyNoise: number }>;
  meters: Meter[];
  /** Sent as they are, with `{ts}` standing for the last midnight. */
  oddities: SampleMessage[];
}

const ERROR_CODE = 2 ** 32 - 1;

/** The sample feed up to the last midnight, a day at a time as a grid operator sends it, with corrections at the end. */
export function sampleFeed(calendar: Calendar, now: Seconds): SampleMessage[] {
  const sample: Sample = JSON.parse(readFileSync(packageFile("testdata/demo/feed.json"), "utf8"));
  const today = calendar.startOfDay(now);
  const days = calendar.days({ from: calendar.startOfDay(now, -sample.days), to: today });
  const random = seededRandom();
  const messages: SampleMessage[] = [];
  const corrections: SampleMessage[] = [];
  for (const [index, day] of days.entries()) {
    const daysAgo = days.length - index;
    for (const meter of sample.meters.filter(({ silentForDays = 0 }) => daysAgo > silentForDays)) {
      const isDuring = (episodes: Episode[] | undefined, { time }: Value): boolean => {
        const hour = (time - day.from) / HOUR;
        return (episodes ?? []).some((one) => one.daysAgo === daysAgo && hour >= one.hours[0] && hour < one.hours[1]);
      };
      const values = dayOfValues(sample, meter, day, random).filter((value) => !isDuring(meter.gaps, value));
      const isEstimated = (value: Value): boolean => isDuring(meter.estimated, value);
      const whAsSent = (value: Value): number => {
        if (isDuring(meter.spikes, value)) return ERROR_CODE;
        return isEstimated(value) ? Math.round(meter.peakWatts / 10) : value.wh;
      };
      const sent = encode(
        meter,
        values.map((value) => ({ ...value, wh: whAsSent(value) })),
      );
      // At-least-once delivery: now and then a message comes twice.
      messages.push(...sent.flatMap((message) => (random() < 0.01 ? [message, message] : [message])));
      corrections.push(...encode(meter, values.filter(isEstimated)));
    }
  }
  return [
    ...messages,
    ...sample.oddities.map(({ topic, payload }) => ({ topic, payload: payload.replace("{ts}", String(today)) })),
    ...corrections,
  ];
}

interface Value {
  time: Seconds;
  wh: number;
  registerWh: number;
}

function dayOfValues({ profiles }: Sample, meter: Meter, day: LocalDay, random: () => number): Value[] {
  const { weekday, weekend = weekday, noise, dailyNoise } = profiles[meter.profile] as Sample["profiles"][string];
  const shape = new Date(day.date).getUTCDay() % 6 === 0 ? weekend : weekday;
  const level = 1 - dailyNoise * random();
  const values: Value[] = [];
  for (let time = day.from; time < day.to; time += QUARTER_HOUR) {
    const hour = ((time - day.from) % DAY) / HOUR;
    const [before, after] = [shape[Math.floor(hour)] as number, shape[Math.ceil(hour) % 24] as number];
    const share = (before + (after - before) * (hour % 1)) * level * (1 + noise * (3 * random() ** 3 - 0.75));
    const wh = Math.round((meter.peakWatts * share) / 4);
    values.push({ time, wh, registerWh: meter.register ?? 0 });
    meter.register = (meter.register ?? 0) + wh;
  }
  return values;
}

function encode({ topic, device, sends }: Meter, quarterHours: Value[]): SampleMessage[] {
  const total = quarterHours.reduce((sum, { wh }) => sum + wh, 0);
  const values = sends === "days" ? quarterHours.slice(0, 1).map((first) => ({ ...first, wh: total })) : quarterHours;
  if (topic !== undefined) return values.map(({ time, wh }) => ({ topic, payload: `{"val": ${wh}.0, "ts": ${time}}` }));
  const telemetry = values.map(({ time, wh, registerWh }) => ({
    ts: time * 1000,
    values:
      sends === "register"
        ? { total: registerWh / 1000 }
        : { consumption: wh / 1000, ...(time % HOUR === 0 && { total: registerWh / 1000 }) },
  }));
  return values.length === 0
    ? []
    : [{ topic: "v1/gateway/telemetry", payload: JSON.stringify({ [device as string]: telemetry }) }];
}

/** The same numbers at every run. */
function seededRandom(): () => number {
  const modulus = 2 ** 31 - 1;
  let state = 2026;
  return () => {
    state = (state * 48_271) % modulus;
    return state / modulus;
  };
}
