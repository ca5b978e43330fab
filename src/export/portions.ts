import type { Kind } from "../canonical/types.js";
import { contains, type Span, sharedSpan } from "../common/time.js";
import type { Row } from "../mapping/entry.js";
import { isExported } from "../mapping/flags.js";
import type { Selection } from "../reports/selection.js";
import { type PackedRows, STEP, unpackRows } from "../store/packing.js";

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

/** The rows of at most one block, in order: plain, or as they are stored and cut to a span. */
export type Portion = Row[] | { packed: PackedRows; within: Span };

/** What to write for one MaLo or series, in the order of time. */
export interface OwnedRows {
  owner: Owner;
  portions: Iterable<Portion>;
}

/** Turns rows into the bytes of one format. */
export interface RowWriter {
  write(owner: Owner, portion: Portion): void;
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

export function rowsOf(portion: Portion, selection: ExportSelection): Row[] {
  if (Array.isArray(portion)) return portion;
  const onlyExported = wantsOnlyExported(selection);
  return unpackRows(portion.packed, STEP[selection.kind]).filter(
    ({ time, flags }) => contains(portion.within, time) && (!onlyExported || isExported(flags)),
  );
}

export function cutPortion(portion: Portion, span: Span): Portion {
  if (Array.isArray(portion)) return portion.filter(({ time }) => contains(span, time));
  return { ...portion, within: sharedSpan(portion.within, span) };
}
