import { setTimeout as sleep } from "node:timers/promises";
import { Calendar } from "../../common/calendar.js";
import { EXIT_FAILURE, Failure, UsageError } from "../../common/errors.js";
import { count, quote, thousands } from "../../common/text.js";
import { DAY, type Span, toSeconds } from "../../common/time.js";
import { loadConfigWith } from "../../config/load.js";
import { readPull } from "../../config/pull.js";
import type { ConfiguredMapping, Feed } from "../../mapping/types.js";
import { Puller } from "../../pull/puller.js";
import { forEachMeter, pollMeters, type Round } from "../../pull/round.js";
import { addTally, emptyTally } from "../../record/tally.js";
import { type Filters, select } from "../../reports/selection.js";
import { type Lock, tryLockPull } from "../../store/lock.js";
import { Store } from "../../store/store.js";
import { Writer } from "../../writer/writer.js";
import { type CommonOptions, print, remark } from "../print.js";
import { openForValues } from "../writing.js";

export async function run(options: CommonOptions & Filters & { feed?: string }): Promise<void> {
  const [config, all] = loadConfigWith(options.config, (_, feeds) => readPull(feeds));
  const calendar = Calendar.of(config.timezone);
  const { malos, span } = select({ config, calendar, now: Date.now() }, options);
  if (options.to !== undefined && options.from === undefined) throw new UsageError("--to needs --from");
  span.to = Math.min(span.to, toSeconds(Date.now()) + DAY);
  const isWanted = ({ malo, meter }: ConfiguredMapping): boolean =>
    options.malo || !options.meter ? !malos || malos.includes(malo) : options.meter.includes(meter);
  const jobs = all.flatMap((settings) => {
    const feed = config.feeds.find(({ name }) => name === settings.feed) as Feed;
    const devices = [...new Set(feed.mappings.filter(isWanted).map(({ device }) => device))];
    return devices.length > 0 && (options.feed ?? feed.name) === feed.name ? { settings, feed, devices } : [];
  });
  if (jobs.length === 0)
    throw new Failure(
      `no feed${options.feed ? ` named ${quote(options.feed)}` : ""} with input: pull has a mapping${malos ? ` for ${malos}` : ""}`,
    );
  Store.touch(config.store);
  // Before the daemon is made to load the config, or it might start a poll and use up the requests.
  const lock = await waitForLock(config.store);
  const store = await openForValues(config);
  const writer = new Writer(store, config.feeds);
  for (const { settings, feed, devices } of jobs) {
    const total = { ...emptyTally(), rejected: 0 };
    const puller = new Puller(store, writer, feed, settings, ({ feeds, rejects }) => {
      for (const tally of feeds.values()) addTally(total, tally);
      for (const reject of rejects) total.rejected += reject.count;
    });
    const round = await (options.from === undefined
      ? pollMeters(puller, devices)
      : fetchAgain(puller, devices, span, calendar));
    const outcomes = Object.entries(total).map(([outcome, values]) => `${thousands(values)} ${outcome}`);
    if (round.problems.length > 0) process.exitCode = EXIT_FAILURE;
    await print(`${feed.name}: ${round.done} of ${count(devices.length, "meter")} fetched: ${outcomes.join(", ")}`);
    for (const problem of round.problems) remark(`${feed.name}: ${problem}`);
  }
  store.close();
  lock.release();
}

async function fetchAgain(puller: Puller, devices: string[], span: Span, calendar: Calendar): Promise<Round> {
  const left = new Set(devices);
  const round = await forEachMeter(puller, devices, async (device) => {
    let first: number | undefined;
    await puller.readWindow(device, span, ({ stamps }) => {
      first ??= stamps[0];
    });
    left.delete(device);
    // The API says nothing when a span starts before what the plan keeps.
    if (first === undefined) remark(`${device}: the API has no value in that span`);
    else if (first > span.from) remark(`${device}: the API has no value before ${calendar.format(first)}`);
  });
  if (round.failure && left.size < devices.length)
    round.problems.push(`still to fetch: --meter ${[...left].join(" --meter ")}`);
  return round;
}

async function waitForLock(store: string): Promise<Lock> {
  let lock = tryLockPull(store);
  if (!lock) remark("Waiting for another pull, perhaps the daemon's own, to end ...");
  for (; !lock; lock = tryLockPull(store)) await sleep(100);
  return lock;
}
