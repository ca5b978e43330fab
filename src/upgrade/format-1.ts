import { groupBy } from "../common/collections.js";
import { contains, type Seconds, type Span } from "../common/time.js";
import type { Config } from "../config/types.js";
import type { Entry } from "../mapping/entry.js";
import { MappingTable } from "../mapping/mapping-table.js";
import { type SeriesName, settingsOf } from "../mapping/types.js";
import { recordAndJournal } from "../record/journalling.js";
import { Recorder } from "../record/recorder.js";
import { adoptMeters } from "../replay/adopt.js";
import { mappingsByMalo } from "../replay/edits.js";
import type { Database } from "../store/database.js";
import type { MetaValues } from "../store/meta.js";
import { blockSpan, STEP } from "../store/packing.js";
import { arrivalAt, endOfRecord } from "../store/records.js";
import type { Series } from "../store/series.js";
import type { Store } from "../store/store.js";
import { convertRecords, convertValues, type OldValues } from "./format-1-encodings.js";
import { convertMappings, type OldMapping } from "./format-1-mappings.js";

export type OnProgress = (unit: "message" | "series", done: number, total: number) => void;

/** The old store's tables, each with a prefix to its name. */
export interface OldTables {
  db: Database;
  prefix: string;
}

const KEPT_META = ["store_id", "backup", "broker_session", "session_lost", "restored", "clock_seen_at", "replay_marks"];
const BYTES_AT_ONCE = 2 * 1024 * 1024;
const PAGE_SIZE = 256;

export const FORMAT_1 = {
  convert,
  tables: "meta journal clock_gaps series recipes recipe_use blocks revisions rejects reject_totals unmapped".split(
    " ",
  ),
  views: ["messwerte", "zaehlerstaende", "block_entries"],
};

/**
 * Fills an empty store from one of format 1. Every message keeps its number and every value its versions, so cursors
 * go on. The values are taken as they are; a replay then compares them with the journal, and judges them.
 */
function convert(old: OldTables, store: Store, config: Config, onProgress: OnProgress): void {
  const { db, prefix } = old;
  for (const [key, value] of db.tuples<[keyof MetaValues, string]>(`SELECT key, value FROM ${prefix}meta`))
    if (KEPT_META.includes(key)) store.meta.set(key, JSON.parse(value));
  const gaps = db.tuples<[number, number]>(`SELECT sequence, millis FROM ${prefix}clock_gaps ORDER BY sequence`);
  for (const [sequence, millis] of gaps) store.clockGaps.add(sequence, millis);
  store.meta.set("feeds", config.feeds.map(settingsOf));
  const used =
    db.all<OldMapping>(`SELECT malo, kind, obis, recipe.recipe, bounds, first_time AS firstTime, last_time AS lastTime,
      first_received AS firstReceived, last_received AS lastReceived
    FROM ${prefix}recipes recipe JOIN ${prefix}recipe_use u ON u.recipe = recipe.id JOIN ${prefix}series s ON s.id = recipe.series
    WHERE first_time IS NOT NULL ORDER BY recipe.id`);
  for (const [malo, mappings] of convertMappings(used, config.feeds, config.timezone))
    store.mappings.set(malo, mappings, false);
  for (const [malo, mappings] of mappingsByMalo(config.feeds)) adoptMeters(store, malo, mappings);
  // Format 1 did not keep when its mappings were edited.
  store.formerMappings.clear();
  const lastReplay = convertJournal(old, store, config, onProgress);
  // A replay has let values from the future in, as far as the clock's gaps until then allowed.
  if (lastReplay)
    store.meta.set("clock_review", { now: lastReplay.at, gaps: gaps.filter(([after]) => after < lastReplay.sequence) });
  const series = db.all<SeriesName & { id: number }>(`SELECT id, malo, kind, obis FROM ${prefix}series`);
  for (const [index, one] of series.entries()) {
    convertSeries(old, one.id, store, store.series.ensure(one), config.timezone);
    onProgress("series", index + 1, series.length);
  }
}

