import { KINDS, RICHTUNGEN } from "../canonical/types.js";
import type { Calendar } from "../common/calendar.js";
import { getOrAdd } from "../common/collections.js";
import { quote } from "../common/text.js";
import { ALL_TIME, type Span } from "../common/time.js";
import type { Format } from "../formats/format.js";
import { FORMATS } from "../formats/index.js";
import { meteringPointIn } from "../mapping/metering-point.js";
import { derivedCode, impliedObis, type Obis } from "../mapping/obis.js";
import type { ConfiguredMapping, Mapping } from "../mapping/types.js";
import { unitsFor } from "../mapping/units.js";
import { readSource } from "./mapping-source.js";
import * as read from "./readers.js";
import type { Section } from "./section.js";
import { readShared, SHARED_KEYS, type Shared } from "./shared-fields.js";
import type { FeedSection } from "./types.js";

export const MAPPING_KEYS = [
  ...["topic", "device", "key", "malo", "obis", "kind", "richtung", "export", "derive", "meter"],
  ...["valid_from", "valid_to", "last_day", "received_from", "received_to"],
  ...SHARED_KEYS,
];

const readKind = read.oneOf(KINDS);
const readRichtung = read.oneOf(RICHTUNGEN);

/** Reads the mappings of one feed, from the config and from its CSV file alike. */
export class MappingReader {
  private readonly format: Format;
  private readonly shared: Shared;
  /** By name. A fleet has few, and its mappings then share their codes' text. */
  private readonly impliedCodes = new Map<string, Obis | undefined>();
  private unitMissed = false;

  constructor(
    private readonly owner: FeedSection,
    private readonly calendar: Calendar,
  ) {
    this.format = FORMATS[owner.feed.format];
    this.shared = readShared(owner.section, owner.feed);
  }

  /** The mapping, and with `derive` one more for its quarter hours. None if anything about it had to be reported. */
  read(section: Section): ConfiguredMapping[] {
    const problemsBefore = section.source.problems.count;
    const meter = section.read("meter", (text) => meteringPointIn(text) ?? text);
    const [device, key] = readSource(section, this.owner, meter);
    const malo = section.required(
      "malo",
      read.malo,
      "give the 11 digits of the market location, or remove the mapping",
    );
    const name = this.format.meterIn === "topic" ? device?.slice(device.lastIndexOf("/") + 1) : key;
    const obis = this.readObis(section, name);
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
    const shared = readShared(section, this.owner.feed, this.shared);
    this.checkUnit(section, shared, kind);
    if (derives && obis && (kind === "messwert" || derivedCode(obis.code) === obis.code))
      section.problem("derive", "needs a register with a code such as 1-0:1.8.0; remove it");
    if (section.has("stamped") && shared.stamped === "arrival" && kind === "messwert")
      section.problem("stamped", "arrival is only for a register, as a quarter hour needs its own time; remove it");
    const valid = this.readSpan(section, "valid_from", section.has("last_day") ? "last_day" : "valid_to");
    if (section.has("last_day")) section.forbid(["valid_to"], "last_day is set as well");
    const received = this.readSpan(section, "received_from", "received_to");
    const exported = section.read("export", read.yesOrNo) ?? true;
    const isSound = section.source.problems.count === problemsBefore;
    if (!isSound || device === undefined || key === undefined || !malo || !obis || !kind) return [];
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

  private readObis(section: Section, name: string | undefined): Obis | undefined {
    if (name === undefined || section.has("obis")) return section.read("obis", read.obis);
    return (
      getOrAdd(this.impliedCodes, name, () => impliedObis(name)) ??
      section.problem("obis", `is missing; ${quote(name)} implies no OBIS code, so name one, such as 1-1:1.9.0`)
    );
  }

  private checkUnit(section: Section, { unit }: Shared, kind: Mapping["kind"] | undefined): void {
    if (unit && kind && !unitsFor(kind).includes(unit)) {
      section.problem("unit", `${unit} is a power, but a register holds energy; write ${unitsFor(kind).join(", ")}`);
    }
    if (unit || this.unitMissed || section.has("unit") || this.owner.section.has("unit") || this.format.describesValues)
      return;
    this.unitMissed = true;
    const { file, line } = section.place();
    this.owner.section.problem(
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
