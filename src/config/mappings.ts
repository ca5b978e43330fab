import { KINDS, PROFILTYPEN, RICHTUNGEN } from "../canonical/types.js";
import type { Calendar } from "../common/calendar.js";
import { quote } from "../common/text.js";
import { ALL_TIME, QUARTER_HOUR, type Span } from "../common/time.js";
import type { Format } from "../formats/format.js";
import { FORMATS } from "../formats/index.js";
import type { TopicPattern } from "../formats/topic-pattern.js";
import { INTERVALS } from "../mapping/intervals.js";
import { meteringPointIn } from "../mapping/metering-point.js";
import { derivedCode, impliedObis } from "../mapping/obis.js";
import type { ConfiguredMapping, Feed, Mapping } from "../mapping/types.js";
import { unitsFor } from "../mapping/units.js";
import { topicOfMeter } from "./meter-topic.js";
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
export const MAPPING_KEYS = [
  ...["topic", "device", "key", "malo", "obis", "kind", "richtung", "export", "derive", "meter"],
  ...["valid_from", "valid_to", "last_day", "received_from", "received_to"],
  ...SHARED_KEYS,
];

type Shared = Pick<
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
const readKind = read.oneOf(KINDS);
const readRichtung = read.oneOf(RICHTUNGEN);

/** Reads the mappings of one feed, from the config and from its CSV file alike. */
export class MappingReader {
  private readonly format: Format;
  private readonly shared: Shared;
  private unitMissed = false;

  constructor(
    private readonly feedSection: Section,
    private readonly feed: Feed,
    private readonly pattern: TopicPattern | undefined,
    private readonly calendar: Calendar,
  ) {
    this.format = FORMATS[feed.format];
    this.shared = this.readShared(feedSection, DEFAULTS);
  }

  /** The mapping, and with `derive` one more for its quarter hours. None if anything about it had to be reported. */
  read(section: Section): ConfiguredMapping[] {
    const problemsBefore = section.source.problems.count;
    const meter = section.read("meter", (text) => meteringPointIn(text) ?? text);
    const [device, key] = this.readSource(section, meter);
    const malo = section.required(
      "malo",
      read.malo,
      "give the 11 digits of the market location, or remove the mapping",
    );
    const name = this.format.meterIn === "topic" ? device?.slice(device.lastIndexOf("/") + 1) : key;
    const implied = name === undefined || section.has("obis") ? undefined : impliedObis(name);
    const obis =
      implied ??
      (name === undefined
        ? section.read("obis", read.obis)
        : section.required("obis", read.obis, `${quote(name)} implies no OBIS code, so name one, such as 1-1:1.9.0`));
    let kind = section.read("kind", readKind) ?? obis?.kind;
    if (obis && !kind)
      kind = section.required(
        "kind",
        readKind,
        `${obis.code} does not tell, so write messwert (quarter hours) or zaehlerstand (register readings)`,
      );
    let richtung = section.read("richtung", readRichtung) ?? obis?.richtung;
    const derives = section.read("derive", read.yesOrNo) === true;
    if (obis && (kind === "messwert" || derives) && !richtung)
      richtung = section.required(
        "richtung",
        readRichtung,
        `${obis.code} does not make it certain, so write bezug or einspeisung`,
      );
    const shared = this.readShared(section, this.shared);
    this.checkUnit(section, shared, kind);
    if (derives && obis && (kind === "messwert" || derivedCode(obis.code) === obis.code))
      section.problem("derive", "needs a register with a code such as 1-0:1.8.0; remove it");
    if (section.has("stamped") && shared.stamped === "arrival" && kind === "messwert")
      section.problem("stamped", "arrival is only for a register, as a quarter hour needs its own time; remove it");
    const valid = this.readSpan(section, "valid_from", section.has("last_day") ? "last_day" : "valid_to");
    if (section.has("last_day")) section.forbid(["valid_to"], "last_day is set as well");
    const received = this.readSpan(section, "received_from", "received_to");
    const exported = section.read("export", read.yesOrNo) ?? true;
    if (
      section.source.problems.count > problemsBefore ||
      device === undefined ||
      key === undefined ||
      !malo ||
      !obis ||
      !kind
    )
      return [];
    const mapping: ConfiguredMapping = {
      device,
      key,
      malo,
      obis: obis.code,
      kind,
      richtung: richtung ?? "bezug",
      valid,
      received,
      exported,
      derivedFrom: undefined,
      meter: meter ?? meteringPointIn(device) ?? device,
      profiltyp: shared.profiltyp,
      unit: shared.unit,
      factor: shared.factor,
      status: shared.status,
      stamped: shared.stamped,
      toleranceSeconds: shared.toleranceSeconds,
      expectWithinHours: shared.expectWithinHours,
      interval: shared.interval,
      plausibility: shared.plausibility,
      maxKw: shared.maxKw,
    };
    if (kind === "messwert") return [shared.stamped === "arrival" ? { ...mapping, stamped: "start" } : mapping];
    // These fields do nothing for a register, so an edit of them must not count as an edit of it.
    const stamped = shared.stamped === "arrival" ? "arrival" : "start";
    const unused = { richtung: "bezug", interval: undefined } as const;
    const register: ConfiguredMapping = { ...mapping, ...unused, stamped };
    if (!derives) return [register];
    const derived = { obis: derivedCode(obis.code), kind: "messwert", stamped: "start", interval: "15m" } as const;
    return [register, { ...mapping, ...derived, derivedFrom: obis.code }];
  }

