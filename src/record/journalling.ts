import type { Millis } from "../common/time.js";
import type { Contents } from "../mapping/interpreter.js";
import { MessageReader, mostRecordsIn } from "../store/records.js";
import type { Store } from "../store/store.js";
import type { Recorder } from "./recorder.js";
import type { Tally } from "./tally.js";

/** Reused, as one for each commit would live long enough to wait for a full garbage collection. */
const USUAL_BUCKETS = new Uint32Array(2 ** 18);

/** Records new messages, and appends them to the journal and its index. Call it inside a write transaction. */
export function recordAndJournal(
  store: Store,
  recorder: Recorder,
  records: Buffer,
  lastReceived: Millis | null,
): Tally {
  const first = store.journal.head() + 1;
  const most = mostRecordsIn(records);
  const buckets = most <= USUAL_BUCKETS.length ? USUAL_BUCKETS : new Uint32Array(most);
  let [count, latestStamp] = [0, 0];
  const enter = (contents: Contents): number => {
    const bucket = store.channels.add(contents);
    buckets[count++] = bucket;
    if (contents.latestStamp > latestStamp) latestStamp = contents.latestStamp;
    return bucket;
  };
  const tally = recorder.record((take) => {
    const reader = new MessageReader();
    for (let sequence = first, offset = 0; offset < records.length; sequence++) {
      const message = reader.read(records, offset);
      offset = message.payload.to;
      take(message, sequence, message.receivedAt, enter);
    }
  });
  store.journal.append({ records, buckets: buckets.subarray(0, count), lastReceived, latestStamp }, first);
  return tally;
}

/** For a store that is too damaged for more. `rebuild` reads these messages, and makes the index anew. */
export function journalOnly(store: Store, records: Buffer, count: number, lastReceived: Millis): Tally {
  const buckets = new Uint32Array(count);
  store.journal.append({ records, buckets, lastReceived, latestStamp: 0 }, store.journal.head() + 1);
  return { feeds: new Map(), rejects: [] };
}
