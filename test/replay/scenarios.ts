import { iso, malo, range, slot } from "../support/basics.js";
import { topicOf } from "../support/feeds.js";

// Random configs and messages for four sources: two EnerChart topics, and two devices of a gateway.

const SOURCES = 4;
export const MALOS = SOURCES + 1;
const REGISTER = 3;

const pick = (random, choices) => choices[random(choices.length)];

/** The first value of each is the usual one. */
const SIMPLE = {
  isMapped: [true, false],
  isMoved: [false, true],
  factor: [1, 2],
  tolerance_seconds: [0, 30],
  from: [undefined, 2, 100],
  to: [undefined, 4, 150, 9000],
  hasSuccessor: [false, true],
};
const JUDGED = {
  ...SIMPLE,
  tolerance_seconds: [0, 30, 449],
  interval: [undefined, "15m", "5m", "1h", "1d"],
  plausibility: [true, false],
  max_kw: [undefined, 10],
  profiltyp: ["gewerbe", "haushalt"],
  stamped: ["start", "end"],
  derive: [true, false],
};

export const randomConfig = {
  /** The same choices but for one or two. */
  edit(random, choices, isSimple) {
    const options = isSimple ? SIMPLE : JUDGED;
    const usual = Object.fromEntries(Object.entries(options).map(([field, [first]]) => [field, first]));
    const next = structuredClone(
      choices ?? {
        isSimple,
        sources: range(SOURCES).map(() => ({ ...usual })),
        isTopicRight: true,
        isFormatRight: true,
      },
    );
    for (const _ of range(1 + random(3))) {
      const field = pick(random, Object.keys(options));
      next.sources[random(SOURCES)][field] = pick(random, options[field]);
    }
    next.isTopicRight = random(8) > 0;
    next.isFormatRight = random(8) > 0;
    return next;
  },

  feeds(choices) {
    const all = mappingsOf(choices).map(({ source, from, to, ...mapping }) => ({
      ...(source < 2 ? { topic: topicOf(source) } : { device: `d${source}`, key: "e" }),
      valid_from: from === undefined ? undefined : iso(slot(from)),
      valid_to: to === undefined ? undefined : iso(slot(to)),
      ...mapping,
    }));
    const common = { unit: "kWh", ...(choices.isSimple && { interval: "15m", plausibility: false }) };
    return [
      {
        name: "portal",
        format: "enerchart",
        topic: "energiedaten/#",
        ...common,
        mappings: all.filter(({ topic }) => topic),
      },
      {
        name: "gateway",
        format: choices.isFormatRight ? "thingsboard-gateway" : "thingsboard",
        topic: choices.isTopicRight ? "gw/{device}" : "gv/{device}",
        ...common,
        mappings: all.filter(({ device }) => device),
      },
    ];
  },
};

/** One source at a time can have the spare MaLo: in place of its own, or as the next tenant's. */
function mappingsOf({ sources, isSimple }) {
  const spareGoesTo = sources.findIndex(({ isMoved, hasSuccessor, to }) => isMoved || (hasSuccessor && to));
  return sources.flatMap(({ isMapped, isMoved, hasSuccessor, derive, from, to, ...fields }, source) => {
    if (!isMapped) return [];
    const isRegister = source === REGISTER && !isSimple;
    const mapping = {
      source,
      ...fields,
      obis: isRegister ? "1.8.0" : "1-1:1.9.0",
      derive: isRegister ? derive : undefined,
    };
    const own = {
      ...mapping,
      malo: malo(isMoved && source === spareGoesTo ? SOURCES : source),
      from,
      to: to > (from ?? 0) ? to : undefined,
    };
    return source === spareGoesTo && !isMoved && own.to
      ? [own, { ...mapping, malo: malo(SOURCES), from: own.to }]
      : [own];
  });
}

/** A run of readings of one or two sources. Each message also lists what it says, for `simpleRows`. */
export function randomMessages(random, isSimple) {
  const source = random(SOURCES);
  const first = pick(random, [0, 0, 90, 96, random(200)]);
  const pace = isSimple ? 1 : pick(random, [1, 1, 1, 1 / 3, 4, 96]);
  const length = pace === 96 ? 1 + random(3) : pick(random, [1, 2, 5, 12, 30]);
  const reading = (from, n) => {
    const ts = Math.round(slot(n)) + (random(12) === 0 ? pick(random, [13, isSimple ? 40 : 300]) : 0);
    if (isSimple) return { source: from, ts, val: random(3) };
    const usual = from === REGISTER ? 8200 + Math.round(n) : random(4);
    return { source: from, ts, val: random(10) > 0 ? usual : pick(random, [0, 21_500, 9e7, n]).toFixed(0) };
  };
  return range(length).map((i) => {
    const readings = [source, ...(source >= 2 && random(3) === 0 ? [5 - source] : [])].map((from) =>
      reading(from, first + i * pace),
    );
    const [{ ts, val }] = readings;
    const devices = Object.fromEntries(
      readings.map((one) => [`d${one.source}`, [{ ts: one.ts * 1000, values: { e: one.val, rssi: 1 } }]]),
    );
    const message =
      source < 2
        ? { topic: topicOf(source), payload: JSON.stringify({ val, ts }) }
        : { topic: "gw/1", payload: JSON.stringify(devices) };
    if (random(30) === 0) return { ...message, payload: "{", readings: [] };
    const order = {
      retain: pick(random, ["no", "no", "no", "published", "replayed"]),
      duplicate: random(6) === 0,
      connection: 1 + random(2),
    };
    return { ...message, ...(!isSimple && order), readings };
  });
}

/** The export, worked out with none of the product's code. */
export function simpleRows(choices, messages) {
  const rows = new Map();
  for (const { source, ts, val } of messages.flatMap(({ readings }) => readings))
    for (const { from = -Infinity, to = Infinity, ...mapping } of mappingsOf(choices)) {
      const time = Math.round(ts / 900) * 900;
      const arrives = mapping.source === source && (source < 2 || (choices.isTopicRight && choices.isFormatRight));
      if (arrives && Math.abs(ts - time) <= mapping.tolerance_seconds && time >= slot(from) && time < slot(to))
        rows.set(`${mapping.malo} ${iso(time)}`, val * mapping.factor);
    }
  return [...rows].map((row) => row.join(" ")).sort();
}
