import { setTimeout as sleep } from "node:timers/promises";
import { groupBy } from "../common/collections.js";
import { Failure } from "../common/errors.js";
import type { Seconds } from "../common/time.js";
import { type Entered, rowsOf } from "../mapping/entered.js";
import { type Entry, isRepair, isRow, layerOf, NO_VALUE, type Row } from "../mapping/entry.js";
import type { Feed } from "../mapping/types.js";
import { exclusively, planWithLeftWork } from "../replay/catch-up.js";
import { noEdit } from "../replay/edits.js";
import { Locator } from "../replay/locator.js";
import { Replay, type ReplayHost } from "../replay/replay.js";
import { PAUSE_MS } from "../replay/turns.js";
import type { ImportCounts, ImportDetails, ImportState } from "../store/imports.js";
import { isDaemonRunning } from "../store/lock.js";
import type { Store } from "../store/store.js";
import { enteredMessage, enteredTimezone, recordsOf, type Written } from "./journal.js";
import type { StagedSeries, Staging } from "./staging.js";

/*
 * An import is journalled in small transactions, and counts for nothing until one more marks it done and its MaLos
 * stale. A replay then brings those in line. If that is cut short, the daemon or the next command that writes goes on.
 */

const BYTES_PER_TRANSACTION = 1024 * 1024;

/** How a series of a file compares with what is stored. */
export function compareWithStore(
  store: Store | undefined,
  staging: Staging,
  staged: StagedSeries,
): Omit<ImportCounts, "skipped"> {
  const series = store?.series.find(staged.target);
  if (!store || !series) return { new: staged.count, equal: 0, different: 0 };
  const counts = { new: 0, equal: 0, different: 0 };
  for (const runs of staging.portions(staged)) {
    const rows = rowsOf(runs);
    const span = { from: (rows[0] as Row).time, to: (rows.at(-1) as Row).time + 1 };
    const stored = groupBy(store.blocks.entries(series, span), ({ time }) => time);
    for (const row of rows) counts[outcomeOf(row, stored.get(row.time) ?? [])]++;
  }
  return counts;
}

function outcomeOf(row: Row, stored: Entry[]): "new" | "equal" | "different" {
  const layer = layerOf(row);
  const there = (layer === 0 ? stored.find(isRow) : undefined) ?? stored.find((entry) => layerOf(entry) === layer);
  if (!there) return "new";
  const isWithdrawn = layer === 0 && stored.some((entry) => isRepair(entry) && entry.value === NO_VALUE);
  if (isWithdrawn && !isRow(there)) return there.value === row.value ? "different" : "new";
  return there.value === row.value ? "equal" : "different";
}

/** Returns the import's number. */
export function commitImport(
  store: Store,
  feeds: Feed[],
  staging: Staging,
  all: StagedSeries[],
  details: ImportDetails,
  host: ReplayHost,
): Promise<number> {
  return exclusively(store, async () => {
    const [id, timezone] = store.write(
      () => [store.imports.open(host.now(), details), enteredTimezone(store, (feeds[0] as Feed).timezone)] as const,
    );
    let [messages, bytes, latestStamp]: [Written[], number, Seconds] = [[], 0, 0];
    for (const staged of all) {
      const { malo, kind, obis, exported, bound, canonical } = staged.target;
      for (const runs of staging.portions(staged)) {
        const payload = JSON.stringify({ kind, obis, exported, bound, canonical, timezone, runs } satisfies Entered);
        messages.push(enteredMessage("import", malo, String(id), payload));
        latestStamp = Math.max(latestStamp, staged.span.to);
        // A message's entry in the index takes about as long to write as this much of a payload.
        bytes += payload.length + 1024;
        if (bytes < BYTES_PER_TRANSACTION) continue;
        store.write(() => append(store, messages, latestStamp, host));
        [messages, bytes, latestStamp] = [[], 0, 0];
        if (isDaemonRunning(store.path)) await sleep(PAUSE_MS);
      }
    }
    if (messages.length > 0) store.write(() => append(store, messages, latestStamp, host));
    await settle(store, feeds, id, "done", host);
    return id;
  });
}

/** Takes an import back, as if it had never been made. Returns the number of its MaLos. */
export function undoImport(store: Store, feeds: Feed[], id: number, host: ReplayHost): Promise<number> {
  return exclusively(store, () => {
    const state = store.imports.list().find((one) => one.id === id)?.state;
    if (state === "done") return settle(store, feeds, id, "undone", host);
    throw new Failure(
      state ? `import ${id} is undone already` : `there is no import ${id}; messwertd imports lists them`,
    );
  });
}

async function settle(store: Store, feeds: Feed[], id: number, state: ImportState, host: ReplayHost): Promise<number> {
  const malos = store.read(() => new Locator(store)).enteredMalos(id);
  store.write(() => {
    const converted = store.mappings.firstUnverified(malos);
    if (converted)
      throw new Failure(`${converted} has an edit from before the upgrade; run messwertd replay --apply first`);
    // The journal alone must tell which imports count.
    append(store, [enteredMessage("import", "", String(id), JSON.stringify({ state }))], 0, host);
    store.imports.setState(id, state);
    store.mappings.markAwaitingImport(malos);
  });
  const [locator, groups] = store.read(() => [new Locator(store), malos.map((malo) => [noEdit(store, malo)])] as const);
  await new Replay(store, locator, planWithLeftWork(store, feeds, groups), host).run(() => true);
  return malos.length;
}

/** Journals messages without reading them. */
function append(store: Store, messages: Written[], latestStamp: Seconds, host: ReplayHost): void {
  const buckets = Uint32Array.from(messages, ({ envelope, topic }) => {
    const path = { ...envelope, topic, format: "", generalTopic: topic, channel: 0, readers: [] };
    return store.channels.add({ path, devices: [], latestStamp });
  });
  const records = recordsOf(messages, host.now());
  store.journal.append(
    { records, buckets, lastReceived: store.journal.lastReceived(), latestStamp },
    store.journal.head() + 1,
  );
}
