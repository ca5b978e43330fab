import { ALL_TIME } from "../common/time.js";
import { allMappings, type Feed } from "../mapping/types.js";
import { adoptConfig } from "../replay/adopt.js";
import { inOneTurn, inTurns } from "../replay/turns.js";
import { messageAt } from "../store/journal.js";
import type { Store } from "../store/store.js";
import { forgetMalo, forgetUnusedFeeds } from "../store/upkeep.js";
import type { JournalCut } from "./cut-journal.js";
import type { Scope } from "./scope.js";

/** Removes the names that nothing needs any more. The mappings go last, as a second run would find the rest by them. */
export async function forgetNames(store: Store, feeds: Feed[], scope: Scope, cut: JournalCut): Promise<void> {
  const configured = new Set(allMappings(feeds).flatMap(({ device, meter }) => [device, meter]));
  const channels = store.read(() => store.channels.list());
  await inOneTurn(store, () => forgetInNotes(store, scope, channels, configured));
  const catchUp = (): void => readNewMessages(store, cut);
  catchUp();
  await inOneTurn(store, () => {
    catchUp();
    store.channels.prune(
      cut.liveBuckets,
      [...scope.names].filter((name) => !cut.cutter.keptDevices.has(name)),
    );
  });
  // It brings the meters in line with the mappings that are left.
  if (scope.erasure.meters.length > 0) await inOneTurn(store, () => adoptConfig(store, feeds));
  const mapped = new Set(feeds.flatMap(({ mappings }) => mappings.map(({ malo }) => malo)));
  const steps = function* (): Generator<void> {
    for (const malo of scope.isEveryone ? new Set(store.series.list().map((one) => one.malo)) : scope.malos) {
      if (!mapped.has(malo) && isEmpty(store, malo)) forgetMalo(store, malo);
      else if (scope.erasure.to === ALL_TIME.to)
        store.formerMappings.eraseNames(malo, (name) => scope.names.has(name) && !configured.has(name));
      yield;
    }
    forgetUnusedFeeds(store);
  };
  await inTurns(store, steps());
}

function isEmpty({ mappings, series, blocks, revisions }: Store, malo: string): boolean {
  const hasValues = series.list([malo]).some((one) => blocks.before(one, ALL_TIME.to) || revisions.hasValues(one));
  return !hasValues && mappings.get(malo).mappings.length === 0;
}

/** What has arrived during the erasure stays, and so must its place in the index. */
function readNewMessages(store: Store, cut: JournalCut): void {
  for (const head = store.journal.head(); cut.position < head; ) {
    const { found, upTo } = store.journal.read(cut.position, { buckets: [], stampedFrom: 0, allAfter: 0 });
    for (const located of found) {
      cut.liveBuckets.add(located.bucket);
      cut.cutter.keep(messageAt(located));
    }
    cut.position = upTo;
  }
}

function forgetInNotes(
  { meta, imports }: Store,
  { isEveryone, malos, names, erasure }: Scope,
  channels: { input: string; sender: string; topic: string }[],
  configured: Set<string>,
): void {
  const isNamedIn = (value: unknown): boolean =>
    [...names, ...malos].some((name) => JSON.stringify(value ?? null).includes(name));
  if (isNamedIn(meta.get("qos_0"))) meta.remove("qos_0");
  const daemon = meta.get("daemon");
  if (daemon) meta.set("daemon", { ...daemon, problems: daemon.problems.filter((problem) => !isNamedIn(problem)) });
  const dismissed = meta.get("dismissed");
  for (const notice of Object.values(dismissed ?? {}))
    notice.subjects =
      isEveryone && notice.at < erasure.to * 1000 ? [] : notice.subjects.filter(([subject]) => !isNamedIn(subject));
  if (dismissed) meta.set("dismissed", dismissed);
  const pull = meta.get("pull");
  for (const { meters } of Object.values(pull ?? {}))
    for (const point of Object.keys(meters))
      if ((isEveryone || names.has(point)) && !configured.has(point)) delete meters[point];
  if (pull) meta.set("pull", pull);
  const own = new Set(
    channels.filter(({ input, sender }) => input === "import" && malos.has(sender)).map(({ topic }) => topic),
  );
  imports.blank((id, details) => (isEveryone || own.has(String(id))) && Date.parse(details.to) <= erasure.to * 1000);
}
