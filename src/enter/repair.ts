import type { Kind } from "../canonical/types.js";
import { Failure } from "../common/errors.js";
import {
  contains,
  DAY,
  floorTo,
  formatInstant,
  HOUR,
  type Millis,
  QUARTER_HOUR,
  type Seconds,
  type Span,
  sharedSpan,
  widen,
} from "../common/time.js";
import { type Entered, toRuns } from "../mapping/entered.js";
import { counts, type Entry, heldFor, isCoarse, isRow, NO_VALUE } from "../mapping/entry.js";
import {
  INTERVAL,
  lineFlags,
  PROFILTYP,
  RICHTUNG,
  ROLE,
  STATED_INTERVAL,
  TRUSTED,
  type ValueFlags,
} from "../mapping/flags.js";
import { MappingTable, OF_REGISTER } from "../mapping/mapping-table.js";
import type { ValueStatus } from "../mapping/types.js";
import { recordAndJournal } from "../record/journalling.js";
import { Recorder } from "../record/recorder.js";
import { amountOf } from "../rows/amounts.js";
import type { Store } from "../store/store.js";
import { enteredMessage, enteredTimezone, recordsOf } from "./journal.js";
import type { Target } from "./targets.js";

/** A person's word on one series. */
export interface Repair {
  target: Target;
  reason: string;
  timezone: string;
  now: Millis;
}

/** A month of quarter hours, which holds the write lock for some milliseconds. */
export const PLACES_PER_TRANSACTION = 3000;
/** No value spans more. */
const LONGEST_DAY = DAY + HOUR;

/** Puts a value in place, and returns what was there. */
export function setValue(
  store: Store,
  repair: Repair,
  time: Seconds,
  value: string,
  status: ValueStatus,
): Entry | undefined {
  return store.write(() => {
    const { target } = repair;
    const near = valuesIn(store, target, widen({ from: time, to: time }, LONGEST_DAY));
    const longer = near.find(({ entry, span }) => isCoarse(entry) && contains(span, time));
    if (longer)
      throw new Failure(
        `the value there spans ${INTERVAL.of(longer.entry.flags)} from ${formatInstant(longer.span.from)}, and one quarter hour would take the place of all that; if that is meant, withdraw it first`,
      );
    const there = near.filter(({ entry }) => entry.time === time).map(({ entry }) => entry);
    // Without a mapping, the line's other fields are those of its neighbours.
    const like = (there[0] ?? near[0]?.entry)?.flags ?? RICHTUNG.set(PROFILTYP.set(0, "unbekannt"), target.richtung);
    const fields = { status, profiltyp: PROFILTYP.of(like), richtung: RICHTUNG.of(like) };
    const line = lineFlags({ ...(target.kind === "messwert" ? fields : OF_REGISTER), exported: false });
    record(store, "set", repair, [time], value, line);
    return there.find(isRow) ?? there[0];
  });
}

/** The places of the values that lie within a span, held ones too. @throws {Failure} if one lies partly outside. */
export function placesIn(store: Store, target: Target, span: Span): Seconds[] {
  const wanted = sharedSpan(span, target.span);
  const places = valuesIn(store, target, widen(wanted, LONGEST_DAY)).flatMap(({ entry, span: own }) => {
    if (contains(wanted, own.from)) return placeOf(entry, target.kind);
    if (!isCoarse(entry) || !contains(own, wanted.from)) return [];
    throw new Failure(
      `the value there spans ${INTERVAL.of(entry.flags)}; to withdraw it, name its start, ${formatInstant(own.from)}`,
    );
  });
  return [...new Set(places)];
}

export function withdrawValues(store: Store, repair: Repair, places: Seconds[]): void {
  const line = lineFlags({ ...OF_REGISTER, richtung: repair.target.richtung, status: "fehlend", exported: false });
  store.write(() => record(store, "withdraw", repair, places, NO_VALUE, line));
}

function placeOf({ time }: Entry, kind: Kind): Seconds {
  return kind === "messwert" ? floorTo(time, QUARTER_HOUR) : time;
}

function valuesIn(store: Store, target: Target, span: Span): { entry: Entry; span: Span }[] {
  const series = store.series.find(target);
  return [...(series ? store.blocks.within(series, span) : [])].flatMap((block) =>
    block.entries
      .filter((entry) => counts(entry) || heldFor(entry))
      .map((entry) => {
        const from = placeOf(entry, target.kind);
        return { entry, span: isCoarse(entry) ? amountOf(entry, block.span) : { from, to: from + 1 } };
      }),
  );
}

function record(
  store: Store,
  input: "set" | "withdraw",
  repair: Repair,
  times: Seconds[],
  value: string,
  line: ValueFlags,
): void {
  const { malo, kind, obis, exported, bound } = repair.target;
  const marked = ROLE.set(line | TRUSTED, "repair");
  const flags = kind === "messwert" ? INTERVAL.set(marked | STATED_INTERVAL, "15m") : marked;
  const runs = toRuns(
    times,
    times.map(() => flags),
    times.map(() => value),
  );
  const timezone = enteredTimezone(store, repair.timezone);
  const entered: Entered = { kind, obis, exported, bound, canonical: false, timezone, reason: repair.reason, runs };
  const recorder = new Recorder(store, new MappingTable([], [[malo, store.mappings.get(malo).mappings]]));
  const records = recordsOf([enteredMessage(input, malo, "", JSON.stringify(entered))], repair.now);
  recordAndJournal(store, recorder, records, store.journal.lastReceived());
}
