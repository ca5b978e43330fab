import { serialize } from "node:v8";
import { Failure } from "../common/errors.js";
import { formatMillis, type Millis } from "../common/time.js";
import { loadDaemonConfig } from "../config/connections.js";
import type { Config, Connections } from "../config/types.js";
import type { Batch } from "../intake/batch.js";
import { countMappings, seriesKey } from "../mapping/types.js";
import type { Tally } from "../record/tally.js";
import { findDrift } from "../replay/drift.js";
import { type StoreMetrics, silentSeries } from "../reports/health.js";
import { lockStore } from "../store/lock.js";
import type { BrokerSession, Loss, MetaValues } from "../store/meta.js";
import { Store } from "../store/store.js";
import { Writer } from "../writer/writer.js";

export type Call = [method: keyof WriterThread, ...parameters: unknown[]];
export type Reply = { result: unknown } | { error: { message: string; code: string; exitCode: number | undefined } };

/** A config as the main thread needs it: without the mappings, which stay here. */
export interface Loaded {
  connections: Connections;
  maxPayloadBytes: number;
  feedNames: string[];
  mappingCount: number;
  /** The whole config without secrets, for query processes; empty if there is no HTTP server. */
  serialized: Uint8Array;
}

export interface Opened {
  path: string;
  storeId: string;
  session: BrokerSession | undefined;
  lastLoss: Loss | undefined;
  lastMessageAt: Millis | null;
}

/** Short, so that this thread answers the watchdog while another process holds the write lock. The intake retries. */
const LOCK_PATIENCE_MS = 50;

/** Keeps the config and the store. It runs on a thread of its own, so no disk or decoding work stops a socket being read. */
export class WriterThread {
  private candidate: Config | undefined;
  private config!: Config;
  private lock: { release(): void } | undefined;
  private store!: Store;
  private writer!: Writer;

  /** Reads a config, which takes effect with `open` or `adopt`. */
  load(file: string): Loaded {
    const [config, connections] = loadDaemonConfig(file);
    if (this.lock && config.store !== this.config.store)
      throw new Failure(`${file}: store: a reload cannot move to another store; restart instead`);
    this.candidate = config;
    return {
      connections,
      maxPayloadBytes: config.maxPayloadBytes,
      feedNames: config.feeds.map(({ name }) => name),
      mappingCount: countMappings(config.feeds),
      serialized: connections.http ? serialize(config) : new Uint8Array(0),
    };
  }

  open(): Opened {
    this.config = this.candidate as Config;
    const path = this.config.store;
    const lock = lockStore(path);
    this.store = Store.create(path);
    this.lock = lock;
    const { meta, journal } = this.store;
    const backup = meta.get("backup");
    if (backup) {
      const risk = "running on it would take over the live session, and its messages, from the real daemon";
      throw new Failure(
        `${path} is a backup from ${formatMillis(backup.madeAt)}, and ${risk}; to make it the store, run: messwertd restore ${path}`,
      );
    }
    this.store.setLockPatience(LOCK_PATIENCE_MS);
    this.writer = new Writer(this.store, this.config.feeds);
    return {
      path,
      storeId: meta.get("store_id") as string,
      session: meta.get("broker_session"),
      lastLoss: meta.get("session_lost"),
      lastMessageAt: journal.lastReceived(),
    };
  }

  adopt(): void {
    this.config = this.candidate as Config;
    this.writer.use(this.config.feeds);
  }

  commit(batch: Batch): Tally {
    return this.writer.commit(batch);
  }

  note(values: Partial<MetaValues>, now: Millis | undefined): void {
    this.writer.note(values, now);
  }

  tidy(): void {
    this.store.shrinkWal();
  }

  stale(): string[] {
    return findDrift(this.store, this.config.feeds).stale;
  }

  storeMetrics(now: Millis): StoreMetrics {
    const { feeds } = this.config;
    const recipes = this.store.recipes.list();
    const { file, wal } = this.store.sizes();
    return {
      mapped: new Set(feeds.flatMap(({ mappings }) => mappings.map(seriesKey))).size,
      silent: silentSeries(feeds, recipes, now).length,
      stale: findDrift(this.store, feeds, undefined, recipes).stale.length,
      unmapped: this.store.unmapped.totals().listed,
      storeBytes: file,
      walBytes: wal,
    };
  }

  close(): void {
    if (!this.lock) return;
    this.store.close();
    this.lock.release();
  }
}
