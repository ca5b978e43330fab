import { ALL_TIME, type Millis, type Seconds } from "../common/time.js";
import type { MeterStretch } from "../mapping/meters.js";
import type { Mapping } from "../mapping/types.js";
import type { Database } from "./database.js";
import { requireSound } from "./integrity.js";

/** A MaLo's mappings in force as they are stored, and its meters. */
interface StoredMappings {
  malo: string;
  list: string;
  meters: Omit<MeterStretch, "to">[];
}

const LIST = "coalesce((SELECT list FROM mappings WHERE malo = @malo), '[]')";
const METERS = `(SELECT json_group_array(json_array(kind, obis, iif(start > -9e999, start, NULL), meter, expect_within_hours))
  FROM meters WHERE malo = @malo)`;

type StoredMeter = [MeterStretch["kind"], string, Seconds | null, string, number];

/** The mappings and meters that were in force earlier. What was due at a past instant depends on them. */
export class FormerMappings {
  /** The MaLos that this transaction changes, with the ids of their rows. */
  private readonly kept = new Map<string, number>();

  constructor(private readonly db: Database) {}

  forget(): void {
    this.kept.clear();
  }

  /** Call it before a MaLo's mappings or meters change. */
  keep(malo: string): void {
    const sql = `INSERT INTO former_mappings VALUES (NULL, @malo, NULL, ${LIST}, ${METERS})`;
    if (!this.kept.has(malo)) this.kept.set(malo, this.db.insert(sql, { malo }));
  }

  /** Ends the transaction's changes at the same instant as its rows'. */
  close(now: Millis): void {
    const [first] = this.kept.values();
    if (first !== undefined) this.db.run("UPDATE former_mappings SET until = ? WHERE id >= ?", now, first);
    this.forget();
  }

  /** Makes today's mappings stand for all the past. Without `malos`, of all. */
  clear(malos?: string[]): void {
    const sql = "DELETE FROM former_mappings WHERE @malos IS NULL OR malo IN (SELECT value FROM json_each(@malos))";
    this.db.run(sql, { malos: malos ? JSON.stringify(malos) : null });
    this.forget();
  }

  /** Rises whenever any MaLo's mappings or meters change. */
  version(): number {
    return this.db.value<number>("SELECT coalesce(max(id), 0) FROM former_mappings") as number;
  }

  /** What was in force at an instant. Without `malos`, for all. */
  at(time: Millis, malos: readonly string[] | undefined): StoredMappings[] {
    for (const table of ["former_mappings", "mappings", "meters"]) requireSound(this.db, table);
    const sql = "SELECT malo, min(id) FROM former_mappings WHERE until > ? GROUP BY malo";
    const replaced = new Map(this.db.tuples<[string, number]>(sql, time));
    return (malos ?? this.db.values<string>("SELECT malo FROM mappings")).map((malo) => {
      const id = replaced.get(malo);
      const [[list, meters]] = (
        id === undefined
          ? this.db.tuples(`SELECT ${LIST}, ${METERS}`, { malo })
          : this.db.tuples("SELECT list, meters FROM former_mappings WHERE id = ?", id)
      ) as [[string, string]];
      return { malo, list, meters: (JSON.parse(meters) as StoredMeter[]).map(readMeter) };
    });
  }

  /** Every version of every MaLo's mappings, today's included. */
  all(): StoredMappings[] {
    const current = this.at(Number.POSITIVE_INFINITY, undefined);
    const rows = this.db.tuples<[string, string, string]>("SELECT malo, list, meters FROM former_mappings");
    const former = rows.map(([malo, list, meters]) => ({ malo, list, meters: JSON.parse(meters).map(readMeter) }));
    return [...former, ...current];
  }

  /** Takes some devices and meters out of a MaLo's past. */
  eraseNames(malo: string, isErased: (name: string) => boolean): void {
    const sql = "SELECT id, list, meters FROM former_mappings WHERE malo = ?";
    for (const [id, list, meters] of this.db.tuples<[number, string, string]>(sql, malo)) {
      const kept = [
        (JSON.parse(list) as [number, Mapping][]).filter(([, { device }]) => !isErased(device)),
        (JSON.parse(meters) as StoredMeter[]).filter(([, , , meter]) => !isErased(meter)),
      ].map((some) => JSON.stringify(some));
      this.db.run("UPDATE former_mappings SET list = ?, meters = ? WHERE id = ?", ...kept, id);
    }
  }
}

/** The stretch of the meter that a mapping had. */
export function meterOf(
  { meters }: StoredMappings,
  { kind, obis, valid }: Mapping,
): StoredMappings["meters"][number] | undefined {
  return meters.findLast((one) => one.kind === kind && one.obis === obis && one.from <= valid.from);
}

function readMeter([kind, obis, from, meter, expectWithinHours]: StoredMeter): StoredMappings["meters"][number] {
  return { kind, obis, from: from ?? ALL_TIME.from, meter, expectWithinHours };
}
