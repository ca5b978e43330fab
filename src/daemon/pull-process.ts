import { deserialize } from "node:v8";
import type { Millis } from "../common/time.js";
import type { Config, PullSettings } from "../config/types.js";
import type { Feed } from "../mapping/types.js";
import { MustWait } from "../pull/client.js";
import { Puller } from "../pull/puller.js";
import { pollMeters } from "../pull/round.js";
import { tryLockPull } from "../store/lock.js";
import { Store } from "../store/store.js";
import { Writer } from "../writer/writer.js";
import { workForDaemon } from "./child.js";
import type { PullReport, PullWork } from "./pull-runner.js";

// The entry point of a process that polls the meters that are due, and says when the next ones are.

const AFTER_FAILURE_MS = 15 * 60_000;
const AFTER_COMMAND_MS = 10_000;

workForDaemon<PullWork, PullReport>(async ({ config, pull }, report) => {
  const { store: path, feeds }: Config = deserialize(config);
  const lock = tryLockPull(path);
  if (!lock) return void (await report({ nextAt: Date.now() + AFTER_COMMAND_MS }));
  const store = Store.open(path, "write");
  const writer = new Writer(store, feeds);
  let nextAt = Number.POSITIVE_INFINITY;
  for (const settings of pull) {
    const feed = feeds.find(({ name }) => name === settings.feed) as Feed;
    const puller = new Puller(store, writer, feed, settings, (tally) => void report({ tally }));
    const polled = await pollDue(puller, settings);
    for (const problem of polled.problems) await report({ problem, feed: feed.name });
    nextAt = Math.min(nextAt, polled.nextAt);
  }
  store.close();
  lock.release();
  await report({ nextAt });
});

async function pollDue(
  puller: Puller,
  { everyMinutes }: PullSettings,
): Promise<{ problems: string[]; nextAt: Millis }> {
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
  if (failure instanceof MustWait) return { problems, nextAt: failure.until };
  if (failure) return { problems, nextAt: Date.now() + Math.min(every, AFTER_FAILURE_MS) };
  return { problems, nextAt: devices.reduce((first, device) => Math.min(first, dueAt(device)), now + every) };
}
