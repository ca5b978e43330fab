import { groupBy } from "../common/collections.js";
import { UsageError } from "../common/errors.js";
import { ALL_TIME } from "../common/time.js";
import { cutByMeter, meterStretches } from "../mapping/meters.js";
import { selectAsOf } from "../reports/as-of.js";
import { refuseUnknown, unmatchedFilters } from "../reports/caveats.js";
import type { Context } from "../reports/context.js";
import { mappedSeries } from "../reports/coverage.js";
import { leftOutOfExport } from "../reports/held.js";
import { type Filters, parseChoice } from "../reports/selection.js";
import { refuseTwoCodes } from "../reports/two-codes.js";
import { cutStrips, type Strip } from "../store/strips.js";
import { changedRows, type Deletion, type Since } from "./changes.js";
import { currentRows } from "./current.js";
import { EXPORT_FORMATS, type ExportFormat, layoutOf } from "./formats.js";
import { LineWriter } from "./line-writer.js";
import { type ExportSelection, type Owner, ownerKey, type RowWriter, wantsOnlyExported } from "./portions.js";
import { refuseTooManyForExcel } from "./spreadsheet.js";

export interface ExportRequest extends Filters {
  format?: string;
  fill?: boolean;
  allObis?: boolean;
  asOf?: string;
  /** A cursor has been made with these filters, so a MaLo that is unknown now has been erased, and is no typo. */
  hasCursor?: boolean;
}

/** For an export of what has changed. */
export interface Changes {
  since: Since;
  onDeletion(deletion: Deletion): void;
}

const ignore = (): void => {};

/** An export that has been checked, so that it does not fail after its first byte for a reason known before. */
export class Export {
  readonly selection: ExportSelection;
  readonly format: ExportFormat;
  private readonly context: Context;

  /** `note` takes remarks that cannot stand among the lines. */
  constructor(
    present: Context,
    private readonly request: ExportRequest,
    private readonly note: (text: string) => void,
  ) {
    const { fill, obis, allObis = false, kind = "messwert" } = request;
    this.format = parseChoice("format", request.format, Object.keys(EXPORT_FORMATS) as ExportFormat[]) ?? "jsonl";
    if (allObis && obis !== undefined) throw new UsageError("all-obis gives every code, so it does not go with obis");
    if (allObis && !EXPORT_FORMATS[this.format].isTable)
      throw new UsageError("all-obis needs the format csv, excel or parquet; a canonical line cannot name its code");
    const { context, selection } = selectAsOf(present, { ...request, kind });
    if (!request.hasCursor) refuseUnknown(present, selection);
    this.context = context;
    this.selection = { ...selection, kind: selection.kind ?? "messwert", allObis };
    if (fill && this.selection.kind !== "messwert")
      throw new UsageError("fill is for Messwerte; a register reading cannot be missing");
    if (wantsOnlyExported(this.selection)) refuseTwoCodes(context, this.selection);
    const leftOut = leftOutOfExport(context, this.selection, wantsOnlyExported(this.selection));
    for (const text of [...unmatchedFilters(present, this.selection), ...leftOut]) note(text);
  }

  /** The bytes in any format. Each chunk must be used up before the one after the next is asked for. */
  async chunks(changes?: Changes): Promise<Iterable<Buffer>> {
    const { format, selection } = this;
    if (format === "proto") return this.written(new (await import("./proto.js")).ProtoWriter(selection), changes);
    if (format !== "parquet") return this.lines(changes);
    const { ParquetRows, refuseTooLarge } = await import("./parquet.js");
    for (const [owner, strip] of this.rehearsal(changes)) refuseTooLarge(owner, strip);
    return this.written(new ParquetRows(selection), changes);
  }

  /** The same for the formats that are text, which need no library. */
  lines(changes?: Changes): Iterable<Buffer> {
    const { context, format, selection } = this;
    if (format === "excel") refuseTooManyForExcel(this.rehearsal(changes), ([, { count }]) => count);
    const layout = layoutOf(
      format === "csv" || format === "excel" ? format : "jsonl",
      selection.kind,
      selection.allObis,
    );
    return this.written(new LineWriter(layout, context.calendar), changes);
  }

  private *written(writer: RowWriter, changes: Changes | undefined): Generator<Buffer> {
    for (const [owner, strip] of this.strips(changes, this.note)) {
      writer.write(owner, strip);
      if (writer.isFull) yield writer.take(false);
    }
    yield writer.take(true);
  }

  /** What would be written, for a format that cannot hold everything. */
  private rehearsal(changes: Changes | undefined): Iterable<[Owner, Strip]> {
    return this.strips(changes && { ...changes, onDeletion: ignore }, ignore);
  }

  private *strips(changes: Changes | undefined, note: (text: string) => void): Generator<[Owner, Strip]> {
    const { context, selection } = this;
    const all = changes
      ? changedRows(context, selection, changes.since, changes.onDeletion)
      : currentRows(context, selection, this.request.fill === true, note);
    const mapped = groupBy(selection.allObis ? mappedSeries(context, selection) : [], (one) =>
      ownerKey(one, selection),
    );
    for (const { owner, portions } of all) {
      const { malo, obis } = owner;
      const mappings = obis === undefined ? [] : (mapped.get(ownerKey({ malo, obis }, selection))?.[0]?.mappings ?? []);
      const parts = cutByMeter(meterStretches(mappings), ALL_TIME).map((span) => ({
        span,
        owner: { malo, obis, meter: span.meter },
      }));
      for (const portion of portions)
        for (const part of parts) for (const strip of cutStrips(portion, part.span)) yield [part.owner, strip];
    }
  }
}
