import { Failure, MEND } from "../common/errors.js";
import { compareText } from "../common/text.js";
import { ALL_TIME, DAY, type Millis, QUARTER_HOUR } from "../common/time.js";
import { type Entry, isRow } from "../mapping/entry.js";
import { ROLE } from "../mapping/flags.js";
import { allMappings, type Feed } from "../mapping/types.js";
import { exclusively, planWithLeftWork } from "../replay/catch-up.js";
import type { Difference } from "../replay/compare.js";
import { type Edit, mappingsByMalo, noEdit } from "../replay/edits.js";
import { Locator } from "../replay/locator.js";
import { Replay, type ReplayHost } from "../replay/replay.js";
import { inOneTurn, inTurns } from "../replay/turns.js";
import type { ErasureNote } from "../store/meta.js";
import { scrub } from "../store/scrub.js";
import type { Series } from "../store/series.js";
import { Store } from "../store/store.js";
import { JournalCut } from "./cut-journal.js";
import { forgetNames } from "./forget.js";
import { type Erasure, Scope } from "./scope.js";

/*
 * The order is the journal, the rows, their history, the names, and the bytes that the file still has of all that. Each
 * step needs only what the later ones remove, so an erasure that was killed is finished by running it again.
 */

export interface Erased {
  /** The MaLos that lose rows. */
  rows: { malo: string; rows: number }[];
  /** Messages that go whole, and those that keep other readings. */
  messages: { removed: number; cut: number };
  /** The MaLos with rows that stay, and are judged otherwise without their neighbours. */
  rejudged: string[];
  /** The MaLos whose mappings the config still has, so that the store keeps their names. */
  stillMapped: string[];
  /** The devices that keep messages, as those may be someone else's. */
  stillSending: string[];
}

/** For so long at least, a cursor can still learn of an erasure. */
const TRACES_KEPT_MS = 365 * DAY * 1000;

/** What `erase` would remove. The store must hold one snapshot. */
export async function previewErasure(store: Store, feeds: Feed[], erasure: Erasure, host: ReplayHost): Promise<Erased> {
  const scope = new Scope(store, feeds, erasure);
  const cut = new JournalCut(store, scope, host);
  await cut.run(store.journal.head(), false);
  return summary(scope, feeds, cut, countRows(store, scope), []);
}

/** It closes the store, as the last step needs the file to itself within this process. */
export async function erase(store: Store, feeds: Feed[], erasure: Erasure, host: ReplayHost): Promise<Erased> {
  return exclusively(store, async () => {
    const erased = await removeFromTables(store, feeds, erasure, host).finally(() => store.close());
    await scrub(store.path);
    const reopened = Store.open(store.path, "write");
    const finish = (note: ErasureNote): ErasureNote =>
      note.sequence === undefined ? note : { ...note, isFinished: true };
    await inOneTurn(reopened, () => reopened.meta.set("erasures", reopened.meta.get("erasures")?.map(finish) ?? []));
    reopened.close();
    return erased;
  });
}

async function removeFromTables(store: Store, feeds: Feed[], erasure: Erasure, host: ReplayHost): Promise<Erased> {
  const { meta, journal } = store;
  const scope = store.read(() => new Scope(store, feeds, erasure));
  refuseUnfit(store, scope);
  const note = noteOf(erasure, host.now());
  const others = (meta.get("erasures") ?? []).filter((one) => one.sequence !== undefined || !covers(note, one));
  const rows = store.read(() => countRows(store, scope));
  let head = 0;
  await inOneTurn(store, () => {
    meta.set("erasures", [...others, note]);
    journal.packLoose();
    head = journal.head();
  });
  const cut = new JournalCut(store, scope, host);
  await cut.run(head, true);
  const groups = store.read(() => editsOf(store, feeds, scope));
  const differences = await replay(store, feeds, groups, host);
  await inTurns(store, eraseHistory(store, scope, note.at));
  if (scope.isEveryone) await expireTraces(store, others, Math.min(erasure.to * 1000, note.at - TRACES_KEPT_MS));
  await forgetNames(store, feeds, scope, cut);
  await inOneTurn(store, () =>
    meta.set("erasures", [...others, { ...note, names: undefined, sequence: journal.head() }]),
  );
  const rejudged = differences.filter(({ added, changed }) => added + changed > 0).map(({ malo }) => malo);
  return summary(scope, feeds, cut, rows, rejudged);
}

