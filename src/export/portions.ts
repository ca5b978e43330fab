import type { Kind } from "../canonical/types.js";
import type { Selection } from "../reports/selection.js";
import type { Strip } from "../store/strips.js";

export interface ExportSelection extends Selection {
  kind: Kind;
  /** Each series of a MaLo by itself, rather than its exported rows as one. */
  allObis: boolean;
}

/** Whose rows these are. Code and meter are known only with `allObis`. */
export interface Owner {
  malo: string;
  obis?: string;
  meter?: string | null;
}

/** What to write for one MaLo or series, in the order of time and about a block at a time. */
export interface OwnedRows {
  owner: Owner;
  portions: Iterable<Strip[]>;
}

/** Turns rows into the bytes of one format. */
export interface RowWriter {
  write(owner: Owner, strip: Strip): void;
  readonly isFull: boolean;
  /** The bytes so far, which stay as they are until the next `take` has returned. */
  take(isLast: boolean): Buffer;
}

export function wantsOnlyExported({ obis, allObis }: ExportSelection): boolean {
  return obis === undefined && !allObis;
}

/** The same for the series whose rows are written as one. */
export function ownerKey({ malo, obis }: Required<Omit<Owner, "meter">>, { allObis }: ExportSelection): string {
  return allObis ? `${malo} ${obis}` : malo;
}
