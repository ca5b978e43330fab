import { getOrAdd, groupBy } from "../common/collections.js";
import type { Contents } from "../mapping/interpreter.js";
import type { Address } from "../mapping/router.js";
import { zlib } from "./chunks.js";
import type { Database } from "./database.js";
import type { Meta } from "./meta.js";

/** A way that messages have come by, and the format that they were read in. Its id is also their bucket. */
export interface Channel extends Address {
  id: number;
  format: string;
}

/** Buckets from here on are hashes of the devices that payloads name. Two devices may share one. */
const DEVICE_BUCKETS_FROM = 2 ** 30;
const DEVICE_BUCKETS = 2 ** 20;
/** A gateway's messages that name several devices fall into this many buckets, which bounds the index. */
const BUCKETS_PER_GATEWAY = 32;
const REMEMBERED = 200_000;

/**
 * The journal's index by source. Every message goes into one bucket, whatever becomes of it. The index holds no
 * mapping, so it tells where a source's messages are under any config.
 */
export class Channels {
  /** By sender, and then by topic. */
  private readonly known = new Map<string, Map<string, Channel[]>>();
  private readonly knownDevices = new Set<string>();
  private remembered = 0;

  constructor(
    private readonly db: Database,
    private readonly meta: Meta,
  ) {}

  forget(): void {
    this.known.clear();
    this.knownDevices.clear();
    this.remembered = 0;
  }

  /** Enters a message in the index, and returns its bucket. */
  add(address: Address, { format, topic, devices }: Contents): number {
    if (address.input === "replay") return 0;
    if (this.remembered > REMEMBERED) this.forget();
    const channel = this.ensure(address, topic, format);
    if (devices.length === 0) return channel;
    const hashes = devices.map(hashOf);
    const lowest = hashes.reduce((a, b) => Math.min(a, b));
    const shared = (): number => hashOf(`${channel} ${lowest % BUCKETS_PER_GATEWAY}`);
    const bucket =
      DEVICE_BUCKETS_FROM + ((hashes.every((hash) => hash === lowest) ? lowest : shared()) % DEVICE_BUCKETS);
    for (const hash of hashes) {
      const key = `${hash} ${channel} ${bucket}`;
      if (this.knownDevices.has(key)) continue;
      this.db.run("INSERT OR IGNORE INTO channel_devices VALUES (?, ?, ?)", hash, channel, bucket);
      if (this.remembered++ <= REMEMBERED) this.knownDevices.add(key);
    }
    return bucket;
  }

  list(): Channel[] {
    const rows = this.db.tuples<[string, string, string, Channel["input"], string, number]>("SELECT * FROM channels");
    return rows.map(([topic, sender, feed, input, format, id]) => ({ topic, sender, feed, input, format, id }));
  }

  /** Where payloads have named a device. */
  placesOf(device: string): { channel: number; bucket: number }[] {
    return this.db.all("SELECT channel, bucket FROM channel_devices WHERE device = ?", hashOf(device));
  }

  /** For each channel whose payloads have named devices, their buckets. */
  deviceBuckets(): Map<number, number[]> {
    const rows = this.db.tuples<[number, number]>("SELECT DISTINCT channel, bucket FROM channel_devices");
    return new Map(
      [...groupBy(rows, ([channel]) => channel)].map(([id, own]) => [id, own.map(([, bucket]) => bucket)]),
    );
  }

  private ensure({ input, feed, sender }: Address, topic: string, format: string): number {
    const byTopic = getOrAdd(this.known, sender, newTopics);
    const known = byTopic.get(topic) ?? [];
    for (const one of known) if (one.input === input && one.feed === feed && one.format === format) return one.id;
    const key = [topic, sender, feed, input, format];
    const sql = "SELECT id FROM channels WHERE (topic, sender, feed, input, format) = (?, ?, ?, ?, ?)";
    let id = this.db.value<number>(sql, ...key);
    if (id === undefined) {
      id = this.meta.add("channels", 1);
      this.db.run("INSERT INTO channels VALUES (?, ?, ?, ?, ?, ?)", ...key, id);
    }
    byTopic.set(topic, known.concat({ input, feed, sender, topic, format, id }));
    // A long topic takes the memory of many short ones.
    this.remembered += 1 + (topic.length >> 7);
    return id;
  }
}

const newTopics = (): Map<string, Channel[]> => new Map();

function hashOf(text: string): number {
  return zlib().crc32(text);
}
