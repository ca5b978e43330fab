import { PROFILTYPEN } from "../canonical/types.js";
import { QUARTER_HOUR } from "../common/time.js";
import { FORMATS } from "../formats/index.js";
import { INTERVALS } from "../mapping/intervals.js";
import type { ConfiguredMapping, Feed } from "../mapping/types.js";
import * as read from "./readers.js";
import type { Section } from "./section.js";

/** The fields that a feed can set for all its mappings. */
export const SHARED_KEYS = [
  "profiltyp",
  "unit",
  "factor",
  "status",
  "stamped",
  "tolerance_seconds",
  "expect_within_hours",
  "interval",
  "plausibility",
  "max_kw",
];

export type Shared = Pick<
  ConfiguredMapping,
  | "profiltyp"
  | "unit"
  | "factor"
  | "status"
  | "stamped"
  | "toleranceSeconds"
  | "expectWithinHours"
  | "interval"
  | "plausibility"
  | "maxKw"
>;

const DEFAULTS: Shared = {
  profiltyp: "unbekannt",
  unit: undefined,
  factor: "1",
  status: "vorlaeufig",
  stamped: "start",
  toleranceSeconds: 0,
  expectWithinHours: 48,
  interval: undefined,
  plausibility: true,
  maxKw: undefined,
};
const readProfiltyp = read.oneOf(PROFILTYPEN);
const readStamped = read.oneOf(["start", "end", "arrival"] as const);
const readTolerance = read.integerFrom(0, QUARTER_HOUR / 2 - 1);
const readHours = read.numberFrom(0, 100_000);
const readInterval = read.oneOf(INTERVALS);
const readMaxKw = read.numberFrom(0.001, 1e12);

export function readShared(section: Section, feed: Feed, inherited = DEFAULTS): Shared {
  if (FORMATS[feed.format].describesValues)
    section.forbid(["stamped"], "each record of this format states its own start");
  const stamped = section.read("stamped", readStamped);
  if (stamped === "arrival" && feed.input !== "listen")
    section.problem("stamped", "arrival needs input: listen, as a broker may deliver a message hours late");
  return {
    profiltyp: section.read("profiltyp", readProfiltyp) ?? inherited.profiltyp,
    unit: section.read("unit", read.unit) ?? inherited.unit,
    factor: section.read("factor", read.factor) ?? inherited.factor,
    status: section.read("status", read.status) ?? inherited.status,
    stamped: stamped ?? inherited.stamped,
    toleranceSeconds: section.read("tolerance_seconds", readTolerance) ?? inherited.toleranceSeconds,
    expectWithinHours: section.read("expect_within_hours", readHours) ?? inherited.expectWithinHours,
    interval: section.read("interval", readInterval) ?? inherited.interval,
    plausibility: section.read("plausibility", read.yesOrNo) ?? inherited.plausibility,
    maxKw: section.read("max_kw", readMaxKw) ?? inherited.maxKw,
  };
}