function refuseUnfit(store: Store, { isEveryone, malos }: Scope): void {
  if (store.meta.get("damage")) throw new Failure(`nothing was erased, as the store is damaged; ${MEND}`);
  const converted = store.mappings.firstUnverified(isEveryone ? store.mappings.malos() : [...malos]);
  if (converted)
    throw new Failure(`${converted} has an edit from before the upgrade; run messwertd replay --apply first`);
}

function noteOf({ malos, meters, to }: Erasure, at: Millis): ErasureNote {
  const of = malos.length > 0 ? "malo" : meters.length > 0 ? "meter" : "all";
  return { at, to: Number.isFinite(to) ? to : null, of, names: [...malos, ...meters], isFinished: false };
}

/** Whether one erasure does all that another had set out to. */
function covers(one: ErasureNote, other: ErasureNote): boolean {
  const isNamed = (name: string): boolean => one.names?.includes(name) === true;
  return (
    one.of === other.of && (one.to ?? ALL_TIME.to) >= (other.to ?? ALL_TIME.to) && (other.names ?? []).every(isNamed)
  );
}

function seriesOf(store: Store, { isEveryone, malos }: Scope): Series[] {
  return store.series.list(isEveryone ? undefined : [...malos]);
}

function countRows(store: Store, scope: Scope): Erased["rows"] {
  const counts = new Map<string, number>();
  for (const series of seriesOf(store, scope))
    for (const entry of store.blocks.entries(series, { ...ALL_TIME, to: scope.erasure.to }))
      if (isRow(entry) && scope.takesValue(series, entry.time))
        counts.set(series.malo, (counts.get(series.malo) ?? 0) + 1);
  return [...counts].map(([malo, rows]) => ({ malo, rows })).sort((a, b) => compareText(a.malo, b.malo));
}

/** The customer's mappings that the config no longer has go too, unless later values stay. Other edits go on waiting. */
function editsOf(store: Store, feeds: Feed[], scope: Scope): Edit[][] {
  const configured = mappingsByMalo(feeds, [...scope.malos]);
  return [...scope.malos].map((malo) => {
    const edit = noEdit(store, malo);
    const wanted = new Set(configured.get(malo)?.map(({ mapping }) => mapping.device));
    const isGone = (device: string): boolean =>
      scope.erasure.to === ALL_TIME.to && scope.names.has(device) && !wanted.has(device);
    return [{ ...edit, after: edit.after.filter(({ mapping }) => !isGone(mapping.device)) }];
  });
}

async function replay(store: Store, feeds: Feed[], groups: Edit[][], host: ReplayHost): Promise<Difference[]> {
  const [locator, plan] = store.read(() => [new Locator(store), planWithLeftWork(store, feeds, groups)] as const);
  return new Replay(store, locator, plan, host).run(() => true);
}

function* eraseHistory(store: Store, scope: Scope, now: Millis): Generator<void> {
  for (const series of seriesOf(store, scope)) {
    const isErased = ({ time, flags }: Entry): boolean =>
      scope.takesValue(series, time, ROLE.of(flags) === "edge" ? QUARTER_HOUR : 0);
    for (const block of store.revisions.spans(series, { ...ALL_TIME, to: scope.erasure.to }))
      yield store.revisions.erase(series, block, isErased, now);
    yield;
  }
}

/** What retention leaves for cursors would otherwise grow for ever. */
async function expireTraces(store: Store, notes: ErasureNote[], before: Millis): Promise<void> {
  const sequences = notes.filter(({ at }) => at < before).map(({ sequence = 0 }) => sequence);
  const steps = function* (): Generator<void> {
    if (sequences.length > 0) store.meta.set("oldest_cursor", Math.max(...sequences));
    store.commits.removeBefore(before);
    while (store.revisions.removeSomeTraces(before)) yield;
  };
  await inTurns(store, steps());
}

function summary(scope: Scope, feeds: Feed[], cut: JournalCut, rows: Erased["rows"], rejudged: string[]): Erased {
  const isForGood = scope.erasure.to === ALL_TIME.to;
  const mapped = allMappings(feeds).filter((mapping) => scope.takes(mapping, 0));
  return {
    rows,
    messages: cut.counts,
    rejudged,
    stillMapped: isForGood ? [...new Set(mapped.map(({ malo }) => malo))].sort() : [],
    stillSending: isForGood ? [...scope.names].filter((name) => cut.cutter.keptDevices.has(name)) : [],
  };
}
