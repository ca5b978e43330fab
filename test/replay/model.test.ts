import { expect, test, vi } from "vitest";
import { ALL_TIME } from "../../src/common/time.js";
import { isGoodReading, isRow } from "../../src/mapping/entry.js";
import { coarseValues } from "../../src/reports/coverage.js";
import { gaps } from "../../src/reports/gaps.js";
import { history } from "../../src/reports/history.js";
import { unmapped } from "../../src/reports/unmapped.js";
import { iso, malo, range, seeded, slot } from "../support/basics.js";
import { cleanUp, onCleanup } from "../support/cleanup.js";
import { OfflineApp } from "../support/offline-app.js";
import { BillingChecks } from "./billing-checks.js";
import { MALOS, randomConfig, randomMessages, simpleRows } from "./scenarios.js";
import { journalOf, waysIn, withPullFeed } from "./ways-in.js";

const SEEDS = Number(process.env.MODEL_SEEDS ?? 12);
const STEPS = 25;
const KINDS = ["messwert", "zaehlerstand"];

/** All that counts for a MaLo, by the mappings in force. */
function storedOf(app, id) {
  const rows = ["messwerte", "zaehlerstaende"].flatMap((view) =>
    app.sql(`SELECT * FROM ${view} WHERE malo = '${id}' ORDER BY obis, timestamp`),
  );
  const coarse = app.report((context) =>
    context.store.series
      .list([id])
      .flatMap((series) => coarseValues(context, series, ALL_TIME).map((one) => [series.obis, one])),
  );
  const edges = app.report(({ store }) =>
    store.series
      .list([id])
      .flatMap((series) => [...store.blocks.entries(series, ALL_TIME)])
      .flatMap((entry) => (isGoodReading(entry) && !isRow(entry) ? [entry.time, entry.value] : [])),
  );
  // A meter's name is no part of a row, so an edit of it makes nothing stale.
  return JSON.stringify([rows.map(({ meter: _, ...row }) => row), coarse, edges]);
}

/** What each reader gives for one MaLo. */
function readersOf(app, id) {
  const filters = { malo: [id] };
  const until = { ...filters, to: iso(slot(300)) };
  // A new store knows nothing of a MaLo that the config has lost, and the old one has nothing of it.
  const orNothing = (read, nothing) => () => {
    try {
      return read();
    } catch (error) {
      if (error.message.includes("neither the config nor the store")) return nothing;
      throw error;
    }
  };
  return {
    lines: orNothing(() => KINDS.map((kind) => app.text({ ...filters, kind })), ["", ""]),
    filled: orNothing(() => app.text({ ...until, from: iso(slot(0)), fill: true }), ""),
    gaps: orNothing(() => app.report((context) => gaps(context, { ...until, from: iso(slot(0)) })), []),
    history: orNothing(() => {
      const versions = new Set(
        app.report((context) => history(context, filters)).map((one) => one.timestamp + one.value),
      );
      return app.rows(filters).filter((row) => !versions.has(row.timestamp + row.value));
    }, []),
  };
}

class Run {
  sent = [];
  configs = [];
  followed = new Map();
  cursor = 0;

  constructor(random, isSimple, hasAllWaysIn) {
    Object.assign(this, { random, isSimple, hasAllWaysIn });
    this.app = new OfflineApp(this.nextConfig());
    this.billing = new BillingChecks(this.app, seeded(14));
  }

  nextConfig() {
    const putsBack = this.configs.length > 1 && this.random(3) === 0;
    this.choices = putsBack ? this.configs.at(-2).choices : randomConfig.edit(this.random, this.choices, this.isSimple);
    const feeds = randomConfig.feeds(this.choices);
    this.configs.push({ choices: this.choices, feeds: this.hasAllWaysIn ? withPullFeed(feeds) : feeds });
    return this.configs.at(-1).feeds;
  }

  send() {
    const messages = randomMessages(this.random, this.isSimple);
    this.sent.push(...messages);
    for (let at = 0, size; at < messages.length; at += size) {
      size = 1 + this.random(this.random(2) ? 3 : 60);
      this.app.sendAll(messages.slice(at, at + size));
    }
  }

  /** Messages arrive between its transactions, and it may be stopped after any. */
  async interrupted(repair) {
    let left = this.random(2) ? this.random(25) : Number.POSITIVE_INFINITY;
    let sends = 2;
    const onProgress = () => {
      if (this.random(8) === 0 && sends-- > 0) this.send();
      if (left-- === 0) throw new Error("stopped");
    };
    await repair(onProgress).catch((error) => {
      if (!/^stopped|lost all its mappings/.test(error.message)) throw error;
    });
  }

