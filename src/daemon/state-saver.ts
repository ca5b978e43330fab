import type { Intake } from "../intake/intake.js";
import type { MetaValues } from "../store/meta.js";
import type { WriterClient } from "./writer-client.js";

/** Saves what the daemon knows of itself. What cannot be written now is kept, and goes with the next note. */
export class StateSaver {
  private unsaved: Partial<MetaValues> = {};

  constructor(
    private readonly writer: WriterClient,
    private readonly intake: Intake,
  ) {}

  get isBehind(): boolean {
    return Object.keys(this.unsaved).length > 0;
  }

  async remember(values: Partial<MetaValues>): Promise<void> {
    const note = { ...this.unsaved, ...values };
    this.unsaved = note;
    try {
      // A note overtakes waiting messages, so it may tell the time only when there are none.
      await this.writer.call("note", note, this.intake.isIdle ? Date.now() : undefined);
      if (this.unsaved === note) this.unsaved = {};
    } catch {
      // The commits report a store that cannot be written.
    }
  }
}
