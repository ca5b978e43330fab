import type BetterSqlite3 from "better-sqlite3";
import { require } from "../common/package.js";
import { checksumOf } from "./checksums.js";

const Sqlite: typeof BetterSqlite3 = require("better-sqlite3");

type Statement = BetterSqlite3.Statement<unknown[]>;

/** One SQLite connection. Each statement is prepared when it is first needed, and once. */
export class Database {
  private readonly connection: BetterSqlite3.Database;
  private readonly statements = new Map<string, Statement>();

  constructor(path: string, options: BetterSqlite3.Options) {
    this.connection = new Sqlite(path, options);
    this.connection.function("checksum_of", { deterministic: true, varargs: true }, checksumOf);
  }

  run(sql: string, ...parameters: unknown[]): BetterSqlite3.RunResult {
    return this.prepared(sql).run(...parameters);
  }

  get<Row>(sql: string, ...parameters: unknown[]): Row | undefined {
    return this.prepared(sql).get(...parameters) as Row | undefined;
  }

  all<Row>(sql: string, ...parameters: unknown[]): Row[] {
    return this.prepared(sql).all(...parameters) as Row[];
  }

  /** Returns the new row's id. */
  insert(sql: string, ...parameters: unknown[]): number {
    return Number(this.run(sql, ...parameters).lastInsertRowid);
  }

  iterate<Row>(sql: string, ...parameters: unknown[]): IterableIterator<Row> {
    return this.prepared(sql).iterate(...parameters) as IterableIterator<Row>;
  }

  /** Rows as arrays, which are much cheaper to make than objects. */
  tuples<Tuple>(sql: string, ...parameters: unknown[]): Tuple[] {
    return this.prepared(sql, "raw").all(...parameters) as Tuple[];
  }

  iterateTuples<Tuple>(sql: string, ...parameters: unknown[]): IterableIterator<Tuple> {
    return this.prepared(sql, "raw").iterate(...parameters) as IterableIterator<Tuple>;
  }

  value<Value>(sql: string, ...parameters: unknown[]): Value | undefined {
    return this.prepared(sql, "pluck").get(...parameters) as Value | undefined;
  }

  values<Value>(sql: string, ...parameters: unknown[]): Value[] {
    return this.prepared(sql, "pluck").all(...parameters) as Value[];
  }

  exec(sql: string): void {
    this.connection.exec(sql);
  }

  /** Takes the write lock, and returns only when all of `work` is committed or none of it is. */
  write<T>(work: () => T): T {
    return this.transaction("BEGIN IMMEDIATE", work);
  }

  /** Runs `work` on one instant of the store. Within a transaction, that is the transaction's. */
  read<T>(work: () => T): T {
    return this.connection.inTransaction ? work() : this.transaction("BEGIN", work);
  }

  /** Reads on even if a part of the schema cannot be understood. */
  ignoreSchemaErrors(): void {
    this.connection.unsafeMode(true).exec("PRAGMA writable_schema = ON");
  }

  close(): void {
    this.connection.close();
  }

  private transaction<T>(begin: string, work: () => T): T {
    this.run(begin);
    try {
      const result = work();
      this.run("COMMIT");
      return result;
    } finally {
      if (this.connection.inTransaction) this.run("ROLLBACK");
    }
  }

  private prepared(sql: string, mode?: "raw" | "pluck"): Statement {
    let statement = this.statements.get(sql);
    if (!statement) {
      statement = this.connection.prepare(sql);
      if (mode) statement[mode](true);
      this.statements.set(sql, statement);
    }
    return statement;
  }
}
