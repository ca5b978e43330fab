import { serialize } from "node:v8";
import { Failure } from "../common/errors.js";
import { formatMillis, type Millis } from "../common/time.js";
import { loadDaemonConfig } from "../config/connections.js";
import type { BrokerSettings, Config, Connections } from "../config/types.js";
import type { Batch } from "../intake/batch.js";
import { countMappings } from "../mapping/types.js";
import type { Tally } from "../record/tally.js";
import { fingerprint } from "../replay/fingerprint.js";
import { type StoreMetrics, storeMetrics } from "../reports/health.js";
import { openStoreFile } from "../store/file.js";
import { HeldFiles } from "../store/held-files.js";
import { lockStore } from "../store/lock.js";
import {
  type BrokerSession,
  type KnownDamage,
  type Loss,
  listenerUnsureSince,
  type MetaValues,
} from "../store/meta.js";
import { FORMAT_VERSION } from "../store/schema.js";
import { Store } from "../store/store.js";
import { upgradeInPlace } from "../upgrade/upgrade.js";
import { Writer } from "../writer/writer.js";

export type Call = [method: keyof WriterThread, ...parameters: unknown[]];
export type Reply = { result: unknown } | { error: { message: string; code: string; exitCode: number | undefined } };

/** How far the conversion of an older store has come. It is sent between the replies. */
export interface Progress {
  unit: string;
  done: number;
  total: number;
}

/** A config as the main thread needs it: without the mappings, which stay here. */
export interface Loaded {
  connections: Connections;
  maxPayloadBytes: number;
  feedNames: string[];
  mappingCount: number;
  /** The whole config without secrets, for query and pull processes; empty if there are none. */
  serialized: Uint8Array;
  files: Config["files"];
  fingerprint: string;
}

export interface CatchUpWork {
  config: Uint8Array;
  adoptedAt: number;
}

export interface Opened {
  path: string;
  storeId: string;
  session: BrokerSession | undefined;
  lastLoss: Loss | undefined;
  listener: { lastDrop: Loss | undefined; unsureSince: Millis | undefined };
  lastMessageAt: Millis | null;
  reloadRequest: number;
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
  private files!: HeldFiles;

  constructor(private readonly onProgress: (progress: Progress) => void) {}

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
      serialized: connections.http || connections.pull.length > 0 ? serialize(config) : new Uint8Array(0),
      files: config.files,
      fingerprint: fingerprint(config.feeds),
    };
  }

  open(): Opened {
    this.config = this.candidate as Config;
    const path = this.config.store;
    const lock = lockStore(path);
    this.store = this.openStore(path);
    this.lock = lock;
    const { meta, journal } = this.store;
    this.store.setLockPatience(LOCK_PATIENCE_MS);
    this.writer = new Writer(this.store, this.config.feeds);
    const storeId = meta.get("store_id") as string;
    // The first read has made the WAL.
    this.files = new HeldFiles(this.store);
    return {
      path,
      storeId,
      session: meta.get("broker_session"),
      lastLoss: meta.get("session_lost"),
      listener: {
        lastDrop: meta.get("listener_dropped"),
        unsureSince: listenerUnsureSince(meta, journal.lastReceived()),
      },
      lastMessageAt: journal.lastReceived(),
      reloadRequest: meta.get("reload_request") ?? 0,
    };
  }

  adopt(): void {
    this.config = this.candidate as Config;
    this.writer.use(this.config.feeds);
  }

  commit(batch: Batch): Tally {
    this.files.check();
    const tally = this.writer.commit(batch);
    this.files.check();
    return tally;
  }

  note(values: Partial<MetaValues>, now: Millis | undefined): void {
    this.files.check();
    this.writer.note(values, now);
  }

  /** Returns the damage that intake has met. */
  tidy(): KnownDamage | undefined {
    this.files.check();
    this.store.shrinkWal();
    return this.writer.damage;
  }

  /** Whether `replay --apply` asks for a reload, and what tells whether it has changed the mappings in force. */
  poll(): { reloadRequest: number; mappingsVersion: number; awaitsImport: boolean } {
    return {
      reloadRequest: this.store.meta.get("reload_request") ?? 0,
      mappingsVersion: this.store.mappings.version(),
      awaitsImport: this.store.mappings.anyAwaitsImport(),
    };
  }

  /** The topics of mappings in force that the config has dropped. */
  formerTopics(topics: BrokerSettings["topics"]): BrokerSettings["topics"] {
    const feeds = this.store.mappings.brokerFeedsBesides(topics.map(({ pattern }) => pattern));
    return feeds.map(({ topic, device }) => ({ pattern: topic, device }));
  }

  /** The job of a catch-up process, if there is anything for it to do. */
  workToCatchUp(): CatchUpWork | undefined {
    return this.writer.hasWorkLeft() ? { config: serialize(this.config), adoptedAt: this.writer.adoptedAt } : undefined;
  }

  storeMetrics(now: Millis): StoreMetrics {
    return this.store.read(() => storeMetrics(this.store, this.config, now));
  }

  close(): void {
    if (!this.lock) return;
    this.store.close();
    this.lock.release();
  }

  private openStore(path: string): Store {
    Store.touch(path);
    const file = openStoreFile(path, "write");
    const backup = file.meta.get("backup");
    if (backup) {
      const risk = "running on it would take over the live session, and its messages, from the real daemon";
      throw new Failure(
        `${path} is a backup from ${formatMillis(backup.madeAt)}, and ${risk}; to make it the store, run: messwertd restore ${path}`,
      );
    }
    if (file.version === FORMAT_VERSION) return Store.on(file, "write");
    return upgradeInPlace(file, this.config, (unit, done, total) => this.onProgress({ unit, done, total }));
  }
}
