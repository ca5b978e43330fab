import { closeSync, openSync, readSync, type Stats, statSync } from "node:fs";
import { FILES_LOST, messageOf } from "../common/errors.js";
import { realPath } from "../common/files.js";
import { copyAsBackup } from "./backup.js";
import type { Store } from "./store.js";

const SUFFIXES = ["", "-wal", "-shm", ".lock"];
/** Of the first four bytes of a WAL. */
const WAL_MAGIC = "377f06";

/** The files that a daemon holds open. A commit to one that was removed succeeds, and is gone with the process. */
export class HeldFiles {
  private readonly path: string;
  private readonly held: Stats[];
  private loss: Error | undefined;

  constructor(private readonly store: Store) {
    this.path = realPath(store.path);
    this.held = SUFFIXES.map((suffix) => statSync(this.path + suffix));
  }

  /** Throws, from then on, if one of them is no longer at its path or was emptied. */
  check(): void {
    const lost = this.loss ? undefined : SUFFIXES.find((suffix, i) => !this.isInPlace(suffix, this.held[i] as Stats));
    if (lost !== undefined) {
      const message = `${this.path + lost} was removed, replaced or emptied under the daemon; ${this.rescue(lost)}`;
      this.loss = Object.assign(new Error(message), { code: FILES_LOST });
    }
    if (this.loss) throw this.loss;
  }

  private isInPlace(suffix: string, { dev, ino }: Stats): boolean {
    const now = statSync(this.path + suffix, { throwIfNoEntry: false });
    if (now?.dev !== dev || now.ino !== ino) return false;
    if (suffix === "") return now.size > 0;
    return suffix !== "-wal" || now.size === 0 || this.startsAsWal();
  }

  /** SQLite empties the WAL too, but then writes it from its start. It keeps no lock on it that closing would drop. */
  private startsAsWal(): boolean {
    const [descriptor, start] = [openSync(`${this.path}-wal`, "r"), Buffer.alloc(3)];
    try {
      return readSync(descriptor, start) === 0 || start.toString("hex") === WAL_MAGIC;
    } finally {
      closeSync(descriptor);
    }
  }

  /** What was acknowledged can still be read through the open files. Returns what the operator is to do. */
  private rescue(lost: string): string {
    if (lost === ".lock") return "restart the daemon";
    const copy = `${this.path}.rescued-${Date.now()}`;
    try {
      if (lost !== "" && this.store.emptyWal()) return "restart the daemon, and run messwertd verify";
      copyAsBackup(this.store.db, copy, Date.now());
      return `all that it had stored is saved, so stop it and run: messwertd restore ${copy}`;
    } catch (error) {
      return `what it held could not be saved (${messageOf(error)}), so stop it, run messwertd verify, and restore a backup if that fails`;
    }
  }
}
