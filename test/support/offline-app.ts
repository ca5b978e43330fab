import { loadConfig } from "../../src/config/load.js";
import { Export } from "../../src/export/export.js";
import { PLAIN_ENVELOPE } from "../../src/formats/message.js";
import { BatchBuilder } from "../../src/intake/batch.js";
import { replay } from "../../src/replay/replay.js";
import { rejects } from "../../src/reports/rejects.js";
import { contextOf } from "../../src/reports/selection.js";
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

/** A app whose store is filled by the daemon's own writer, in this process, with no network in between. */
export class OfflineApp extends App {
  /** The clock, if a test sets it. */
  now = undefined;

  constructor(feeds, config = {}, folder = undefined) {
    super({ ...INPUTS, feeds, ...config }, folder);
    this.loaded = loadConfig(this.path("config.yaml"));
    this.opened = Store.create(this.store);
    this.writer = new Writer(this.opened, this.loaded.feeds);
    onCleanup(() => this.opened.close());
  }

  /** Edits the config and reloads it. */
  remap(...feeds) {
    this.configure({ feeds });
    this.loaded = loadConfig(this.path("config.yaml"));
    this.writer.use(this.loaded.feeds);
    this.writer.note({}, this.now ?? Date.now());
  }

  /** One commit. */
  send(...messages) {
    return this.sendAll(messages);
  }

  sendAll(messages) {
    const size = messages.reduce((sum, { topic, payload }) => sum + 3 * (topic.length + payload.length) + 200, 0);
    const builder = new BatchBuilder(new ArrayBuffer(size));
    for (const { topic, payload, ...envelope } of messages) {
      builder.add({ ...ENVELOPE, ...envelope }, this.now ?? Date.now(), Buffer.from(topic), Buffer.from(payload));
    }
    return this.writer.commit(builder.batch);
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

  text(request = {}, after = undefined) {
    return this.report((context) =>
      Array.from(
        new Export(context, request, () => {}).chunks(
          after === undefined ? undefined : { changed: after, withdrawn: after },
        ),
        String,
      ).join(""),
    );
  }

  rows(request = {}, after = undefined) {
    return parseLines(this.text(request, after));
  }

  /** Timestamp to value. */
  table(request = {}) {
    return Object.fromEntries(this.rows(request).map(({ timestamp, value }) => [timestamp, value]));
  }

  rejects() {
    return this.report((context) => rejects(context, {}));
  }

  async replay(apply = true, onProgress = () => {}) {
    const store = Store.open(this.store, "write");
    try {
      return await replay(store, this.loaded.feeds, { apply, now: () => this.now ?? Date.now(), onProgress });
    } finally {
      store.close();
    }
  }
}
