import { groupBy } from "../common/collections.js";
import { quote } from "../common/text.js";
import { overlap } from "../common/time.js";
import { rasterOf } from "../mapping/intervals.js";
import { meteringPointIn } from "../mapping/metering-point.js";
import type { ConfiguredMapping } from "../mapping/types.js";
import { formatPlace, type Place, type Problems } from "./problems.js";

export interface PlacedMapping extends Place {
  feed: string;
  mapping: ConfiguredMapping;
}

const BY_TIME = "remove one, or separate them with valid_from and valid_to";
const BY_ARRIVAL = "if the sender changed how it stamps, separate them with received_from and received_to";

/** What to say of the later of two mappings. `place` is where the earlier stands. */
type Describe = (later: PlacedMapping, earlier: PlacedMapping, place: string) => string;

/** Reports mappings that compete for a source, for a series, or for a MaLo's place in the export. */
export function checkOverlaps(all: PlacedMapping[], problems: Problems): void {
  const reported = new Set<string>();
  const report = (pairs: Iterable<[PlacedMapping, PlacedMapping]>, describe: Describe): void => {
    for (const [one, other] of pairs) {
      const [earlier, later] = one.file === other.file && one.line < other.line ? [one, other] : [other, one];
      if (!reported.has(formatPlace(later))) problems.add(later, describe(later, earlier, formatPlace(earlier)));
      reported.add(formatPlace(later));
    }
  };
  const readers = all.filter(({ mapping }) => !mapping.derivedFrom).map(byStamp);
  for (const ofDevice of rivals(readers, ({ mapping }) => mapping.device))
    for (const group of rivals(ofDevice, ({ feed, mapping }) => `${feed}\0${mapping.key}`))
      report(overlapping(group), sameSource);
  for (const ofMalo of rivals(all, ({ mapping }) => mapping.malo)) {
    for (const group of rivals(ofMalo, ({ mapping }) => mapping.obis))
      report(overlapping(group, areChannels), sameSeries);
    const exported = ofMalo.filter(({ mapping }) => mapping.exported);
    for (const group of rivals(exported, ({ mapping }) => mapping.kind)) report(exportedTogether(group), sameExport);
  }
}

const sameSource: Describe = ({ mapping: { device, key, stamped } }, earlier, place) => {
  const remedy = stamped === earlier.mapping.stamped ? BY_TIME : BY_ARRIVAL;
  return `${quote(device)}${key && `, key ${quote(key)},`} is also mapped at ${place} for the same time; ${remedy}`;
};

const sameSeries: Describe = ({ feed, mapping }, { feed: rivalFeed, mapping: rival }, place) => {
  const taken = `MaLo ${mapping.malo} with OBIS ${mapping.obis} also has a source at ${place} for the same time`;
  if (feed === rivalFeed) return `${taken}; ${BY_TIME}`;
  return mapping.meter === rival.meter
    ? `${taken}, with another ${differingField(mapping, rival)}; channels of one meter must agree on it`
    : `${taken}; if both are one meter, give them the same meter, such as ${quote(rival.meter)}; else ${BY_TIME}`;
};

const sameExport: Describe = ({ feed, mapping }, { feed: rivalFeed, mapping: rival }, place) =>
  feed !== rivalFeed && mapping.meter === rival.meter && mapping.richtung === rival.richtung
    ? `MaLo ${mapping.malo} has this meter at ${place} too, as ${rival.obis}; if both channels bring the same values, set obis: "${rival.obis}" here; else set export: false on one`
    : `MaLo ${mapping.malo} also exports another OBIS code at ${place}, and canonical rows cannot tell them apart; give each direction its own MaLo, or set export: false on one`;

/** Several feeds may bring one meter's values to one series. Two sources of one feed are different measurements. */
function areChannels(one: PlacedMapping, other: PlacedMapping): boolean {
  return (
    one.feed !== other.feed && one.mapping.meter === other.mapping.meter && !differingField(one.mapping, other.mapping)
  );
}

/** A field that would make a line depend on which channel was last. */
function differingField(one: ConfiguredMapping, other: ConfiguredMapping): string | undefined {
  if (one.exported !== other.exported) return "export";
  // What is sent under a metering point number is the same number on every channel.
  const haveSameNumbers = meteringPointIn(one.device) && meteringPointIn(other.device);
  const fields = ["kind", "richtung", "profiltyp", ...(haveSameNumbers ? ["factor" as const] : [])] as const;
  return fields.find((field) => one[field] !== other[field]);
}

/** A value that is stamped with its end belongs to the quarter hour before, where another mapping could take it too. */
function byStamp(placed: PlacedMapping): PlacedMapping {
  const { mapping } = placed;
  if (mapping.stamped !== "end") return placed;
  const shift = rasterOf(mapping.interval);
  return {
    ...placed,
    mapping: { ...mapping, valid: { from: mapping.valid.from + shift, to: mapping.valid.to + shift } },
  };
}

function rivals(all: PlacedMapping[], keyOf: (placed: PlacedMapping) => string): PlacedMapping[][] {
  return [...groupBy(all, keyOf).values()].filter((group) => group.length > 1);
}

function byStart(axis: "valid" | "received"): (a: PlacedMapping, b: PlacedMapping) => number {
  // Two open starts subtract to NaN.
  return (a, b) => a.mapping[axis].from - b.mapping[axis].from || 0;
}

/** Sweeps along the axis that separates the mappings best, so that few are ever open at once. */
function* overlapping(
  group: PlacedMapping[],
  mayOverlap?: typeof areChannels,
): Generator<[PlacedMapping, PlacedMapping]> {
  const starts = (axis: "valid" | "received"): number => new Set(group.map(({ mapping }) => mapping[axis].from)).size;
  const [along, across] =
    starts("valid") >= starts("received") ? (["valid", "received"] as const) : (["received", "valid"] as const);
  let open: PlacedMapping[] = [];
  for (const next of group.sort(byStart(along))) {
    open = open.filter(({ mapping }) => mapping[along].to > next.mapping[along].from);
    const rival = open.find(
      (other) => overlap(other.mapping[across], next.mapping[across]) && !mayOverlap?.(other, next),
    );
    if (rival) yield [next, rival];
    else open.push(next);
  }
}

/** Arrival does not separate these: rows of both codes would be stored for the same timestamps. */
function* exportedTogether(group: PlacedMapping[]): Generator<[PlacedMapping, PlacedMapping]> {
  let furthest: PlacedMapping | undefined;
  for (const next of group.sort(byStart("valid"))) {
    if (furthest && furthest.mapping.obis !== next.mapping.obis && overlap(furthest.mapping.valid, next.mapping.valid))
      yield [next, furthest];
    if (!furthest || next.mapping.valid.to > furthest.mapping.valid.to) furthest = next;
  }
}
