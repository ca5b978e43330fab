import { sliceOf, textOf } from "../../src/common/slice.js";
import { loadConfig } from "../../src/config/load.js";
import { Export } from "../../src/export/export.js";
import { PLAIN_ENVELOPE } from "../../src/formats/message.js";
import { BatchBuilder } from "../../src/intake/batch.js";
import { catchUp } from "../../src/replay/catch-up.js";
import { replayOnRequest } from "../../src/replay/on-request.js";
import { contextOf } from "../../src/reports/context.js";
import { Dismissals } from "../../src/reports/dismissals.js";
import { held } from "../../src/reports/held.js";
import { rejects } from "../../src/reports/rejects.js";
import { status } from "../../src/reports/status.js";
import { totals } from "../../src/reports/totals.js";
import { Store } from "../../src/store/store.js";
import { Writer } from "../../src/writer/writer.js";
import { App } from "./app.js";
import { parseLines } from "./basics.js";
import { onCleanup } from "./cleanup.js";

const INPUTS = {
  broker: { url: "mqtt://127.0.0.1:1" },
  listen: { address: "127.0.0.1:0" },
  webhook: { address: "127.0.0.1:0" },
};
const ENVELOPE = { ...PLAIN_ENVELOPE, input: "broker" };

/** Works on a connection of its own, as another process does. */
export async function withStore(app, work) {
  const store = Store.open(app.store, "write");
  store.clock = () => app.now ?? Date.now();
  try {
    return await work(store);
  } finally {
    store.close();
  }
}

/** An app whose store is filled by the daemon's own writer, in this process, with no network in between. */
export class OfflineApp extends App {
  /** The clock, if a test sets it. */
  now = undefined;

  constructor(feeds, config = {}, folder = undefined) {
    super({ ...INPUTS, feeds, ...config }, folder);
    this.loaded = loadConfig(this.path("config.yaml"));
    Store.touch(this.store);
    this.restart();
    onCleanup(() => this.opened.close());
  }

  /** Opens the store anew, as a daemon that starts does. */
  restart() {
    this.opened?.close();
    this.opened = Store.open(this.store, "write");
    this.opened.clock = () => this.now ?? Date.now();
    this.writer = new Writer(this.opened, this.loaded.feeds);
    this.running = this.loaded;
  }

  /** Edits the config file. The writer does not hear of it. */
  edit(...feeds) {
    this.configure({ feeds });
    this.loaded = loadConfig(this.path("config.yaml"));
  }

  /** Edits the config file and gives it to the writer, but brings in no earlier message. */
  remap(...feeds) {
    if (feeds.length > 0) this.edit(...feeds);
    this.running = this.loaded;
    this.writer.use(this.loaded.feeds);
    this.writer.note({}, this.now ?? Date.now());
  }

  /** All that a daemon does at a reload. */
  reload(...feeds) {
    this.remap(...feeds);
    return this.catchUp();
  }

  catchUp(onProgress = () => {}) {
    return withStore(this, (store) =>
      catchUp(store, this.running.feeds, { now: () => this.now ?? Date.now(), onProgress }, this.writer.adoptedAt),
    );
  }

  replay(request = {}) {
    if (request.apply !== false) this.remap();
    const usual = { apply: true, all: false, withdraw: false, malos: undefined, note() {}, onProgress() {} };
    return withStore(this, (store) =>
      replayOnRequest(store, this.loaded.feeds, { ...usual, now: () => this.now ?? Date.now(), ...request }),
    );
  }

  /** One commit. */
  send(...messages) {
    return this.sendAll(messages);
  }

  sendAll(messages) {
    const size = messages.reduce((sum, { topic, payload }) => sum + 3 * (topic.length + payload.length) + 200, 0);
    const builder = new BatchBuilder(new ArrayBuffer(size));
    for (const { topic, payload, ...envelope } of messages) {
      builder.add({ ...ENVELOPE, ...envelope }, this.now ?? Date.now(), sliceOf(topic), sliceOf(payload));
    }
    return messages.length > 0 ? this.writer.commit(builder.batch) : undefined;
  }

  /** Runs a report on a snapshot of its own, as a command does. */
  report(make) {
    const store = Store.open(this.store, "read");
    try {
      const result = make(contextOf(store, this.loaded, this.now ?? Date.now()));
      return typeof result === "object" && Symbol.iterator in result ? [...result] : result;
    } finally {
      store.close();
    }
  }

  text(request = {}, after = undefined, onDeletion = () => {}) {
    const changes = after === undefined ? undefined : { since: { values: after, withdrawals: after }, onDeletion };
    return this.report((context) => Array.from(new Export(context, request, () => {}).lines(changes), String).join(""));
  }

  rows(request = {}, after = undefined) {
    return parseLines(this.text(request, after));
  }

  /** Timestamp to value. */
  table(request = {}) {
    return Object.fromEntries(this.rows(request).map(({ timestamp, value }) => [timestamp, value]));
  }

  totals(filters) {
    return this.report((context) => totals(context, filters));
  }

  rejects() {
    return this.report((context) => rejects(context, {}));
  }

  held(filters = {}) {
    return this.report((context) => held(context, filters));
  }

  state() {
    return this.report((context) => status(context, undefined));
  }

  dismiss(...codes) {
    const dismissals = new Dismissals(this.opened.meta);
    this.report((context) => status(context, undefined, dismissals));
    dismissals.dismiss(this.opened.meta, codes, this.now ?? Date.now());
  }
}

/** A message of the journal, with its payload as text. */
export function readMessage(journal, sequence) {
  const message = journal.message(sequence);
  return { ...message, payload: textOf(message.payload) };
}