  async step() {
    const { app, random } = this;
    const actions = [
      () => this.send(),
      () => this.send(),
      () => app.edit(...this.nextConfig()),
      () => app.reload(...this.nextConfig()),
      () => {
        app.remap();
        return this.interrupted((onProgress) => app.catchUp(onProgress));
      },
      () => {
        const malos = random(3) === 0 ? [malo(random(MALOS))] : undefined;
        return this.interrupted((onProgress) => app.replay({ withdraw: random(4) > 0, malos, onProgress }));
      },
      () => app.restart(),
      ...(this.hasAllWaysIn ? waysIn(app, random, (work) => this.interrupted(work)) : []),
    ];
    await actions[random(actions.length)]();
  }

  /** A new store that has had this config from the start, and all messages in one commit. */
  expected(feeds = this.configs.at(-1).feeds) {
    const fresh = new OfflineApp(feeds);
    fresh.sendAll(this.hasAllWaysIn ? journalOf(this.app) : this.sent);
    return fresh;
  }

  check() {
    const { app } = this;
    const fresh = this.expected();
    const ids = range(MALOS).map(malo);
    const stale = ids.filter((id) => storedOf(app, id) !== storedOf(fresh, id));
    if (this.isSimple)
      expect(fresh.rows().map((row) => `${row.malo} ${row.timestamp} ${row.value}`)).toEqual(
        simpleRows(this.choices, this.sent),
      );
    expect(app.state().stale).toEqual(stale);
    const id = ids[this.random(MALOS)];
    const right = readersOf(fresh, id);
    for (const [name, read] of Object.entries(readersOf(app, id)))
      if (stale.includes(id)) expect(read, name).toThrow("stale");
      else expect(read(), name).toEqual(right[name]());
    if (stale.length > 0) {
      expect(() => app.rows({}, this.cursor)).toThrow("stale");
      const other = stale[this.random(stale.length)];
      const isOneConfig = this.configs
        .toReversed()
        .some(({ feeds }) => storedOf(this.expected(feeds), other) === storedOf(app, other));
      const awaitsImport = app.opened.mappings.get(other).awaitsImport;
      expect(isOneConfig || awaitsImport || storedOf(app, other) === "[[],[],[]]", "the views follow one config").toBe(
        true,
      );
    } else if (this.random(2)) this.follow(fresh);
    this.billing.check(fresh, stale.length > 0);
    return stale.length > 0;
  }

  follow(fresh) {
    const changes = this.app.rows({}, this.cursor);
    this.cursor = this.app.journalled();
    expect(new Set(changes.map((row) => row.malo + row.timestamp)).size).toBe(changes.length);
    for (const row of changes) this.followed.set(row.malo + row.timestamp, row);
    const rows = [...this.followed.keys()].sort().map((key) => this.followed.get(key));
    expect(rows.filter((row) => row.status !== "fehlend")).toEqual(fresh.rows());
  }

  /** Once every edit is applied, nothing at all tells the store from a new one. */
  async finish() {
    const { app } = this;
    await app.replay({ withdraw: true });
    const fresh = this.expected();
    this.follow(fresh);
    const rest = (one) => ({
      totals: one.state().totals,
      held: one.held(),
      resets: one.state().resets,
      rejects: one
        .rejects()
        .map(({ code, topic, message }) => `${code} ${topic} ${message}`)
        .sort(),
      unmapped: one
        .report((context) => unmapped(context, {}))
        .map(({ topic, device, key, count, reason }) => [topic, device, key, count, reason]),
      blocks: one.sql("SELECT count(*) FROM blocks"),
    });
    expect(rest(app)).toEqual(rest(fresh));
    expect((await app.replay({ all: true })).differences).toEqual([]);
  }
}

test.each([
  ["values that count as sent", true, false],
  ["intervals, plausibility and registers", false, false],
  ["imports, repairs and a second channel", false, true],
])(
  "with %s, each reader gives what journal and config give, or refuses a MaLo that differs",
  async (_, isSimple, hasAllWaysIn) => {
    // A clock that jumps makes each of a replay's transactions one step long.
    let now = 0;
    const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 1000));
    onCleanup(() => clock.mockRestore());
    const seen = { stale: 0, fresh: 0 };
    const seeds = hasAllWaysIn ? Math.ceil(SEEDS / 2) : SEEDS;
    for (const seed of range(seeds).map((n) => n + Number(process.env.MODEL_FIRST ?? 0)))
      await cleanUp(async () => {
        const run = new Run(seeded(seed), isSimple, hasAllWaysIn);
        try {
          for (const _ of range(STEPS)) {
            await run.step();
            seen[(await cleanUp(() => run.check())) ? "stale" : "fresh"]++;
          }
          await run.finish();
        } catch (error) {
          throw Object.assign(error, { message: `seed ${seed}: ${error.message}` });
        }
      });
    expect(Math.min(seen.stale, seen.fresh)).toBeGreaterThan(seeds);
  },
  60_000 + 10_000 * SEEDS,
);
