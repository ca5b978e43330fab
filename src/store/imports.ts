import type { Millis } from "../common/time.js";
import type { Message } from "../formats/message.js";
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

export interface StoredImport {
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
    return input === "import" && this.db.value("SELECT state FROM imports WHERE id = ?", Number(topic)) !== "done";
  }
}