  private readSource(section: Section, meter: string | undefined): [string | undefined, string | undefined] {
    const { format, device } = this.feed;
    if (this.format.meterIn !== "topic") {
      section.forbid(["topic"], `a mapping of the ${format} format names a device and a key`);
      return [
        (device || meter) && !section.has("device")
          ? device || meter
          : section.requiredText("device", "name the device as its sender does"),
        section.requiredText("key", "name the key that holds the value"),
      ];
    }
    section.forbid(["device", "key"], `a mapping of the ${format} format names a topic`);
    const topic =
      meter && !section.has("topic")
        ? topicOfMeter(section, this.feed.topic, meter)
        : section.requiredText("topic", "name the meter's whole topic");
    if (topic && /[+#]/.test(topic))
      section.problem("topic", "a mapping names one topic, without + or #; add a mapping for each meter");
    else if (topic && this.pattern && !this.pattern.match(topic)) {
      section.problem(
        "topic",
        `${quote(topic)} would never arrive, as the feed subscribes to ${this.feed.topic}; correct one of them`,
      );
    }
    return [topic, ""];
  }

  private readShared(section: Section, inherited: Shared): Shared {
    if (this.format.describesValues) section.forbid(["stamped"], "each record of this format states its own start");
    const stamped = section.read("stamped", readStamped);
    if (stamped === "arrival" && this.feed.input !== "listen")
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

  private checkUnit(section: Section, { unit }: Shared, kind: Mapping["kind"] | undefined): void {
    if (unit && kind && !unitsFor(kind).includes(unit)) {
      section.problem("unit", `${unit} is a power, but a register holds energy; write ${unitsFor(kind).join(", ")}`);
    }
    if (unit || this.unitMissed || section.has("unit") || this.feedSection.has("unit") || this.format.describesValues)
      return;
    this.unitMissed = true;
    const { file, line } = section.place();
    this.feedSection.problem(
      "unit",
      `is missing, and the mapping at ${file}:${line} has none either. There is no default, as senders differ; compare one value with the meter's portal, then write Wh or kWh`,
    );
  }

  private readSpan(section: Section, fromKey: string, toKey: string): Span {
    if (!section.has(fromKey) && !section.has(toKey)) return ALL_TIME;
    const readTime = read.timeIn(this.calendar);
    const span = {
      from: section.read(fromKey, readTime) ?? ALL_TIME.from,
      to: section.read(toKey, toKey === "last_day" ? read.endOfDayIn(this.calendar) : readTime) ?? ALL_TIME.to,
    };
    if (span.from >= span.to)
      section.problem(
        toKey,
        toKey === "last_day"
          ? `must not be before ${fromKey}`
          : `must be later than ${fromKey}; it is the first instant that is no longer covered`,
      );
    return span;
  }
}
