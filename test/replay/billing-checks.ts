import { expect } from "vitest";
import { ALL_TIME } from "../../src/common/time.js";
import { isRepair } from "../../src/mapping/entry.js";
import { Exact } from "../../src/mapping/values.js";
import { findEdits } from "../../src/replay/edits.js";
import { coarseValues } from "../../src/reports/coverage.js";
import { iso, parseLines, slot } from "../support/basics.js";

const SPAN = { from: iso(slot(0)), to: iso(slot(384)) };
const KINDS = ["messwert", "zaehlerstand"];
const withoutAge = (totals) => totals.map(({ changed_at, ...rest }) => rest);
const sum = (values) => Exact.sum(0, ...values).toFixed();

/** The model test's checks of totals, of the past, and of a consumer that follows cursor and deletions. */
export class BillingChecks {
  /** What the commands gave at earlier instants. */
  bills = [];
  /** The consumer's rows, among them those that it has estimated. */
  consumed = new Map();
  cursor = 0;

  constructor(app, random) {
    Object.assign(this, { app, random });
    app.now = Date.now();
  }

  /** `fresh` is a new store with today's config and all messages. */
  check(fresh, isStale) {
    const { app } = this;
    if (isStale) expect(() => app.totals(SPAN)).toThrow("stale");
    else {
      this.checkTotals(fresh);
      this.checkPast();
      if (this.random(2)) this.consume(fresh);
      // The store knows a config only from when it is in force.
      if (app.report(({ store, config }) => findEdits(store, config.feeds)).length === 0)
        this.bills.push({ asOf: new Date(app.now).toISOString(), gave: this.outputs({}) });
    }
    app.now += 1 + this.random(5000);
  }

  outputs(past) {
    const { app } = this;
    return {
      days: app.totals({ ...SPAN, by: "day", ...past }),
      part: app.totals({ from: iso(slot(3)), to: iso(slot(101)), ...past }),
      lines: KINDS.map((kind) => app.text({ kind, ...past })),
      filled: app.text({ ...SPAN, fill: true, allObis: true, format: "csv", ...past }),
    };
  }

  checkTotals(fresh) {
    const { app } = this;
    const totals = app.totals({ ...SPAN, by: "day" });
    expect(withoutAge(totals)).toEqual(withoutAge(fresh.totals({ ...SPAN, by: "day" })));
    const rows = app.sql("SELECT malo, obis, timestamp, value FROM messwerte");
    const coarse = app.report((context) =>
      context.store.series
        .list()
        .flatMap((series) => (coarseValues(context, series, ALL_TIME).length ? series.malo : [])),
    );
    for (const { malo, obis, from, to, kwh, expected, missing } of totals) {
      if (obis.endsWith("8.0") || coarse.includes(malo)) continue;
      const own = rows.filter(
        (row) => row.malo === malo && row.obis === obis && row.timestamp >= from && row.timestamp < to,
      );
      expect([kwh, expected - missing]).toEqual([sum(own.map(({ value }) => value)), own.length]);
    }
    // A register whose quarter hours were all derived has advanced by their sum.
    const entered = app.sql("SELECT sender FROM channels WHERE input IN ('import', 'set')").map(({ sender }) => sender);
    for (const derived of totals.filter(
      (one) => one.obis === "1-0:1.9.0" && one.complete && !entered.includes(one.malo),
    ))
      expect(totals).toContainEqual(
        expect.objectContaining({ malo: derived.malo, obis: "1-0:1.8.0", from: derived.from, kwh: derived.kwh }),
      );
  }

  checkPast() {
    const { app, bills } = this;
    if (bills.length === 0) return;
    const { asOf, gave } = bills[this.random(bills.length)];
    expect(this.outputs({ asOf }), `as of ${asOf}`).toEqual(gave);
    const differences = app.totals({ ...SPAN, by: "day", changedSince: asOf });
    expect(sum([...gave.days.map(({ kwh }) => kwh), ...differences.map(({ difference }) => difference)])).toBe(
      sum(app.totals({ ...SPAN, by: "day" }).map(({ kwh }) => kwh)),
    );
  }

  consume(fresh) {
    const { app, consumed } = this;
    for (const kind of KINDS) {
      const deletions = [];
      for (const row of parseLines(app.text({ kind }, this.cursor, (deletion) => deletions.push(deletion))))
        consumed.set(`${kind} ${row.malo} ${row.timestamp}`, row);
      for (const { malo, timestamp } of deletions) consumed.delete(`${kind} ${malo} ${timestamp}`);
      if (kind === "messwert")
        expect(
          deletions.filter((one) => this.isDue(one)),
          "deleted, although due",
        ).toEqual([]);
    }
    this.cursor = app.journalled();
    const rows = [...consumed.keys()].sort().map((key) => consumed.get(key));
    expect(rows.filter(({ status }) => status !== "fehlend")).toEqual(KINDS.flatMap((kind) => fresh.rows({ kind })));
    expect(
      rows.filter((row) => row.status === "fehlend" && !this.isDue(row) && !this.isWithdrawn(row)),
      "estimated for nobody",
    ).toEqual([]);
  }

  /** A person can withdraw a value that needed no mapping. */
  isWithdrawn({ malo, timestamp }) {
    const time = Date.parse(timestamp) / 1000;
    return this.app.report(({ store }) =>
      store.series
        .list([malo])
        .some((one) => [...store.blocks.entries(one, { from: time, to: time + 1 })].some(isRepair)),
    );
  }

  isDue({ malo, timestamp }) {
    const time = Date.parse(timestamp) / 1000;
    return this.app.opened.mappings
      .get(malo)
      .mappings.some(({ mapping: { kind, valid } }) => kind === "messwert" && time >= valid.from && time < valid.to);
  }
}
