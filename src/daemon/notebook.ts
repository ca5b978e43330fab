import type { MetaValues } from "../store/meta.js";
import type { KeeperClient } from "./keeper-client.js";

/** Saves what the daemon knows of itself. What cannot be written now is kept, and goes with the next note. */
export class Notebook {
  private unsaved: Partial<MetaValues> = {};

  constructor(private readonly keeper: KeeperClient) {}

  get isBehind(): boolean {
    return Object.keys(this.unsaved).length > 0;
  }

  async remember(values: Partial<MetaValues>): Promise<void> {
    const note = { ...this.unsaved, ...values };
    this.unsaved = note;
    try {
      await this.keeper.call("note", note, Date.now());
      if (this.unsaved === note) this.unsaved = {};
    } catch {
      // The commits report a store that cannot be written.
    }
  }
}
