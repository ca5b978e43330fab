import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, vi } from "vitest";
import { unmapped } from "../../src/reports/unmapped.js";
import { backUp, verify } from "../../src/store/backup.js";
import { iso, range, seeded, slot } from "../support/basics.js";
import { mixedStore, pagesOf, rebuildStore, versionsOf } from "../support/custody.js";

const SPAN = { from: iso(slot(96)), to: iso(slot(288)) };

const EXPORTS = {
  all: (app) => app.text(),
  filled: (app) => app.text({ ...SPAN, fill: true }),
  registers: (app) => app.text({ kind: "zaehlerstand" }),
};
const OTHERS = {
  changes: (app) => app.text({}, app.middle.sequence),
  past: (app) => app.text({ asOf: app.middle.at }),
  totals: (app) => app.totals({ ...SPAN, by: "day" }),
  history: (app) => versionsOf(app),
  rejects: (app) => app.rejects(),
  unmapped: (app) => app.report((context) => unmapped(context, {})),
  status: (app) => ({ ...app.state(), store: undefined }),
  views: (app) => ["messwerte", "zaehlerstaende"].map((view) => app.sql(`SELECT * FROM ${view}`)),
};

/** Undefined for a refusal. */
function attempt(action) {
  try {
    return JSON.stringify(action());
  } catch {
    return undefined;
  }
}

const outputs = (app, readers) =>
  Object.fromEntries(Object.entries(readers).map(([name, read]) => [name, attempt(() => read(app))]));
const differing = (got, right) => Object.keys(got).filter((name) => got[name] !== right[name]);
const wrong = (got, right) => differing(got, right).filter((name) => got[name] !== undefined);

/** Makes the store the original with one bit flipped, and says which. */
function flip(app, original, at, bit) {
  const bytes = Buffer.from(original);
  bytes[at] ^= 1 << bit;
  for (const suffix of ["-wal", "-shm"]) rmSync(app.store + suffix, { force: true });
  writeFileSync(app.store, bytes);
  return `byte ${at} (page ${1 + (at >> 12)}), bit ${bit}`;
}

/** Flips every bit in the first `length` bytes of each cell of a table or index, and lists the readers that are then wrong. */
export function wrongAfterFlips(app, name, length, readers = EXPORTS) {
  const [original, right] = [readFileSync(app.store), outputs(app, readers)];
  expect(Object.values(right)).not.toContain(undefined);
  const cells = pagesOf(app, name).flatMap((page) =>
    range(original.readUInt16BE(page + 3)).map((n) => page + original.readUInt16BE(page + 8 + 2 * n)),
  );
  expect(cells).not.toEqual([]);
  const faults = cells.flatMap((cell) =>
    range(8 * length).flatMap((n) => {
      const place = flip(app, original, cell + (n >> 3), n & 7);
      return wrong(outputs(app, readers), right).map((reader) => `${place}: ${reader}`);
    }),
  );
  writeFileSync(app.store, original);
  return faults;
}

/** Flips one bit of a store at a time, and looks at what readers, verify, backup and rebuild make of it. */
export async function expectFlipsHandled(flips, seed) {
  // The store's id is all that is random in it, and would move the flips.
  vi.spyOn(crypto, "randomUUID").mockReturnValueOnce("00000000-0000-4000-8000-000000000000");
  const app = await mixedStore();
  const schemaPages = ["leaf", "internal"].flatMap((type) => pagesOf(app, "sqlite_schema", type));
  const original = readFileSync(app.store);
  const right = outputs(app, { ...EXPORTS, ...OTHERS });
  expect([Object.values(right).includes(undefined), verify(app.store)]).toEqual([false, []]);
  const random = seeded(seed);
  // Most of a small store is empty room, so four in five flips go next to a byte that is in use.
  const used = range(original.length).filter((at) => original[at] !== 0);
  const faults = [];
  let noticed = 0;
  for (const n of range(flips)) {
    const at = n % 5 === 0 ? random(original.length) : Math.max(0, used[random(used.length)] - random(2));
    const place = flip(app, original, at, random(8));
    const fault = (what) => faults.push(`${place}: ${what}`);
    const exported = outputs(app, EXPORTS);
    for (const name of wrong(exported, right)) fault(`${name} is wrong`);
    if (attempt(() => verify(app.store)) === "[]") {
      for (const name of differing({ ...exported, ...outputs(app, OTHERS) }, right)) fault(`${name} changed unnoticed`);
      continue;
    }
    noticed++;
    await backUp(app.store, app.path("copy.db"), app.now).then(
      () => fault("it was backed up"),
      () => {},
    );
    // Without SQLite's header, nothing can be read.
    if (at < 100) continue;
    try {
      await rebuildStore(app);
      for (const name of differing(outputs(app, EXPORTS), right)) fault(`${name} was not mended`);
      if (verify(app.store).length > 0) fault("the new store is damaged");
      if (n % 10 === 1 && (await app.replay({ all: true, apply: false })).differences.length > 0)
        fault("a replay differs");
    } catch (error) {
      const isRefusal = error.message.includes("the list of tables") && schemaPages.includes(at - (at % 4096));
      if (!isRefusal) fault(`rebuild failed: ${error.stack}`);
    }
  }
  expect(faults).toEqual([]);
  expect(noticed).toBeGreaterThan(flips / 2);
}
