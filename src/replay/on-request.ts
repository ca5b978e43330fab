import { Failure } from "../common/errors.js";
import { count, listSome } from "../common/text.js";
import { toSeconds } from "../common/time.js";
import { MAX_AHEAD } from "../mapping/stamps.js";
import type { Feed, FeedMapping } from "../mapping/types.js";
import { isDaemonRunning } from "../store/lock.js";
import { requestReload } from "../store/reload-request.js";
import type { Store } from "../store/store.js";
import { adoptConfig } from "./adopt.js";
import { exclusively, planWithLeftWork } from "./catch-up.js";
import type { Difference } from "./compare.js";
import { type Edit, findEdits, groupEdits, mappingsByMalo, noEdit, sourceName } from "./edits.js";
import { fingerprint } from "./fingerprint.js";
import { Locator } from "./locator.js";
import { Replay, type ReplayHost, type ReplayPlan } from "./replay.js";

export interface ReplayRequest extends ReplayHost {
  apply: boolean;
  /** Only these, and the MaLos whose edits share a source with theirs. */
  malos: string[] | undefined;
  /** Also the MaLos whose mappings are not edited. */
  all: boolean;
  /** Allows withdrawing the rows of a source that has lost all its mappings. */
  withdraw: boolean;
  note(text: string): void;
}

export interface ReplayResult {
  /** Only the MaLos that differ. */
  differences: Difference[];
  /** Those of them that lose the rows of a source which has no mapping left. */
  orphaned: string[];
  rejects: { before: number; after: number };
}

/** The `replay` command: it compares the rows with what journal and config give, and with `apply` makes them so. */
export function replayOnRequest(store: Store, feeds: Feed[], request: ReplayRequest): Promise<ReplayResult> {
  if (!request.apply) return run(store, feeds, request);
  const work = async (): Promise<ReplayResult> => {
    await followConfig(store, feeds);
    return run(store, feeds, request);
  };
  return exclusively(store, work, () =>
    request.note("Waiting for another replay, perhaps the daemon's own, to end ..."),
  );
}

/** Makes the store, and a daemon that runs on it, go by this config. */
export async function followConfig(store: Store, feeds: Feed[]): Promise<void> {
  if (isDaemonRunning(store.path)) await reloadDaemon(store, feeds);
  else store.write(() => adoptConfig(store, feeds));
}

async function run(store: Store, feeds: Feed[], request: ReplayRequest): Promise<ReplayResult> {
  const [plan, locator] = store.read(() => {
    const locator = new Locator(store);
    return [planFor(store, feeds, request, locator), locator] as const;
  });
  const replay = new Replay(store, locator, plan, request);
  try {
    await replay.read();
    const before = store.rejects.count();
    const rejects = { before, after: before + replay.addedRejects() };
    const losing = plan.groups.flatMap((group) => group.filter((edit) => losesSource(edit, group, locator)));
    const withdrawn = request.withdraw
      ? []
      : replay.compare(losing.map(({ malo }) => malo)).filter((one) => one.withdrawn > 0);
    const orphaned = withdrawn.map(({ malo }) => malo);
    if (!request.apply) return { differences: replay.compare(), orphaned, rejects };
    if (orphaned.length > 0) throw new Failure(`${orphanedMessage(orphaned)}; nothing was changed`);
    const differences = await replay.apply(() => true);
    const overtaken = findEdits(
      store,
      feeds,
      plan.groups
        .flat()
        .filter((edit) => edit.after !== edit.before.mappings)
        .map(({ malo }) => malo),
    );
    if (overtaken.length > 0)
      throw new Failure(
        `the daemon took another config during the replay, so ${count(overtaken.length, "MaLo")} stayed as before; run it again`,
      );
    return { differences, orphaned, rejects };
  } finally {
    replay.close();
  }
}

export function orphanedMessage(malos: string[]): string {
  const remedy =
    "If a file of mappings is cut short or a name mistyped, put it back; to retire a meter, give it valid_to; if the rows are to go, add --withdraw";
  return `the rows of ${listSome(malos, 20)} would be withdrawn, as their source has lost all its mappings. ${remedy}`;
}

function planFor(store: Store, feeds: Feed[], { malos, all, now }: ReplayRequest, locator: Locator): ReplayPlan {
  const edited = groupEdits(findEdits(store, feeds));
  const groups = edited.filter((group) => !malos || group.some(({ malo }) => malos.includes(malo)));
  // Only a person can say that the clock is right now, and only for all MaLos at once.
  const clock = malos ? store.meta.get("clock_review") : store.clockGaps.review(now(), store.journal.head());
  const others =
    malos ??
    (all
      ? new Set([...mappingsByMalo(feeds).keys(), ...locator.enteredMalos()])
      : store.rejects.malosRefusedAhead(toSeconds(now()) + MAX_AHEAD));
  const isEdited = new Set(edited.flat().map(({ malo }) => malo));
  for (const malo of others) if (!isEdited.has(malo)) groups.push([noEdit(store, malo)]);
  const plan = planWithLeftWork(store, feeds, groups);
  return { ...plan, clock, moreBuckets: all && !malos ? locator.allBuckets() : plan.moreBuckets };
}

/** Whether no mapping of the group still reads some messages that one of the edit's old mappings read. */
function losesSource({ before }: Edit, group: Edit[], locator: Locator): boolean {
  const heirs = group.flatMap(({ after }) => after);
  const channelsOf = (one: FeedMapping): number[] => locator.placesOf(one).map(({ channel }) => channel.id);
  return before.mappings.some((old) => {
    const kept = new Set(heirs.filter((heir) => sourceName(heir) === sourceName(old)).flatMap(channelsOf));
    return channelsOf(old).some((channel) => !kept.has(channel));
  });
}

/** The daemon's inputs must follow the file too, and it must not undo our work by its old config. */
async function reloadDaemon(store: Store, feeds: Feed[]): Promise<void> {
  const wanted = fingerprint(feeds);
  if (store.meta.get("daemon")?.config === wanted) return;
  const outcome = await requestReload(store);
  if (!outcome) return void store.write(() => adoptConfig(store, feeds));
  if (outcome.config === wanted) return;
  const otherFile = "the daemon reads another config file than this command; name that one with --config";
  throw new Failure(`nothing was changed, as ${outcome.refusal ?? otherFile}`);
}
