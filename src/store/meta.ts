import { DAY, type Millis, type Seconds, type Span } from "../common/time.js";
import type { FeedSettings } from "../mapping/types.js";
import { checked } from "./checksums.js";
import type { Database } from "./database.js";

/** Something that needs a person, or at least their knowing. */
export interface Problem {
  code: string;
  /** What is wrong, and what to do. */
  message: string;
}

/** What the running daemon last said of itself. */
export interface DaemonState {
  pid: number;
  startedAt: Millis;
  seenAt: Millis;
  ready: boolean;
  problems: Problem[];
  broker: { url: string; clientId: string; connected: boolean; mqttVersion: string | null } | null;
  messagesPerSecond: number;
  /** The fingerprint of its feeds and mappings. */
  config: string;
  /** The last `reload_request` that it has answered. */
  reloadRequest: number;
  /** It is bringing in the messages that a config edit lets count. */
  catchingUp: boolean;
}

/** What we know of our persistent session on the broker. */
export interface BrokerSession {
  /** Every filter that the session may hold. */
  filters: string[];
  /** All that was published before this has been stored. */
  caughtUpAt: Millis;
  /** Since when every subscription has Retain As Published; absent if they may lack it. */
  retainShownSince?: Millis;
}

/** What was sent in this time may be missing. */
export interface Loss {
  from: Millis;
  to: Millis;
}

/** `later`, reaching back over an earlier loss that nobody may have seen yet. */
export function joinLosses(earlier: Loss | undefined, later: Loss): Loss {
  const isNews = earlier && later.to - earlier.to < NEWS_FOR_MS;
  return isNews ? { from: Math.min(earlier.from, later.from), to: later.to } : later;
}

/** A message that the listener never read may have been sent this long before the last one that it did. */
export const IN_FLIGHT_MS = 60_000;

/** From when a listener that did not close cleanly may have dropped messages; undefined if it has closed. */
export function listenerUnsureSince(meta: Meta, lastReceived: Millis | null): Millis | undefined {
  const since = meta.get("listening_since");
  // A backup is made beside a listener that runs on.
  return since && !meta.get("backup") ? Math.max(since, (lastReceived ?? 0) - IN_FLIGHT_MS) : undefined;
}

/** How much time had passed unseen after which sequence numbers, when a person last ran `replay --apply`. */
export interface ClockReview {
  now: Millis;
  gaps: [sequence: number, millis: number][];
}

/** How far one meter's values have been fetched. */
export interface PulledMeter {
  /** The API's own name for it. */
  id?: string;
  /** Where its feed of changes goes on. */
  cursor?: string;
  /** Set while a window is being read: where that goes on. */
  windowFrom?: Seconds;
  /** When it was last up to date. */
  completeAt?: Millis;
  /** When it was last polled to the end, or found to fail. */
  triedAt?: Millis;
  problem?: string;
}

export interface PullState {
  /** When the last hour's requests were made. */
  requests: Millis[];
  /** The API has asked us to wait until then. */
  notBefore?: Millis;
  /** Why the last poll ended early. */
  problem?: string;
  /** By metering point number. */
  meters: Record<string, PulledMeter>;
}

/** Damage that intake has met. It goes on journalling, but leaves out what it cannot write. */
export interface KnownDamage {
  cause: string;
  /** Whose values are left out. */
  malos: string[] | "all";
  /** Rejects and unmapped sources are left out. */
  lists: boolean;
}

/** That an erasure took place. Once it is finished, this does not say whose. */
export interface ErasureNote {
  at: Millis;
  /** Only what lay before this; null for all times. */
  to: Seconds | null;
  of: "malo" | "meter" | "all";
  /** The MaLos or meters that were named, for as long as the store has those names elsewhere. */
  names?: string[];
  /** The newest sequence number once its rows were gone. */
  sequence?: number;
  isFinished: boolean;
}

/** For how long `status` points out something that happened once. */
export const NEWS_FOR_MS = 7 * DAY * 1000;

export interface MetaValues {
  store_id: string;
  /** Set in a copy made by `backup`, until `restore` adopts it. */
  backup: { madeAt: Millis };
  /** When `backup` last made a sound copy of this store. */
  last_backup: Millis;
  damage: KnownDamage;
  /** When the messages arrived that `rebuild` could not save. */
  rebuilt: Loss & { at: Millis };
  erasures: ErasureNote[];
  scrubs: number;
  /** A cursor from before this sequence number would miss an erasure, whose traces have expired. */
  oldest_cursor: number;
  daemon: DaemonState;
  /** The configured feeds, by which unmapped sources are listed. */
  feeds: FeedSettings[];
  /** Where rejects and unmapped sources do not follow the mappings in force yet. */
  outdated_lists: { malos: string[]; buckets: number[] };
  /** `replay --apply` raises it to make the daemon reload. */
  reload_request: number;
  /** Set in a converted copy of an older store: the newest sequence number of the original. */
  original_head: number;
  broker_session: BrokerSession;
  session_lost: Loss;
  restored: Loss;
  /** What `restored` was before each later restore. */
  restored_earlier: Loss[];
  listener_dropped: Loss;
  /** When the `listen` input opened; null once it has closed with all that it took on disk. */
  listening_since: Millis | null;
  /** The last message that the broker delivered at QoS 0. */
  qos_0: { topic: string; at: Millis };
  /** By the code of a notice: what it was about when a person dismissed it. */
  dismissed: Record<string, { at: Millis; subjects: [subject: string, spans: Span[]][] }>;
  /** What the table of offsets covers. */
  offsets: { zone: string; lastYear: number };
  clock_seen_at: Millis;
  clock_review: ClockReview;
  /** The time zone of MaLos that have entered values and no mapping. It is set once, so that their days stay as they are. */
  entered_timezone: string;
  /** By feed. */
  pull: Record<string, PullState>;
  replay_marks: number;
  channels: number;
  rows: number;
  /** Readings of unmapped sources for which the list had no room. */
  unlisted_readings: number;
}

type Counter = { [Key in keyof MetaValues]: MetaValues[Key] extends number ? Key : never }[keyof MetaValues];

export class Meta {
  constructor(private readonly db: Database) {}

  get<Key extends keyof MetaValues>(key: Key): MetaValues[Key] | undefined {
    const [row] = this.db.tuples<string[]>("SELECT * FROM meta WHERE key = ?", key);
    // Format 1 has no checksum.
    return row && JSON.parse((row.length > 2 ? checked("meta", row) : row)[1] as string);
  }

  set<Key extends keyof MetaValues>(key: Key, value: MetaValues[Key]): void {
    this.db.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, JSON.stringify(value));
  }

  /** Adds to a counter, and returns the new count. */
  add(key: Counter, amount: number): number {
    const count = (this.get(key) ?? 0) + amount;
    if (amount !== 0) this.set(key, count);
    return count;
  }

  remove(key: keyof MetaValues): void {
    this.db.run("DELETE FROM meta WHERE key = ?", key);
  }
}
