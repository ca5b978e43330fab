import { Calendar } from "../../src/common/calendar.js";
import { commitImport, undoImport } from "../../src/enter/import.js";
import { readFile } from "../../src/enter/read-file.js";
import { Staging } from "../../src/enter/staging.js";
import { Targets } from "../../src/enter/targets.js";
import { FILLS_ONLY, IMPORTED } from "../../src/mapping/flags.js";
import { iso, malo, slot } from "./basics.js";
import { withStore } from "./offline-app.js";

/** A canonical line for the nth quarter hour after `T0`. */
export const line = (n, value, fields = {}) =>
  `${JSON.stringify({ malo: malo(0), timestamp: iso(slot(n)), resolution: "PT15M", value: String(value), status: "wahr", herkunft: "fremd", profiltyp: "unbekannt", richtung: "bezug", ...fields })}\n`;

export const registerLine = (n, value, id = malo(0)) =>
  `${JSON.stringify({ malo: id, timestamp: iso(slot(n)), value: String(value) })}\n`;

/** Imports a file's content into an `OfflineApp`, in this process. Returns the number, and what was skipped. */
export function importText(
  app,
  content,
  { replace = false, onProgress = () => {}, feeds = app.loaded.feeds, ...options } = {},
) {
  app.writer.note({}, undefined);
  app.write("import.txt", content);
  return withStore(app, async (store) => {
    const staging = new Staging();
    try {
      const [calendar, targets] = [
        Calendar.of(app.loaded.timezone),
        new Targets(feeds, options.isNew ? undefined : store),
      ];
      const marks = IMPORTED | (replace ? 0 : FILLS_ONLY);
      const reading = { options, calendar, now: Date.now() / 1000, targets, staging, marks, facts: [] };
      const all = await readFile(app.path("import.txt"), reading, () => {});
      const id = await commitImport(
        store,
        app.running.feeds,
        staging,
        all,
        { note: options.note ?? null, to: iso(Math.max(0, ...all.map(({ span }) => span.to))) },
        { now: store.clock, onProgress },
      );
      return { id, skipped: Object.fromEntries(staging.skipped) };
    } finally {
      staging.close();
    }
  });
}

export function undo(app, id, onProgress = () => {}) {
  return withStore(app, (store) => undoImport(store, app.running.feeds, id, { now: store.clock, onProgress }));
}
