import type { Millis } from "../common/time.js";
import type { Batch } from "../intake/batch.js";
import { MappingTable } from "../mapping/mapping-table.js";
import type { Feed } from "../mapping/types.js";
import { journalOnly, recordAndJournal } from "../record/journalling.js";
import { Recorder } from "../record/recorder.js";
import type { Tally } from "../record/tally.js";
import { adoptConfig } from "../replay/adopt.js";
import { findEdits, mappingsByMalo } from "../replay/edits.js";
import type { KnownDamage, MetaValues } from "../store/meta.js";
import type { Store } from "../store/store.js";
import { detour, joinDamage } from "./detour.js";

const CLOCK_OBSERVED_EVERY_MS = 20_000;

/** Everything that the daemon writes to the store. Each method is one transaction, and on disk when it returns. */
export class Writer {
  /** The last message that came before the config was taken. */
  adoptedAt = 0;
  damage: KnownDamage | undefined;
  private isAdopted = false;
  private editedMalos: string[] = [];
  /** The mappings in force, as far as `version`. A replay in another process can change them at any time. */
  private inForce: { mappings: MappingTable; recorder: Recorder; version: number; generation: number } | undefined;
  private clockSeenAt = Number.NaN;

  constructor(
    private readonly store: Store,
    private feeds: Feed[],
  ) {
    this.damage = store.meta.get("damage");
  }

  /** Takes effect with the next transaction. */
  use(feeds: Feed[]): void {
    this.feeds = feeds;
    this.isAdopted = false;
  }

  /** `alongside` writes what must be on disk exactly when the batch is. */
  commit({ bytes, length, count, firstReceived, lastReceived }: Batch, alongside?: () => void): Tally {
    return this.transaction((recorder) => {
      alongside?.();
      this.observeClock(firstReceived);
      const records = Buffer.from(bytes, 0, length);
      const tally = recorder
        ? recordAndJournal(this.store, recorder, records, lastReceived)
        : journalOnly(this.store, records, count, lastReceived);
      this.observeClock(lastReceived);
      return tally;
    });
  }

  /** `now` is given only if no message from before it is still to be committed. */
  note(values: Partial<MetaValues>, now: Millis | undefined): void {
    this.transaction(() => {
      if (now !== undefined) this.observeClock(now);
      for (const key of Object.keys(values) as (keyof MetaValues)[])
        this.store.meta.set(key, values[key] as MetaValues[typeof key]);
    });
  }

  /** Whether an edit is not in force yet, or lists are behind the edits that are. */
  hasWorkLeft(): boolean {
    const { store } = this;
    if (!this.isAdopted) this.note({}, undefined);
    if (store.mappings.anyAwaitsImport()) return true;
    return store.meta.get("outdated_lists") !== undefined || findEdits(store, this.feeds, this.editedMalos).length > 0;
  }

  private observeClock(now: Millis): void {
    if (Math.abs(now - this.clockSeenAt) < CLOCK_OBSERVED_EVERY_MS) return;
    this.store.clockGaps.observe(now, this.store.journal.head());
    this.clockSeenAt = now;
  }

  /** Damage must not stop the journal, so what it hits is left out. `work` has no recorder if that is everything. */
  private transaction<T>(work: (recorder: Recorder | undefined) => T): T {
    const { store, clockSeenAt, damage: noted } = this;
    for (let tries = 0; ; tries++) {
      try {
        const result = store.write(() => {
          if (this.damage && this.damage !== noted)
            store.meta.set("damage", joinDamage(store.meta.get("damage"), this.damage));
          return work(this.damage?.malos === "all" ? undefined : this.currentRecorder());
        });
        this.isAdopted = true;
        return result;
      } catch (error) {
        this.clockSeenAt = clockSeenAt;
        const wider = detour(this.damage, error, tries);
        if (wider || tries > 0) [this.damage, this.inForce] = [wider ?? noted, undefined];
        if (!wider) throw error;
      }
    }
  }

  private currentRecorder(): Recorder {
    const { store } = this;
    const known = this.inForce;
    if (known && known.generation !== store.generation && store.mappings.wasAnyRemovedAfter(known.version))
      this.inForce = undefined;
    if (!this.isAdopted || !this.inForce) {
      if (!this.isAdopted) this.adoptedAt = store.journal.head();
      const edits = adoptConfig(store, this.feeds);
      this.editedMalos = edits.map(({ malo }) => malo);
      // Where they are the same, the config's mappings serve, which saves reading and keeping a second copy.
      const mappings = new MappingTable(this.feeds, mappingsByMalo(this.feeds));
      for (const { malo, before } of edits) mappings.set(malo, before.mappings);
      const leftOut = new Set(this.damage?.malos);
      const scope = {
        values: (malo: string) => !leftOut.has(malo),
        rejects: () => true,
        skipsLists: this.damage?.lists,
      };
      this.inForce = {
        mappings,
        recorder: new Recorder(store, mappings, scope),
        version: store.mappings.version(),
        generation: -1,
      };
    }
    const { inForce } = this;
    if (inForce.generation !== store.generation) {
      for (const [malo, mappings] of store.mappings.changedAfter(inForce.version)) inForce.mappings.set(malo, mappings);
      inForce.version = store.mappings.version();
      inForce.generation = store.generation;
    }
    return inForce.recorder;
  }
}
