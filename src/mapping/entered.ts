import type { Kind } from "../canonical/types.js";
import { ALL_TIME, contains, type Seconds } from "../common/time.js";
import type { Row } from "./entry.js";
import { EXPORTED, PROFILTYP, RICHTUNG, TRUSTED, type ValueFlags } from "./flags.js";
import type { Outcomes } from "./interpreter.js";
import type { EntryMapping } from "./mapping-table.js";
import { type FeedMapping, type FeedSettings, type Mapping, USUAL_MAPPING } from "./types.js";

/** Evenly spaced values with the same flags. The values are kWh, separated by commas. */
export type Run = [from: Seconds, step: Seconds, flags: ValueFlags, values: string];

/** Whose the values of an `import`, `set` or `withdraw` are. */
export interface EnteredHead {
  kind: Kind;
  obis: string;
  /** They are meant for the MaLo's exported series, should no mapping have their code. */
  exported: boolean;
  /**
   * True if a mapping covered them, so that they count only within its validity. Those from before there was any count
   * `"to_end"`: from any time, up to the end of the last.
   */
  bound: boolean | "to_end";
  /** They came as canonical rows. Otherwise `profiltyp` and `richtung` are the mapping's. */
  canonical: boolean;
  /** Of the MaLo's days while it has no mapping. */
  timezone: string;
}

/** The payload of such a message, as JSON; part of the store's format. Its `sender` is the MaLo, and an import's `topic` its number. */
export interface Entered extends EnteredHead {
  reason?: string;
  runs: Run[];
}

/** The rows must be in order. */
export function toRuns(times: Seconds[], flags: ValueFlags[], values: string[]): Run[] {
  const runs: Run[] = [];
  for (let first = 0, next = 1; first < times.length; first = next++) {
    const [from, same] = [times[first] as Seconds, flags[first] as ValueFlags];
    const step = (times[next] ?? from) - from;
    while (next < times.length && flags[next] === same && times[next] === from + (next - first) * step) next++;
    runs.push([from, step, same, values.slice(first, next).join(",")]);
  }
  return runs;
}

export function rowsOf(runs: Run[]): Row[] {
  return runs.flatMap(([from, step, flags, values]) =>
    values.split(",").map((value, n) => ({ time: from + n * step, value, flags })),
  );
}

/** Where some values go, and which of their flags the mapping decides. It holds for `from` to `to`. */
interface Destination {
  by: EntryMapping | undefined;
  mask: ValueFlags;
  from: Seconds;
  to: Seconds;
}

/** Makes entries of a message's values, and returns the latest time. `siblings` are the MaLo's mappings. */
export function readEntered(
  malo: string,
  entered: Entered,
  sequence: number,
  siblings: FeedMapping[],
  outcomes: Pick<Outcomes, "entry">,
): Seconds {
  let latest = 0;
  let destination: Destination | undefined;
  let richtung = 0;
  for (const [from, step, own, text] of entered.runs) {
    const values = text.split(",");
    if ((own & RICHTUNG.mask) !== richtung) destination = undefined;
    richtung = own & RICHTUNG.mask;
    for (let n = 0; n < values.length; n++) {
      const time = from + n * step;
      if (!destination || !contains(destination, time)) destination = destinationOf(malo, entered, siblings, time, own);
      const { by, mask } = destination;
      if (!by) continue;
      const flags = (own & ~mask) | by.flags;
      outcomes.entry(by, { time, value: values[n] as string, flags, sequence, order: 0 }, time);
    }
    latest = Math.max(latest, from + (values.length - 1) * step);
  }
  return latest;
}

function destinationOf(
  malo: string,
  head: EnteredHead,
  siblings: FeedMapping[],
  time: Seconds,
  own: ValueFlags,
): Destination {
  const { kind } = head;
  const all = siblings.map(({ mapping }) => mapping).filter((mapping) => mapping.kind === kind);
  // A canonical reading at a move-out is the old tenant's last.
  const endOf = ({ valid }: Mapping): Seconds => valid.to + Number(kind === "zaehlerstand" && head.canonical);
  const edges = all.flatMap((one) => [one.valid.from, one.valid.to, endOf(one)]);
  const span = {
    from: Math.max(ALL_TIME.from, ...edges.filter((edge) => edge <= time)),
    to: Math.min(ALL_TIME.to, ...edges.filter((edge) => edge > time)),
  };
  const isHeir = ({ exported, richtung }: Mapping): boolean =>
    head.exported && exported && (kind === "zaehlerstand" || richtung === RICHTUNG.of(own));
  const named = all.filter(({ obis }) => obis === head.obis);
  const owners = named.length > 0 ? named : all.filter(isHeir);
  const nearest = nearestMapping(owners, time);
  const covers = (one: Mapping): boolean => time < endOf(one) && (head.bound === "to_end" || time >= one.valid.from);
  if (nearest && head.bound && !owners.some(covers)) return { by: undefined, mask: 0, ...span };
  const obis = nearest?.obis ?? head.obis;
  // An export has room for one code at a time, and the nearest mapping's comes first.
  const rival = nearestMapping(
    all.filter(({ exported }) => exported),
    time,
  );
  const exported = (nearest?.exported ?? head.exported) && (rival?.obis ?? obis) === obis;
  let [flags, mask] = [exported ? EXPORTED : 0, EXPORTED];
  if (nearest && !head.canonical && !nearest.plausibility) flags |= TRUSTED;
  if (nearest && !head.canonical && kind === "messwert") {
    flags = RICHTUNG.set(PROFILTYP.set(flags, nearest.profiltyp), nearest.richtung);
    mask |= PROFILTYP.mask | RICHTUNG.mask;
  }
  const feed = siblings[0]?.feed ?? { ...NO_FEED, timezone: head.timezone };
  const mapping = nearest ?? { ...USUAL_MAPPING, malo, device: "", obis, kind, valid: ALL_TIME, received: ALL_TIME };
  return {
    by: { feed, mapping, flags, sink: undefined, siblings: nearest ? siblings : [...siblings, { feed, mapping }] },
    mask,
    ...span,
  };
}

const NO_FEED: Omit<FeedSettings, "timezone"> = {
  name: "",
  formerNames: [],
  input: "broker",
  format: "enerchart",
  topic: "",
  device: "",
};

/** The mapping that is valid at a time, else the last before it, else the first. The order of the list does not matter. */
export function nearestMapping<One extends Mapping>(mappings: One[], time: Seconds): One | undefined {
  const rankOf = ({ valid, received, plausibility, profiltyp, richtung, obis }: Mapping): (number | string)[] => [
    ...(contains(valid, time) ? [0, 0] : valid.to <= time ? [1, -valid.to] : [2, valid.from]),
    -received.to,
    `${!plausibility} ${profiltyp} ${richtung} ${obis}`,
  ];
  const isBefore = (one: Mapping, other: Mapping): boolean => {
    const [ours, theirs] = [rankOf(one), rankOf(other)];
    const index = ours.findIndex((rank, i) => rank !== theirs[i]);
    return index >= 0 && (ours[index] as number) < (theirs[index] as number);
  };
  return mappings.reduce<One | undefined>((best, next) => (!best || isBefore(next, best) ? next : best), undefined);
}
