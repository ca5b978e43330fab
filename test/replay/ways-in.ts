import { Failure } from "../../src/common/errors.js";
import { placesIn, setValue, withdrawValues } from "../../src/enter/repair.js";
import { Targets, targetAt } from "../../src/enter/targets.js";
import { iso, malo, range, slot } from "../support/basics.js";
import { importText, line, registerLine, undo } from "../support/entering.js";
import { topicOf } from "../support/feeds.js";
import { readMessage, withStore } from "../support/offline-app.js";
import { MALOS } from "./scenarios.js";

// Random imports, repairs and answers of the REST API, as steps of the model test.

const POINT = topicOf(0).split("/")[1];
const REGISTER = malo(3);

/** Adds a second channel for the meter of the first EnerChart topic. Nothing is ever fetched from its URL. */
export function withPullFeed(feeds) {
  const mappings = feeds[0].mappings
    .filter(({ topic }) => topic === topicOf(0))
    .map(({ topic: _, stamped: __, ...mapping }) => ({ ...mapping, device: POINT, key: "1-1:1.9.0" }));
  return [...feeds, { name: "api", input: "pull", format: "energiedaten-api", url: "http://127.0.0.1:1", mappings }];
}

/** The journal as messages for a new store's writer, which reads them at once. An undone import is left without values. */
export function journalOf(app) {
  const undone = app.sql("SELECT id FROM imports WHERE state != 'done'").map(({ id }) => String(id));
  return app.report(({ store: { journal } }) =>
    range(journal.head())
      .map((n) => readMessage(journal, n + 1))
      .filter(({ input }) => input !== "replay")
      .map((one) => (one.input === "import" && undone.includes(one.topic) ? { ...one, payload: '{"runs":[]}' } : one)),
  );
}

export function waysIn(app, random, interrupted) {
  const pick = (choices) => choices[random(choices.length)];
  const someSlots = (...lengths) => {
    const first = pick([0, 0, 1, 90, 96, random(200)]);
    return range(pick(lengths)).map((n) => first + n);
  };

  const pull = () => {
    const data = someSlots(1, 3, 12).map((n) => ({
      timestamp: iso(slot(n)),
      timestamp_end: iso(slot(n + 1)),
      value: random(4),
      quality: pick([1, 2, 3, undefined]),
    }));
    const answer = {
      metering_point_number: POINT,
      fetched_at: iso(slot(900 + random(3))),
      unit: "kWh",
      obis_code: "1-1:1.9.0",
      data,
    };
    app.send({ input: "pull", feed: "api", topic: "", payload: JSON.stringify(answer) });
  };

  const importFile = () => {
    const [slots, id, replace] = [someSlots(3, 5, 30, 110), malo(random(MALOS)), random(3) === 0];
    const [content, options] = pick([
      () => [
        slots
          .map((n) => line(n, random(4), { malo: n % 7 ? id : REGISTER, status: "ersatzwert", herkunft: "mqa" }))
          .join(""),
      ],
      () => [slots.map((n) => registerLine(n, 8200 + n, REGISTER)).join("")],
      () => [
        `Start;kWh\n${slots.map((n) => `${iso(slot(n))};${random(20) ? random(4) : 9e7}\n`).join("")}`,
        { malos: [id], factor: "1" },
      ],
    ])();
    return interrupted((onProgress) => importText(app, content, { ...options, replace, onProgress }));
  };

  const undoImport = async () => {
    const done = app.sql("SELECT id FROM imports WHERE state = 'done'");
    if (done.length > 0) await interrupted((onProgress) => undo(app, pick(done).id, onProgress));
  };

  const repair = () =>
    withStore(app, (store) => {
      app.writer.note({}, undefined);
      const [kind, id] = random(3) === 0 ? ["zaehlerstand", REGISTER] : ["messwert", malo(random(MALOS))];
      for (const _ of range(1 + random(3))) {
        const slots = someSlots(1, 1, 6);
        const span = { from: slot(slots[0]), to: slot(slots.at(-1) + 1) };
        const target = targetAt(new Targets(app.loaded.feeds, store).find({ kind, malos: [id] }), span.from);
        const deed = { target, reason: "model", timezone: app.loaded.timezone, now: store.clock() };
        try {
          if (target && random(2))
            setValue(store, deed, span.from, String(random(4) + (kind === "messwert" ? 0 : 8200)), "ersatzwert");
          else if (target) withdrawValues(store, deed, placesIn(store, target, span));
        } catch (error) {
          if (!(error instanceof Failure && /the value there spans/.test(error.message))) throw error;
        }
      }
    });

  return [pull, importFile, importFile, undoImport, repair, repair];
}
