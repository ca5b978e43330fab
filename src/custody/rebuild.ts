import { Failure } from "../common/errors.js";
import type { Config } from "../config/types.js";
import { settingsOf } from "../mapping/types.js";
import { adoptConfig, adoptMeters } from "../replay/adopt.js";
import { planWithLeftWork } from "../replay/catch-up.js";
import type { Difference } from "../replay/compare.js";
import { mappingsByMalo, noEdit } from "../replay/edits.js";
import { Locator } from "../replay/locator.js";
import { Replay, type ReplayHost } from "../replay/replay.js";
import { openStoreFile } from "../store/file.js";
import { TABLES } from "../store/integrity.js";
import type { Loss } from "../store/meta.js";
import { replaceStore } from "../store/replace.js";
import { FORMAT_VERSION } from "../store/schema.js";
import { Store } from "../store/store.js";
import { recount, replaceLostEditions } from "../store/upkeep.js";
import { succeeds, Wreck } from "../store/wreck.js";
import { copyJournal } from "./copy-journal.js";
import { fillHoles } from "./fill-holes.js";

export interface Rebuilt {
  setAside: string;
  messages: number;
  /** Messages that could not be read, and when they arrived. `salvaged` of them live on in their values. */
  lost: (Loss & { messages: number; salvaged: number }) | undefined;
  /** The MaLos that were made anew from the journal, or compared with it. */
  replayed: number;
  /** Where that gave other rows than the old store had. */
  differences: Difference[];
  /** The tables that have lost rows which the journal cannot give. */
  hurtTables: string[];
  /** Its id was lost, so cursors and the mirror must start over. */
  hasNewId: boolean;
}

/** These follow from the journal, so they are made anew unless all are sound. */
const LISTS = ["channels", "channel_devices", "rejects", "reject_totals", "unmapped"];
const VALUES = ["journal", "blocks", "extents", "revisions"];

/** Makes a new store from what can be read of the one that is there, and sets that aside. */
export async function rebuild(config: Config, host: ReplayHost): Promise<Rebuilt> {
  const { store: path } = config;
  let result!: Omit<Rebuilt, "setAside">;
  openStoreFile(path, "salvage").db.close();
  const setAside = await replaceStore(path, host.now(), false, async (draft) => {
    const { db, version } = openStoreFile(path, "salvage");
    const store = Store.scratch(path, draft);
    try {
      if (version < FORMAT_VERSION)
        throw new Failure(`${path} has format ${version}, which has no checksums to rebuild it by; restore a backup`);
      const wreck = new Wreck(db);
      if (!wreck.hasAnything) throw new Failure(`the list of tables in ${path} cannot be read; restore a backup`);
      result = await fill(store, wreck, config, host);
    } finally {
      store.close();
      db.close();
    }
  });
  return { ...result, setAside: setAside as string };
}

async function fill(store: Store, wreck: Wreck, config: Config, host: ReplayHost): Promise<Omit<Rebuilt, "setAside">> {
  const { meta } = store;
  const hurt = TABLES.filter((table) => !VALUES.includes(table) && !wreck.isSound(table));
  const newId = meta.get("store_id") as string;
  const [suspects, lost] = store.write(() => {
    meta.remove("store_id");
    for (const table of TABLES) if (![...LISTS, ...VALUES].includes(table)) wreck.copy(table, store);
    meta.set("store_id", meta.get("store_id") ?? newId);
    meta.set("feeds", meta.get("feeds") ?? config.feeds.map(settingsOf));
    const damage = meta.get("damage");
    const keepsLists = !damage?.lists && !hurt.some((table) => LISTS.includes(table) || table === "meta");
    if (keepsLists) for (const table of LISTS) wreck.copy(table, store);
    else for (const key of ["unlisted_readings", "channels"] as const) meta.remove(key);
    meta.remove("damage");
    const malos = new Set([...wreck.copyValues(store).map(({ malo }) => malo), ...mendMappings(store, config, hurt)]);
    const lost = copyJournal(wreck, store, { keepsLists, recoversImports: hurt.includes("imports") }, malos, host);
    if (hurt.includes("editions")) replaceLostEditions(store, host.now());
    if (!keepsLists) for (const malo of wreck.malosWithRejectsOfReplay()) malos.add(malo);
    const behind = damage?.malos ?? [];
    const doubtsAll = behind === "all" || hurt.includes("series") || hurt.includes("meta");
    return [doubtsAll ? allMalos(store) : new Set([...malos, ...behind]), lost] as const;
  });
  const groups = [...suspects].map((malo) => [noEdit(store, malo)]);
  const replay = (): Promise<Difference[]> =>
    new Replay(store, new Locator(store), planWithLeftWork(store, config.feeds, groups), host).run(
      () => true,
      (scratch) => store.write(() => fillHoles(store, scratch)),
    );
  const differences = groups.length > 0 ? await replay() : [];
  store.write(() => {
    adoptConfig(store, config.feeds);
    recount(store);
    if (lost) meta.set("rebuilt", { from: lost.from, to: lost.to, at: host.now() });
  });
  return {
    messages: store.journal.messageCount(),
    lost,
    replayed: suspects.size,
    differences,
    hurtTables: hurt.filter((table) => !LISTS.includes(table)),
    hasNewId: meta.get("store_id") === newId,
  };
}

/** A MaLo whose mappings in force are lost gets the config's. Returns those. */
function mendMappings(store: Store, { feeds }: Config, hurt: string[]): string[] {
  if (!hurt.includes("mappings") && !hurt.includes("feeds")) return [];
  const { mappings } = store;
  const configured = mappingsByMalo(feeds);
  const known = new Set([...configured.keys(), ...mappings.malos()]);
  const lost = [...known].filter((malo) => !succeeds(() => mappings.get(malo)) || mappings.get(malo).version === 0);
  for (const malo of lost) {
    mappings.set(malo, configured.get(malo) ?? []);
    adoptMeters(store, malo, configured.get(malo) ?? []);
  }
  // They would name feeds that are lost, or say that these MaLos had no mappings until now.
  store.formerMappings.clear(hurt.includes("feeds") ? undefined : lost);
  return lost;
}

function allMalos(store: Store): Set<string> {
  const stored = store.series.list().map(({ malo }) => malo);
  return new Set([...store.mappings.malos(), ...stored, ...new Locator(store).enteredMalos()]);
}
