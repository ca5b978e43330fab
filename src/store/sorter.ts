import { Database } from "./database.js";

/** Texts by number, in a temporary file: there may be more than fit in memory. */
export class Sorter {
  private readonly db = new Database("", {});

  constructor() {
    this.db.exec("CREATE TABLE texts (key INTEGER, text TEXT); CREATE INDEX by_key ON texts (key); BEGIN");
  }

  add(key: number, text: string): void {
    this.db.run("INSERT INTO texts VALUES (?, ?)", key, text);
  }

  countKeys(): number {
    return this.db.value<number>("SELECT count(DISTINCT key) FROM texts") as number;
  }

  /** Each key in a range, with its texts separated by commas. */
  joined(from: number, to: number): [key: number, texts: string][] {
    const sql = "SELECT key, group_concat(text) FROM texts WHERE key >= ? AND key < ? GROUP BY key ORDER BY key";
    return this.db.tuples(sql, from, to);
  }

  close(): void {
    this.db.close();
  }
}
