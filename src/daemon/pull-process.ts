import { deserialize } from "node:v8";
import { messageOf } from "../common/errors.js";
import type { Millis } from "../common/time.js";
import type { Config, PullSettings } from "../config/types.js";
import type { Feed } from "../mapping/types.js";
import { MustWait } from "../pull/client.js";
import { Puller } from "../pull/puller.js";
import { pollMeters } from "../pull/round.js";
import { tryLockPull } from "../store/lock.js";
import { Store } from "../store/store.js";
import { Writer } from "../writer/writer.js";
import type { PullReport } from "./pull-runner.js";

// The entry point of a process that polls the meters that are due, and says when the next ones are.

const AFTER_FAILURE_MS = 15 * 60_000;
const AFTER_COMMAND_MS = 10_000;

const report = (message: PullReport): Promise<unknown> => new Promise((resolve) => process.send?.(message, resolve));

process.once("disconnect", () => process.exit(1));
process.once("message", ([config, all]: [Uint8Array, PullSettings[]]) => void run(deserialize(config), all));

async function run({ store: path, feeds }: Config, all: PullSettings[]): Promise<void> {
  try {
    const lock = tryLockPull(path);
    let nextAt = lock ? Number.POSITIVE_INFINITY : Date.now() + AFTER_COMMAND_MS;
    const store = Store.open(path, "write");
    const writer = new Writer(store, feeds);
    for (const settings of lock ? all : []) {
      const feed = feeds.find(({ name }) => name === settings.feed) as Feed;
      const puller = new Puller(store, writer, feed, settings, (tally) => void report({ tally }));
      nextAt = Math.min(nextAt, await pollDue(puller, settings));
    }
    store.close();
    lock?.release();
    await report({ nextAt });
  } catch (error) {
    await report({ problem: messageOf(error), feed: "" });
  }
  process.exit(0);
}

async function pollDue(puller: Puller, { feed, everyMinutes }: PullSettings): Promise<Millis> {
  const every = everyMinutes * 60_000;
  const now = Date.now();
  const dueAt = (device: string): Millis => {
    const { triedAt = 0, completeAt = 0, problem } = puller.stateOf(device);
    const last = problem ? triedAt : completeAt;
    return last > Date.now() ? now : last + every;
  };
  const devices = [...puller.meters.keys()].filter((device) => puller.isInService(device, now));
  const due = devices.filter((device) => dueAt(device) <= now);
  const { problems, failure } = due.length > 0 ? await pollMeters(puller, due) : { problems: [], failure: undefined };
  for (const problem of problems) await report({ problem, feed });
  if (failure) return failure instanceof MustWait ? failure.until : Date.now() + Math.min(every, AFTER_FAILURE_MS);
  return devices.reduce((first, device) => Math.min(first, dueAt(device)), now + every);
}
