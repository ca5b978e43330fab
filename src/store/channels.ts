import { crc32 } from "node:zlib";
import { groupBy } from "../common/collections.js";
import type { Contents, Path } from "../mapping/interpreter.js";
import type { Address } from "../mapping/router.js";
import type { Database } from "./database.js";
import { requireSound } from "./integrity.js";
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
  private readonly knownDevices = new Set<string>();

  constructor(
    private readonly db: Database,
    private readonly meta: Meta,
  ) {}

  forget(): void {
    this.knownDevices.clear();
  }

  /** Enters a message in the index, and returns its bucket. */
  add({ path, devices }: Contents): number {
    if (path.input === "replay") return 0;
    path.channel ||= this.ensure(path);
    const { channel } = path;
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
      if (this.knownDevices.size >= REMEMBERED) this.forget();
      this.knownDevices.add(key);
    }
    return bucket;
  }

  /** A source that the index has lost would lose its rows in a replay, so this checks all of it. */
  list(): Channel[] {
    for (const table of ["channels", "channel_devices"]) requireSound(this.db, table);
    const rows = this.db.tuples<[string, string, string, Channel["input"], string, number]>("SELECT * FROM channels");
    return rows.map(([topic, sender, feed, input, format, id]) => ({ topic, sender, feed, input, format, id }));
  }

  /** It rises with every new source. */
  size(): number {
    return (this.meta.get("channels") ?? 0) + (this.db.value<number>("SELECT count(*) FROM channel_devices") as number);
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

  /** Removes what leads to no message. `goneDevices` have none left, even where their bucket has others'. */
  prune(liveBuckets: Set<number>, goneDevices: string[]): void {
    const live = JSON.stringify([...liveBuckets]);
    for (const device of goneDevices) this.db.run("DELETE FROM channel_devices WHERE device = ?", hashOf(device));
    this.db.run("DELETE FROM channel_devices WHERE bucket NOT IN (SELECT value FROM json_each(?))", live);
    const sql = `DELETE FROM channels WHERE id NOT IN (SELECT value FROM json_each(?))
      AND id NOT IN (SELECT channel FROM channel_devices)`;
    this.db.run(sql, live);
    this.forget();
  }

  private ensure({ generalTopic, sender, feed, input, format }: Path): number {
    const key = [generalTopic, sender, feed, input, format];
    const sql = "SELECT id FROM channels WHERE (topic, sender, feed, input, format) = (?, ?, ?, ?, ?)";
    const known = this.db.value<number>(sql, ...key);
    if (known !== undefined) return known;
    const id = this.meta.add("channels", 1);
    this.db.run("INSERT INTO channels VALUES (?, ?, ?, ?, ?, ?)", ...key, id);
    return id;
  }
}

function hashOf(text: string): number {
  return crc32(text);
}
