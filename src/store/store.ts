import { closeSync, existsSync, mkdirSync, openSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf, Failure, messageOf } from "../common/errors.js";
import { PRIVATE_MODE, realPath } from "../common/files.js";
import { Blocks } from "./blocks.js";
import { ClockGaps } from "./clock-gaps.js";
import { Database } from "./database.js";
import { Journal } from "./journal.js";
import { Meta } from "./meta.js";
import { Recipes } from "./recipes.js";
import { Rejects } from "./rejects.js";
import { APPLICATION_ID, MIGRATIONS } from "./schema.js";
import { SeriesTable } from "./series.js";
import { Unmapped } from "./unmapped.js";

const WAL_LIMIT_BYTES = 16 * 1024 * 1024;
const PATIENCE_MS = 10_000;

/** The SQLite file, as named operations. */
export class Store {
  readonly meta: Meta;
  readonly journal: Journal;
  readonly clockGaps: ClockGaps;
  readonly series: SeriesTable;
  readonly blocks: Blocks;
  readonly recipes: Recipes;
  readonly rejects: Rejects;
  readonly unmapped: Unmapped;
  /** Changes whenever what was read in an earlier transaction may no longer hold. */
  generation = 0;
  private dataVersion: number | undefined;

  private constructor(
    readonly path: string,
    readonly db: Database,
  ) {
    this.meta = new Meta(db);
    this.journal = new Journal(db, this.meta);
    this.clockGaps = new ClockGaps(db, this.meta);
    this.series = new SeriesTable(db);
    this.blocks = new Blocks(db);
    this.recipes = new Recipes(db);
    this.rejects = new Rejects(db);
    this.unmapped = new Unmapped(db, this.meta);
  }

  /** Opens the store for writing, and makes it if there is none. */
  static create(path: string): Store {
    if (!existsSync(path)) {
      // SQLite gives its side files the mode of this one.
      attempt(path, () => {
        mkdirSync(dirname(path), { recursive: true, mode: 0o750 });
        closeSync(openSync(path, "a", PRIVATE_MODE));
      });
    }
    return Store.open(path, "write");
  }

  static open(path: string, access: "read" | "write"): Store {
    if (!attempt(path, () => statSync(path, { throwIfNoEntry: false }))) {
      throw new Failure(`there is no store at ${path} yet; messwertd run makes it`);
    }
    const db = attempt(
      path,
      () => new Database(path, { readonly: access === "read", fileMustExist: true, timeout: PATIENCE_MS }),
    );
    try {
      const version = attempt(path, () => checkedVersion(path, db));
      const store = new Store(path, db);
      if (access === "write") attempt(path, () => store.prepareForWriting(version));
      else if (version < MIGRATIONS.length)
        throw new Failure(`${path} is not set up for this release yet; start messwertd run once`);
      else db.exec("PRAGMA cache_size = -4000");
      return store;
    } catch (error) {
      db.close();
      throw error;
    }
  }

  /** An empty store in a temporary file, which is gone when the process is, however that ends. */
  static scratch(): Store {
    const store = new Store("", new Database("", {}));
    store.db.exec("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF");
    store.migrate();
    return store;
  }

  write<T>(work: () => T): T {
    try {
      return this.db.write(() => this.refreshed(work));
    } catch (error) {
      this.forget();
      throw error;
    }
  }

  read<T>(work: () => T): T {
    return this.db.read(() => this.refreshed(work));
  }

  /** Everything read from here until `close` is of one instant. */
  holdSnapshot(): void {
    this.db.exec("BEGIN");
    this.db.value("PRAGMA data_version");
  }

  setLockPatience(millis: number): void {
    this.db.exec(`PRAGMA busy_timeout = ${millis}`);
  }

  /** The WAL grows while a reader holds a snapshot. This gives the space back once the reader has gone. */
  shrinkWal(): void {
    if (this.sizes().wal > WAL_LIMIT_BYTES) this.db.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  }

  sizes(): { file: number; wal: number } {
    const size = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;
    return { file: size(this.path), wal: size(`${realPath(this.path)}-wal`) };
  }

  close(): void {
    this.db.close();
  }

  private refreshed<T>(work: () => T): T {
    const version = this.db.value<number>("PRAGMA data_version");
    if (version !== this.dataVersion) this.forget();
    this.dataVersion = version;
    return work();
  }

  private forget(): void {
    this.generation++;
    this.journal.forget();
    this.blocks.forget();
  }

  private prepareForWriting(version: number): void {
    if (version > 0 && this.meta.get("backup")) return;
    if (this.db.value("PRAGMA journal_mode = WAL") !== "wal")
      throw new Failure(`${this.path} must be on a local file system`);
    // better-sqlite3 builds SQLite with NORMAL as the default under WAL, which can lose a commit to a power cut.
    this.db.exec(`PRAGMA synchronous = FULL; PRAGMA journal_size_limit = ${WAL_LIMIT_BYTES}`);
    // Room for a day of 10,000 meters, which every commit touches when they send quarter hour by quarter hour.
    this.db.exec("PRAGMA cache_size = -14000; PRAGMA wal_autocheckpoint = 3500");
    if (version < MIGRATIONS.length) this.migrate();
  }

  private migrate(): void {
    this.write(() => {
      for (const migration of MIGRATIONS.slice(this.db.value<number>("PRAGMA user_version"))) this.db.exec(migration);
      this.db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${MIGRATIONS.length}`);
      if (!this.meta.get("store_id")) this.meta.set("store_id", crypto.randomUUID());
    });
  }
}

/** Only reads, so a file that is refused stays as it was. */
function checkedVersion(path: string, db: Database): number {
  const version = db.value<number>("PRAGMA user_version") as number;
  const application = db.value<number>("PRAGMA application_id");
  const isEmpty = version === 0 && application === 0 && db.value("SELECT count(*) FROM sqlite_schema") === 0;
  if (!isEmpty && application !== APPLICATION_ID) {
    throw new Failure(`${path} is another program's database, not a messwertd store; choose another file`);
  }
  if (version > MIGRATIONS.length) {
    throw new Failure(
      `${path} was written by a newer messwertd (format ${version}, this one reads ${MIGRATIONS.length}); upgrade messwertd`,
    );
  }
  return version;
}

function attempt<T>(path: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    if (error instanceof Failure) throw error;
    if (codeOf(error) === "SQLITE_NOTADB")
      throw new Failure(`${path} is not a messwertd store, nor any SQLite database; choose another file`);
    const remedy = /EACCES|CANTOPEN|READONLY/.test(codeOf(error)) ? "; run the command as the user who owns it" : "";
    throw new Failure(`the store ${path} cannot be opened (${messageOf(error)})${remedy}`);
  }
}
