import { textOf } from "../common/slice.js";
import type { Millis } from "../common/time.js";
import type { Message } from "../formats/message.js";
import { MappingTable } from "../mapping/mapping-table.js";
import { Recorder } from "../record/recorder.js";
import type { ReplayHost } from "../replay/replay.js";
import { messageAt } from "../store/journal.js";
import { type Located, unpackChunk } from "../store/located.js";
import { MessageReader } from "../store/records.js";
import type { Store } from "../store/store.js";
import { newestReferenced } from "../store/upkeep.js";
import type { Remains, Wreck } from "../store/wreck.js";
import type { Rebuilt } from "./rebuild.js";
import { Salvage } from "./salvage.js";

/** Of a stretch of which nothing is left. It bounds the memory for its salvaged messages. */
const MESSAGES_PER_SEGMENT = 4096;

export interface CopyOptions {
  /** The store has the index, the rejects and the unmapped sources of these messages already. */
  keepsLists: boolean;
  recoversImports: boolean;
}

/**
 * Copies every message that can be read, under its number. In place of a lost one it puts what the store's blocks have
 * of it, so that no replay withdraws those values, and adds their MaLos to `salvagedMalos`.
 */
export function copyJournal(
  wreck: Wreck,
  store: Store,
  { keepsLists, recoversImports }: CopyOptions,
  salvagedMalos: Set<string>,
  host: ReplayHost,
): Rebuilt["lost"] {
  const referenced = newestReferenced(store);
  const salvage = new Salvage(store);
  let head = 0;
  let received: Millis | null = null;
  let lost: Rebuilt["lost"];
  for (const segment of withGaps(wreck.segments(), referenced)) {
    const { first, count, isWhole } = segment;
    const earlier: Millis | null = received;
    head = first + count - 1;
    received = segment.lastReceived ?? store.commits.of(head)?.at ?? earlier;
    if (isWhole) continue;
    const missing = salvage.noteMissing(segment, messagesOf(segment));
    lost ??= { from: earlier ?? store.commits.of(1)?.at ?? 0, to: 0, messages: 0, salvaged: 0 };
    Object.assign(lost, { to: received ?? host.now(), messages: lost.messages + missing });
  }
  if (lost) lost.salvaged = salvage.collect(salvagedMalos);
  const mappings = new MappingTable(store.meta.get("feeds") ?? [], store.mappings.changedAfter(0));
  const recorder = new Recorder(store, mappings, { values: () => false, rejects: () => true });
  for (const segment of withGaps(wreck.segments(), referenced)) {
    const { first, count, isWhole, chunks } = segment;
    if (recoversImports) for (const located of messagesOf(segment)) recoverImport(store, messageAt(located));
    if (isWhole && keepsLists) for (const { head, bytes } of chunks) store.journal.put(head, bytes);
    else {
      const lastReceived = segment.lastReceived ?? store.commits.of(first + count - 1)?.at ?? null;
      const salvaged = isWhole ? [] : salvage.messagesIn(segment, lastReceived ?? 0);
      const messages = [...messagesOf(segment), ...salvaged].sort((a, b) => a.sequence - b.sequence);
      const latestStamp = Math.max(segment.latestStamp, index(store, recorder, keepsLists ? salvaged : messages));
      store.journal.appendSegment({ first, count, lastReceived, latestStamp }, messages);
    }
    host.onProgress("reading", first + count - 1, head);
  }
  salvage.close();
  return lost;
}

/** Adds empty segments for the numbers that no segment has, up to `head`. */
function* withGaps(segments: Iterable<Remains>, head: number): Generator<Remains> {
  let next = 1;
  const until = function* (end: number): Generator<Remains> {
    for (let first = next; first < end; first += MESSAGES_PER_SEGMENT) {
      const count = Math.min(MESSAGES_PER_SEGMENT, end - first);
      yield { first, count, lastReceived: null, latestStamp: 0, chunks: [], isWhole: false };
    }
  };
  for (const segment of segments) {
    yield* until(segment.first);
    yield segment;
    next = segment.first + segment.count;
  }
  yield* until(head + 1);
}

function messagesOf({ chunks }: Remains): Located[] {
  return chunks.flatMap(({ head, bytes }) => unpackChunk(head, bytes));
}

/** Gives messages their buckets, and lists their rejects and unmapped sources. Returns their latest stamp. */
function index(store: Store, recorder: Recorder, messages: Located[]): number {
  const reader = new MessageReader();
  let latest = 0;
  recorder.record((take) => {
    for (const located of messages) {
      const message = messageAt(located, reader);
      take(message, located.sequence, message.receivedAt, (contents) => {
        latest = Math.max(latest, contents.latestStamp);
        located.bucket = store.channels.add(contents);
        return located.bucket;
      });
    }
  });
  return latest;
}

/** The messages without a sender say what became of an import. They have one bucket, and so come in order. */
function recoverImport(store: Store, { input, sender, topic, payload, receivedAt }: Message): void {
  if (input === "import")
    store.imports.recover(Number(topic), sender ? "open" : JSON.parse(textOf(payload)).state, receivedAt);
}
