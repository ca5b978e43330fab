import type { Input } from "../formats/message.js";
import type { FeedTally } from "../record/tally.js";
import type { StoreMetrics } from "../reports/health.js";
import type { DaemonState } from "../store/meta.js";

/** Counted since the daemon started. */
export interface Counters {
  received: Record<Input, number>;
  refusedLogins: Record<Input, number>;
  brokerConnects: number;
  feeds: Map<string, FeedTally>;
  /** By feed, then code. */
  rejects: Map<string, Map<string, number>>;
  commits: number;
  commitSeconds: number;
  writeFailures: number;
}

export interface Readings {
  state: DaemonState;
  counters: Counters;
  storeMetrics: StoreMetrics | undefined;
  /** Undefined until the daemon has looked. */
  staleMalos: number | undefined;
  isDamaged: boolean;
  waitingMessages: number;
  listenerConnections: number;
  lastMessageAt: number | null;
  sessionLostAt: number | null;
}

/** The daemon, as the HTTP side sees it. */
export interface Observer {
  state(): DaemonState;
  readings(): Promise<Readings>;
  /** The running config, serialized for a query process, and when its files last changed. */
  config(): { serialized: Uint8Array; files: Record<string, number> };
}
