import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { brotliDecompressSync } from "node:zlib";
import Sqlite from "better-sqlite3";
import { erase } from "../../src/custody/erase.js";
import { rebuild } from "../../src/custody/rebuild.js";
import { history } from "../../src/reports/history.js";
import { Store } from "../../src/store/store.js";
import { iso, malo, range, slot } from "./basics.js";
import { AS_SENT, enerchartFeed, telemetry, topicOf, value } from "./feeds.js";
import { OfflineApp } from "./offline-app.js";

export const deviceOf = (n) => `Zähler-${n}-of-the-hall`;
export const gatewayFeed = (mappings) => ({
  name: "gateway",
  format: "thingsboard-gateway",
  topic: "gw/#",
  unit: "kWh",
  ...AS_SENT,
  mappings: mappings.map((mapping) => ({ obis: "1-1:1.9.0", ...mapping })),
});

/** `values` has an object of keys for each device's number. */
export const gateway = (n, values) => ({
  topic: "gw/1",
  payload: JSON.stringify(
    Object.fromEntries(Object.entries(values).map(([device, keys]) => [deviceOf(device), [telemetry(n, keys)]])),
  ),
});

/** A closed store with some of everything: registers, corrections, rejects, an edit, and packed and loose messages. */
export async function mixedStore() {
  const feeds = (factor) => [
    enerchartFeed(0, {
      mappings: [
        { topic: topicOf(0), malo: malo(0) },
        { topic: topicOf(1), malo: malo(1), factor },
      ],
    }),
    gatewayFeed([
      { device: deviceOf(2), key: "e", malo: malo(2) },
      { device: deviceOf(3), key: "e", malo: malo(3), obis: "1.8.0", derive: true },
    ]),
  ];
  const app = new OfflineApp(feeds(1));
  const send = (from, length, shift) => {
    app.now = (app.now ?? slot(400) * 1000) + 1000;
    app.sendAll(
      range(length).flatMap((i) => {
        const n = from + i;
        const both = gateway(n, { 2: { e: (n * 37) % 101, rssi: 1 }, 3: { e: 9000 + n } });
        return [value(n, `${(n * 7 + shift) % 53}.25`), value(n, n % 31 === 0 ? "null" : n + shift, 1), both];
      }),
    );
  };
  send(0, 150, 0);
  send(20, 30, 1);
  app.edit(...feeds(2));
  await app.replay();
  app.opened.write(() => app.opened.journal.packLoose());
  app.middle = { sequence: app.journalled(), at: iso(app.now / 1000) };
  for (const n of range(10)) send(150 + 10 * n, 10, 0);
  send(100, 10, 2);
  app.opened.close();
  return app;
}

export const versionsOf = (app, filters = {}) => app.report((context) => history(context, filters));
const hostOf = (app, onProgress = () => {}) => ({ now: () => app.now ?? Date.now(), onProgress });

export async function rebuildStore(app) {
  const result = await rebuild(app.loaded, hostOf(app));
  for (const name of readdirSync(app.folder)) if (name.includes(".replaced-")) rmSync(app.path(name));
  return result;
}

/** With the app's writer closed meanwhile, as the erasure would drop the locks of all connections in this process. */
export async function eraseIn(app, { malos = [], meters = [], to = Infinity }, onProgress = undefined) {
  app.remap();
  app.opened.close();
  try {
    return await erase(
      Store.open(app.store, "write"),
      app.loaded.feeds,
      { malos, meters, to },
      hostOf(app, onProgress),
    );
  } finally {
    app.restart();
  }
}

/** Changes the store's file. It must be closed. */
export function spoil(app, change) {
  const bytes = readFileSync(app.store);
  change(bytes);
  writeFileSync(app.store, bytes);
}

/** The offsets of a table's or an index's pages, of one type. */
export function pagesOf(app, name, type = "leaf") {
  const db = new Sqlite(app.store);
  const pages = db.prepare("SELECT pageno FROM dbstat WHERE name = ? AND pagetype = ?").pluck().all(name, type);
  db.close();
  return pages.map((page) => (page - 1) * 4096);
}

/**
 * Every byte of the store's files as they are, and every packed chunk unpacked. A chunk that is no row any more could not
 * be unpacked, so pass the stored chunks of an earlier time as `formerChunks`: no piece of one that has changed may be left.
 */
export function everyByte(app, formerChunks = []) {
  const chunks = chunksOf(app);
  const files = Buffer.concat(
    readdirSync(app.folder)
      .filter((name) => name.includes("messwerte.db"))
      .map((name) => readFileSync(app.path(name))),
  );
  const piecesOf = (chunk) => range(Math.floor(chunk.length / 48)).map((n) => chunk.subarray(48 * n, 48 * n + 48));
  const current = Buffer.concat(chunks);
  const leftPieces = formerChunks
    .flatMap(piecesOf)
    .filter((piece) => !current.includes(piece) && files.includes(piece));
  const bytes = Buffer.concat([files, ...chunks.map((chunk) => brotliDecompressSync(chunk))]);
  return { has: (text) => bytes.includes(text), leftPieces: leftPieces.length };
}

export const chunksOf = (app) => app.sql("SELECT chunk FROM journal WHERE packed").map(({ chunk }) => chunk);
