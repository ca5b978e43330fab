import { getOrAdd } from "../common/collections.js";
import { clip, thousands } from "../common/text.js";
import type { Millis } from "../common/time.js";
import type { Message } from "../formats/message.js";
import type { Reject, Sent } from "../formats/reading.js";
import { boundsOf } from "../mapping/areas.js";
import type { Stray } from "../mapping/interpreter.js";
import type { UnmappedSource } from "../mapping/types.js";
import type { RejectTotal } from "../store/rejects.js";
import type { Store } from "../store/store.js";
import type { UnmappedEntry } from "../store/unmapped.js";

const MAX_REJECTS_PER_MESSAGE = 10_000;
const MAX_NAME_LENGTH = 1024;
const SAMPLE_LENGTH = 200;
const SIGHTINGS_IN_MEMORY = 4096;

/** Records what did not become a row during one transaction: rejects and unmapped sources. */
export class Leftovers {
  private readonly positions = new Map<number, number>();
  private readonly totals = new Map<string, RejectTotal>();
  private readonly sightings = new Map<string, UnmappedEntry>();

  constructor(private readonly store: Store) {}

  reject(sequence: number, received: Millis, feed: string, reject: Reject): void {
    const position = this.positions.get(sequence) ?? 0;
    if (position > MAX_REJECTS_PER_MESSAGE) return;
    this.positions.set(sequence, position + 1);
    const { code, message }: Reject =
      position < MAX_REJECTS_PER_MESSAGE
        ? reject
        : {
            code: "too_large",
            message: `the message has over ${thousands(MAX_REJECTS_PER_MESSAGE)} rejects; the rest are not listed`,
          };
    this.store.rejects.add({ sequence, position, received, feed, code, message });
    const total = getOrAdd(this.totals, `${code} ${feed}`, () => ({
      feed,
      code,
      count: 0,
      lastReceived: 0,
      lastMessage: "",
    }));
    total.count++;
    total.lastReceived = received;
    total.lastMessage = message;
  }

  unmapped(message: Message, source: UnmappedSource, stray: Stray | undefined): void {
    const { feed } = source;
    const [topic, device, key] = [
      clip(source.topic, MAX_NAME_LENGTH),
      clip(source.device, MAX_NAME_LENGTH),
      clip(source.key, MAX_NAME_LENGTH),
    ];
    const sighting = getOrAdd(
      this.sightings,
      `${feed}\0${topic}\0${device.length}\0${device}${key}`,
      (): UnmappedEntry => {
        const sample =
          stray && topic === "" ? `ts ${show(stray.reading.ts)}: ${show(stray.reading.value)}` : message.payload;
        const bounds: string[] = [];
        for (let other = stray?.others; other; other = other.next) bounds.push(boundsOf(other.mapping));
        const times = { firstSeen: message.receivedAt, lastSeen: 0, firstTime: null, lastTime: null };
        return {
          feed,
          topic,
          device,
          key,
          count: 0,
          bounds: bounds.join(" "),
          sample: clip(sample, SAMPLE_LENGTH),
          ...times,
        };
      },
    );
    sighting.count++;
    sighting.lastSeen = message.receivedAt;
    if (stray?.stamp !== undefined) {
      sighting.firstTime = Math.min(sighting.firstTime ?? stray.stamp, stray.stamp);
      sighting.lastTime = Math.max(sighting.lastTime ?? stray.stamp, stray.stamp);
    }
    if (this.sightings.size >= SIGHTINGS_IN_MEMORY) this.saveSightings();
  }

  finish(): RejectTotal[] {
    if (this.sightings.size > 0) this.saveSightings();
    for (const total of this.totals.values()) this.store.rejects.addToTotals(total);
    return [...this.totals.values()];
  }

  private saveSightings(): void {
    this.store.unmapped.add(this.sightings.values());
    this.sightings.clear();
  }
}

function show(member: Sent): string {
  return typeof member === "string" ? member : (member?.is ?? "none");
}