/** Also lists the rejects and unmapped sources anew. Returns the last mark of a replay. */
function convertJournal(
  { db, prefix }: OldTables,
  store: Store,
  { feeds }: Config,
  onProgress: OnProgress,
): { sequence: number; at: number } | undefined {
  const mappings = new MappingTable(feeds.map(settingsOf), store.mappings.changedAfter(0));
  const recorder = new Recorder(store, mappings, { values: () => false, rejects: () => true });
  const head = db.value<number>(`SELECT coalesce(max(first + count - 1), 0) FROM ${prefix}journal`) as number;
  const select = `SELECT first + count, last_received, packed, records FROM ${prefix}journal WHERE first = ?`;
  let lastReplay: ReturnType<typeof convertJournal>;
  for (let next = 1; next <= head; onProgress("message", next - 1, head)) {
    const chunks: Buffer[] = [];
    let lastReceived: number | null = null;
    for (let bytes = 0; bytes < BYTES_AT_ONCE && next <= head; bytes += (chunks.at(-1) as Buffer).length) {
      const [row] = db.tuples<[number, number | null, number, Buffer]>(select, next);
      if (!row) throw new Error(`the journal lacks message ${next}`);
      const first = next;
      [next, lastReceived] = row;
      chunks.push(
        convertRecords(row[3], row[2] === 1, (place, at) => {
          lastReplay = { sequence: first + place, at };
        }),
      );
    }
    const records = Buffer.concat(chunks);
    addArrivalsAsCommits(store, records);
    recordAndJournal(store, recorder, records, lastReceived);
  }
  return lastReplay;
}

/** Format 1 did not keep when a message was committed, which was mostly a few milliseconds after it arrived. */
function addArrivalsAsCommits(store: Store, records: Buffer): void {
  for (let sequence = store.journal.head() + 1, offset = 0; offset < records.length; sequence++) {
    const at = arrivalAt(records, offset);
    offset = endOfRecord(records, offset);
    if (offset === records.length || arrivalAt(records, offset) !== at) store.commits.add({ sequence, at });
  }
}

/** Format 1 had a block for each UTC day, so each gives to two local days. */
function convertSeries({ db, prefix }: OldTables, oldId: number, store: Store, series: Series, timezone: string): void {
  const select = `SELECT * FROM ${prefix}blocks WHERE series = ? AND start > ? ORDER BY start LIMIT ${PAGE_SIZE}`;
  const selectRevisions = `SELECT * FROM ${prefix}revisions WHERE block = ? ORDER BY changed, id`;
  let [last, rows] = [{ from: 0, to: 0 }, 0];
  const spanOf = (time: Seconds): Span => {
    if (!contains(last, time)) last = blockSpan(series.kind, timezone, time);
    return last;
  };
  const byBlock = (entries: Entry[]): Entry[][] => [...groupBy(entries, ({ time }) => spanOf(time).from).values()];
  const save = (entries: Entry[]): void => {
    const block = { id: undefined, span: spanOf((entries[0] as Entry).time), entries, marks: 0 };
    store.blocks.save(series, block, Math.max(...entries.map(({ changeSequence }) => changeSequence)));
    rows += entries.length;
  };
  let open: Entry[] = [];
  for (let after = 0, more = true; more; ) {
    const page = db.all<OldValues & { id: number; start: Seconds }>(select, oldId, after);
    for (const block of page) {
      const days = byBlock([...open, ...convertValues(block, block.start, STEP[series.kind])]);
      open = days.pop() ?? [];
      for (const entries of days) save(entries);
      for (const revision of db.all<OldValues & { changed: number }>(selectRevisions, block.id))
        for (const entries of byBlock(convertValues(revision, block.start, STEP[series.kind])))
          store.revisions.add(series, spanOf((entries[0] as Entry).time), entries, revision.changed);
      after = block.start;
    }
    more = page.length === PAGE_SIZE;
  }
  if (open.length > 0) save(open);
  store.meta.add("rows", rows);
}
