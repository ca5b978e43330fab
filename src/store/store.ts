import { existsSync, mkdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { Failure } from "../common/errors.js";
import { putInPlace, realPath, startDraft } from "../common/files.js";
import type { Millis } from "../common/time.js";
import { BlockWriter } from "./block-writer.js";
import { Channels } from "./channels.js";
import { ClockGaps } from "./clock-gaps.js";
import { Commits } from "./commits.js";
import { Database } from "./database.js";
import { attempt, openStoreFile, type StoreFile } from "./file.js";
import { FormerMappings } from "./former-mappings.js";
import { Imports } from "./imports.js";
import { JournalWriter } from "./journal-writer.js";
import { MappingsInForce } from "./mappings.js";
import { Meta } from "./meta.js";
import { Meters } from "./meters.js";
import { Rejects } from "./rejects.js";
import { Revisions } from "./revisions.js";
import { APPLICATION_ID, FORMAT_VERSION, SCHEMA } from "./schema.js";
import { SeriesTable } from "./series.js";
import { Sums } from "./sums.js";
import { Unmapped } from "./unmapped.js";

const WAL_LIMIT_BYTES = 16 * 1024 * 1024;
/** A larger one makes nothing faster, as the system keeps the file's pages too. */
const CACHE = "PRAGMA cache_size = -2000";
/** For every writer, as an erasure could not find what was freed before it. */
const SECURE_DELETE = "PRAGMA secure_delete = ON";

/** The SQLite file, as named operations. */
export class Store {
  readonly meta: Meta;
  readonly journal: JournalWriter;
  readonly channels: Channels;
  readonly clockGaps: ClockGaps;
  readonly mappings: MappingsInForce;
  readonly formerMappings: FormerMappings;
  readonly meters: Meters;
  readonly commits: Commits;
  readonly sums: Sums;
  readonly imports: Imports;
  readonly series: SeriesTable;
  readonly blocks: BlockWriter;
  readonly revisions: Revisions;
  readonly rejects: Rejects;
  readonly unmapped: Unmapped;
  /** Changes whenever what was read in an earlier transaction may no longer hold. */
  generation = 0;
  /** Tells when a transaction ends. */
  clock: () => Millis = Date.now;
  private dataVersion: number | undefined;

  /** A scratch store has the path of the store that it stands in for. */
  private constructor(
    readonly path: string,
    readonly db: Database,
    readonly isScratch = false,
  ) {
    this.meta = new Meta(db);
    this.journal = new JournalWriter(db, this.meta);
    this.channels = new Channels(db, this.meta);
    this.clockGaps = new ClockGaps(db, this.meta);
    this.formerMappings = new FormerMappings(db);
    this.mappings = new MappingsInForce(db, this.formerMappings);
    this.meters = new Meters(db, this.formerMappings);
    this.commits = new Commits(db);
    this.sums = new Sums(db);
    this.imports = new Imports(db);
    this.series = new SeriesTable(db);
    this.blocks = new BlockWriter(db, this.series);
    this.revisions = new Revisions(db, this.series);
    this.rejects = new Rejects(db);
    this.unmapped = new Unmapped(db, this.meta);
  }

  /** Makes a store if there is none. It appears whole, and SQLite gives its side files the mode of this one. */
  static touch(path: string): void {
    if (existsSync(path)) return;
    if (existsSync(`${path}-wal`))
      throw new Failure(`${path} is gone, but its -wal file is there; restore a backup, or remove that to start anew`);
    attempt(path, () => {
      mkdirSync(dirname(path), { recursive: true, mode: 0o750 });
      const draft = startDraft(path);
      Store.scratch(path, draft).close();
      putInPlace(draft, path);
    });
  }

  static open(path: string, access: "read" | "write"): Store {
    return Store.on(openStoreFile(path, access), access);
  }

  /** `convert` is needed for a file of an earlier format. It runs in the transaction that sets up the new tables. */
  static on(file: StoreFile, access: "read" | "write", convert?: (store: Store, setUp: () => void) => void): Store {
    const { path, db, version } = file;
    const store = new Store(path, db);
    try {
      if (version < FORMAT_VERSION && !convert)
        throw new Failure(`${path} has format ${version}; messwertd run converts it to format ${FORMAT_VERSION}`);
      if (access === "read") db.exec(CACHE);
      else attempt(path, () => store.prepareForWriting());
      if (version < FORMAT_VERSION) store.write(() => convert?.(store, () => store.setUp()));
      return store;
    } catch (error) {
      db.close();
      throw error;
    }
  }

  /** An empty store that no other process sees. Without a `draft` to hold it, it is gone when the process is. */
  static scratch(path: string, draft = ""): Store {
    const store = new Store(path, new Database(draft, {}), true);
    if (draft) store.db.exec(SECURE_DELETE);
    store.db.exec("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF");
    store.write(() => store.setUp());
    return store;
  }

  write<T>(work: () => T): T {
    let hasBegun = false;
    try {
      return this.db.write(() => {
        hasBegun = true;
        const result = this.refreshed(work);
        const at = this.clock();
        this.commits.add({ sequence: this.journal.head(), at });
        this.formerMappings.close(at);
        return result;
      });
    } catch (error) {
      if (hasBegun) for (const table of [this, this.formerMappings, this.series]) table.forget();
      throw error;
    }
  }

  read<T>(work: () => T): T {
    return this.db.read(() => this.refreshed(work));
  }

  /** Everything read from here until `close` is of one instant. */
  holdSnapshot(): void {
    this.db.exec("BEGIN");
    this.blocks.checksGaps = true;
    this.refreshed(() => {});
  }

  setLockPatience(millis: number): void {
    this.db.exec(`PRAGMA busy_timeout = ${millis}`);
  }

  /** The WAL grows while a reader holds a snapshot. This gives the space back once the reader has gone. */
  shrinkWal(): void {
    if (this.sizes().wal > WAL_LIMIT_BYTES) this.emptyWal();
  }

  /** False if a reader or a writer is in the way. */
  emptyWal(): boolean {
    return this.db.value("PRAGMA wal_checkpoint(TRUNCATE)") === 0;
  }

  sizes(): { file: number; wal: number } {
    const size = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;
    return { file: size(this.path), wal: size(`${realPath(this.path)}-wal`) };
  }

  close(): void {
    this.db.close();
  }

  /** Drops what another process can have changed. */
  forget(): void {
    this.generation++;
    for (const table of [this.journal, this.channels, this.mappings, this.blocks.extents]) table.forget();
  }

  private refreshed<T>(work: () => T): T {
    const version = this.db.value<number>("PRAGMA data_version");
    if (version !== this.dataVersion) this.forget();
    this.dataVersion = version;
    return work();
  }

  private prepareForWriting(): void {
    if (this.meta.get("backup")) return;
    if (this.db.value("PRAGMA journal_mode = WAL") !== "wal")
      throw new Failure(`${this.path} must be on a local file system`);
    // better-sqlite3 builds SQLite with NORMAL as the default under WAL, which can lose a commit to a power cut.
    this.db.exec(`PRAGMA synchronous = FULL; PRAGMA journal_size_limit = ${WAL_LIMIT_BYTES}`);
    // A commit can touch a day of all meters, so the usual 1,000 pages would mean a checkpoint after each.
    this.db.exec(`${CACHE}; PRAGMA wal_autocheckpoint = 3500`);
    this.db.exec(SECURE_DELETE);
  }

  private setUp(): void {
    this.db.exec(`${SCHEMA} PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${FORMAT_VERSION}`);
    this.meta.set("store_id", crypto.randomUUID());
  }
}
