import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import pg from "pg";
import copyStreams from "pg-copy-streams";
import { KINDS, type Kind } from "../canonical/types.js";
import { codeOf, Failure } from "../common/errors.js";
import type { Seconds } from "../common/time.js";
import type { SeriesName } from "../mapping/types.js";
import type { Committed } from "../store/commits.js";
import { DEFINITIONS, TABLE } from "./tables.js";

/** How far a store has been mirrored. */
export interface Position {
  sequence: number;
  /** No row is newer than this commit. A restored store does not have it. */
  seen: Committed;
}

export type Claim = SeriesName & { label: string };

const PATIENCE_MS = 10_000;
const LOCK_NOT_AVAILABLE = "55P03";
// Every statement finds its rows by key, which the planner cannot know of a table that was empty a moment ago. And
// the server must notice a mirror whose machine has gone, as that holds a lock.
const SETTINGS = "SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off; SET tcp_keepalives_idle = 60";
const NAMED = "(SELECT * FROM json_to_recordset($1) AS named (malo text, kind text, obis text, label text)) named";
const IS_NAMED = "(t.malo, t.kind, t.obis) = (named.malo, named.kind, named.obis)";

/** The PostgreSQL database, as named operations for one store. */
export class Target {
  private readonly client: pg.Client;

  constructor(
    url: string,
    readonly storeId: string,
  ) {
    const options = { connectionTimeoutMillis: PATIENCE_MS, keepAlive: true, keepAliveInitialDelayMillis: 60_000 };
    this.client = new pg.Client({ connectionString: url, fallback_application_name: "messwertd", ...options });
    // The next statement fails too, and that is where it is dealt with.
    this.client.on("error", () => {});
  }

  /** Makes the tables in a database that has none. With `mends`, it makes any that is missing. */
  async connect(mends: boolean): Promise<void> {
    await this.client.connect();
    await this.client.query(SETTINGS);
    await this.transaction(async () => {
      await this.client.query("SELECT pg_advisory_xact_lock(hashtext('messwertd'))");
      const { rows } = await this.client.query("SELECT to_regclass('messwertd_stores') IS NULL AS absent");
      if (!rows[0].absent && !mends) return;
      for (const table of DEFINITIONS) await this.client.query(`CREATE TABLE ${mends ? "IF NOT EXISTS" : ""} ${table}`);
    });
    await this.transaction(async () => {
      await this.client.query(`SET LOCAL lock_timeout = ${PATIENCE_MS}`);
      await this.client.query("SELECT pg_advisory_lock(hashtextextended($1, 0))", [this.storeId]).catch((error) => {
        if (codeOf(error) !== LOCK_NOT_AVAILABLE) throw error;
        throw new Failure("another messwertd mirror is running for this store, or for a copy of it; stop that first");
      });
    });
  }

  close(): Promise<void> {
    return this.client.end();
  }

  /** After a failure the target must be closed, which rolls the transaction back. */
  async transaction<T>(work: () => Promise<T>): Promise<T> {
    await this.client.query("BEGIN");
    const result = await work();
    await this.client.query("COMMIT");
    return result;
  }

  async position(): Promise<Position | undefined> {
    const [row] = (await this.client.query("SELECT * FROM messwertd_stores WHERE id = $1", [this.storeId])).rows;
    return (
      row && { sequence: Number(row.sequence), seen: { sequence: Number(row.seen_sequence), at: Number(row.seen_at) } }
    );
  }

  async setPosition(name: string, { sequence, seen }: Position): Promise<void> {
    const sql = `INSERT INTO messwertd_stores VALUES ($1, $2, $3, $4, $5, now()) ON CONFLICT (id)
      DO UPDATE SET name = $2, sequence = $3, seen_sequence = $4, seen_at = $5, updated_at = now()`;
    await this.client.query(sql, [this.storeId, name, sequence, seen.sequence, seen.at]);
  }

  /** This store's series, which no other can take until the transaction ends. Without `malos`, all. */
  async claims(malos: string[] | undefined): Promise<Claim[]> {
    const sql = `SELECT malo, kind, obis, label FROM messwertd_series
      WHERE store = $1 AND ($2::text[] IS NULL OR malo = ANY ($2)) FOR UPDATE`;
    return (await this.client.query(sql, [this.storeId, malos])).rows;
  }

  /** Claims series as yet to be copied, and returns those that another store keeps. `takes` leaves it none. */
  async claim(series: SeriesName[], takes: boolean): Promise<(SeriesName & { holder: string })[]> {
    const parameters = [asJson(series), this.storeId];
    const insert = `INSERT INTO messwertd_series AS t SELECT malo, kind, obis, $2, '' FROM ${NAMED}
      ON CONFLICT (malo, kind, obis) DO UPDATE SET store = $2, label = '' WHERE t.store = $2 OR $3`;
    await this.client.query(insert, [...parameters, takes]);
    const select = `SELECT t.malo, t.kind, t.obis, s.name AS holder FROM ${NAMED}
      JOIN messwertd_series t ON ${IS_NAMED} JOIN messwertd_stores s ON s.id = t.store WHERE t.store != $2`;
    return (await this.client.query(select, parameters)).rows;
  }

  /** Empties series that are about to be copied in this transaction. */
  async relabel(series: Claim[]): Promise<void> {
    const sql = `UPDATE messwertd_series t SET label = named.label FROM ${NAMED} WHERE ${IS_NAMED} AND store = $2`;
    const { rowCount } = await this.client.query(sql, [asJson(series), this.storeId]);
    if (rowCount !== series.length) throw new Failure("another store has just taken over some of this store's series");
    await this.empty(series);
  }

  /** Removes series with their rows. */
  async release(series: SeriesName[]): Promise<void> {
    await this.client.query(`DELETE FROM messwertd_series t USING ${NAMED} WHERE ${IS_NAMED}`, [asJson(series)]);
    await this.empty(series);
  }

  async remove(kind: Kind, rows: [malo: string, obis: string, time: Seconds][]): Promise<void> {
    const sql = `DELETE FROM ${TABLE[kind]} t USING unnest($1::text[], $2::text[], $3::bigint[]) AS gone (malo, obis, time)
      WHERE (t.malo, t.obis, t."timestamp") = (gone.malo, gone.obis, to_timestamp(gone.time))`;
    await this.client.query(
      sql,
      [0, 1, 2].map((column) => rows.map((row) => row[column])),
    );
  }

  /** Returns the number of rows. */
  async copy(kind: Kind, lines: Iterable<string>): Promise<number> {
    const stream = this.client.query(copyStreams.from(`COPY ${TABLE[kind]} FROM STDIN`));
    await pipeline(Readable.from(lines, { objectMode: false }), stream);
    return stream.rowCount;
  }

  private async empty(series: SeriesName[]): Promise<void> {
    for (const kind of KINDS) {
      const sql = `DELETE FROM ${TABLE[kind]} t USING ${NAMED} WHERE (t.malo, t.obis) = (named.malo, named.obis)`;
      await this.client.query(sql, [asJson(series.filter((one) => one.kind === kind))]);
    }
  }
}

function asJson(series: SeriesName[]): string {
  return JSON.stringify(series, ["malo", "kind", "obis", "label"]);
}
