import { getOrAdd } from "../common/collections.js";
import type { SeriesName } from "../mapping/types.js";
import { checked } from "./checksums.js";
import type { Database } from "./database.js";

/** A series in one of its editions. */
export interface Series extends SeriesName {
  id: number;
  edition: number;
}

type Row = [id: number, malo: string, kind: Series["kind"], obis: string, edition: number, checksum: number];

const SELECT = "SELECT * FROM series";
/** With its id, the `malo` of a series whose MaLo was erased. */
export const FORGOTTEN = "erased-";
/** What `resolve` gives, as SQL. */
export const CHANGE =
  "iif(change_sequence < 0, (SELECT switched_at FROM editions WHERE id = -change_sequence), change_sequence)";

export class SeriesTable {
  private readonly switches = new Map<number, number | undefined>();

  constructor(private readonly db: Database) {}

  forget(): void {
    this.switches.clear();
  }

  /** Sorted by MaLo. Without `malos`, all. */
  list(malos?: readonly string[]): Series[] {
    const rows = malos
      ? [...new Set(malos)]
          .sort()
          .flatMap((malo) => this.db.tuples<Row>(`${SELECT} WHERE malo = ? ORDER BY kind, obis`, malo))
      : this.db.tuples<Row>(`${SELECT} ORDER BY malo, kind, obis`);
    return rows.map(readSeries).filter(({ malo }) => !malo.startsWith(FORGOTTEN));
  }

  /** The series whose MaLo was erased. Only a cursor that has seen one knows whose it was. */
  forgotten(): Series[] {
    return this.db.tuples<Row>(`${SELECT} WHERE malo GLOB '${FORGOTTEN}*'`).map(readSeries);
  }

  find({ malo, kind, obis }: SeriesName): Series | undefined {
    return this.db
      .tuples<Row>(`${SELECT} WHERE malo = ? AND kind = ? AND obis = ?`, malo, kind, obis)
      .map(readSeries)[0];
  }

  ensure(name: SeriesName): Series {
    const found = this.find(name);
    if (found) return found;
    const { malo, kind, obis } = name;
    const edition = this.db.insert(
      "INSERT INTO editions VALUES (NULL, (SELECT coalesce(max(id), 0) + 1 FROM series), 0)",
    );
    const id = this.db.insert("INSERT INTO series VALUES (NULL, ?, ?, ?, ?)", malo, kind, obis, edition);
    return { id, malo, kind, obis, edition };
  }

  /** A new, empty edition, which no reader sees. */
  draft(series: Series): Series {
    return { ...series, edition: this.db.insert("INSERT INTO editions VALUES (NULL, ?, NULL)", series.id) };
  }

  /** `sequence` is when the draft's changes take effect; 0 if it has none. */
  switchTo({ id, edition }: Series, sequence: number): void {
    this.db.run("UPDATE editions SET switched_at = ? WHERE id = ?", sequence, edition);
    this.db.run("UPDATE series SET edition = ? WHERE id = ?", edition, id);
  }

  /** The editions that a killed replay has left behind, whether it had switched away from them or not yet to them. */
  abandonedEditions(): { edition: number; isDraft: boolean }[] {
    const sql = `SELECT e.id, e.switched_at IS NULL FROM editions e JOIN series s ON s.id = e.series
      WHERE s.edition != e.id AND (e.switched_at IS NULL OR EXISTS (SELECT 1 FROM blocks WHERE edition = e.id))`;
    return this.db.tuples<[number, number]>(sql).map(([edition, isDraft]) => ({ edition, isDraft: isDraft === 1 }));
  }

  /** Keeps an edition whose id stands for a sequence number. */
  removeEdition(edition: number): void {
    this.db.run("DELETE FROM editions WHERE id = ? AND coalesce(switched_at, 0) = 0", edition);
  }

  /** A stored `change_sequence` as a sequence number; undefined if it belongs to a draft. */
  resolve(change: number): number | undefined {
    if (change >= 0) return change;
    return getOrAdd(this.switches, -change, () => {
      const [row] = this.db.tuples<[number, number, number | null]>("SELECT * FROM editions WHERE id = ?", -change);
      return (row && checked("editions", row)[2]) || undefined;
    });
  }
}

function readSeries(row: Row): Series {
  const [id, malo, kind, obis, edition] = checked("series", row);
  return { id, malo, kind, obis, edition };
}
