import { formatMillis, type Millis } from "../common/time.js";
import type { Message } from "../formats/message.js";
import { checked } from "./checksums.js";
import type { Database } from "./database.js";

/** `open` while its messages are being journalled, and for good if that was cut short. */
export type ImportState = "open" | "done" | "undone";

/** How a file's values compared with the stored ones. */
export interface ImportCounts {
  new: number;
  equal: number;
  different: number;
  skipped: number;
}

export interface ImportDetails extends ImportCounts {
  /** Without its folder. */
  file: string;
  note: string | null;
  replace: boolean;
  malos: number;
  from: string;
  to: string;
}

interface StoredImport {
  id: number;
  state: ImportState;
  at: Millis;
  details: ImportDetails;
}

/** The imports. The journal's messages of one count only while it is `done`. */
export class Imports {
  constructor(private readonly db: Database) {}

  open(at: Millis, details: ImportDetails): number {
    return this.db.insert("INSERT INTO imports VALUES (NULL, 'open', ?, ?)", at, JSON.stringify(details));
  }

  setState(id: number, state: ImportState): void {
    this.db.run("UPDATE imports SET state = ? WHERE id = ?", state, id);
  }

  /** Those that have taken effect, oldest first. */
  list(): StoredImport[] {
    return this.db
      .tuples<[number, ImportState, Millis, string]>("SELECT * FROM imports WHERE state != 'open' ORDER BY id")
      .map(([id, state, at, details]) => ({ id, state, at, details: JSON.parse(details) }));
  }

  /** Whether a message belongs to an import that does not count. */
  isInert({ input, topic }: Pick<Message, "input" | "topic">): boolean {
    if (input !== "import") return false;
    const [row] = this.db.tuples<unknown[]>("SELECT * FROM imports WHERE id = ?", Number(topic));
    return checked("imports", row ?? [])[1] !== "done";
  }

  /** Takes the file's name and the note from each import that `isErased` picks, even from one that was cut short. */
  blank(isErased: (id: number, details: ImportDetails) => boolean): void {
    for (const [id, text] of this.db.tuples<[number, string]>("SELECT id, details FROM imports")) {
      const details: ImportDetails = JSON.parse(text);
      const blanked = JSON.stringify({ ...details, file: "(erased)", note: null });
      if (isErased(id, details)) this.db.run("UPDATE imports SET details = ? WHERE id = ?", blanked, id);
    }
  }

  /** For an import whose row was lost. The journal tells its state, and no more. */
  recover(id: number, state: ImportState, at: Millis): void {
    const [counts, when] = [{ new: 0, equal: 0, different: 0, skipped: 0, malos: 0 }, formatMillis(at)];
    const details: ImportDetails = { ...counts, file: "(lost)", note: null, replace: false, from: when, to: when };
    const sql =
      "INSERT INTO imports VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET state = excluded.state WHERE excluded.state != 'open'";
    this.db.run(sql, id, state, at, JSON.stringify(details));
  }
}
