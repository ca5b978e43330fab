import type { Kind } from "../canonical/types.js";
import { UsageError } from "../common/errors.js";
import { refuseStale, unmatchedFilters } from "../reports/caveats.js";
import type { Context } from "../reports/context.js";
import { leftOutOfExport } from "../reports/held.js";
import { type Filters, parseChoice, type Selection, select } from "../reports/selection.js";
import { STEP } from "../store/packing.js";
import { changedRows, type Since } from "./changes.js";
import { currentRows } from "./current.js";
import { EXPORT_FORMATS, type ExportFormat, layoutOf } from "./formats.js";
import { LineWriter } from "./line-writer.js";

export interface ExportRequest extends Filters {
  format?: string;
  fill?: boolean;
}

/** An export that has been checked, so that it does not fail after its first byte for a reason known before. */
export class Export {
  readonly selection: Selection & { kind: Kind };
  readonly format: ExportFormat;

  /** `note` takes remarks that cannot stand among the lines. */
  constructor(
    private readonly context: Context,
    private readonly request: ExportRequest,
    private readonly note: (text: string) => void,
  ) {
    const selection = select(context, request);
    this.selection = { ...selection, kind: selection.kind ?? "messwert" };
    this.format = parseChoice("format", request.format, EXPORT_FORMATS) ?? "jsonl";
    if (request.fill && this.selection.kind !== "messwert")
      throw new UsageError("fill is for Messwerte; a register reading cannot be missing");
    refuseStale(context, this.selection);
    for (const text of [...unmatchedFilters(context, this.selection), ...leftOutOfExport(context, this.selection)])
      note(text);
  }

  /** Each chunk must be used up before the next is asked for. With `since`, only what has changed. */
  *chunks(since?: Since): Generator<Buffer> {
    const { context, selection, note } = this;
    const { kind, obis } = selection;
    const writer = new LineWriter(layoutOf(this.format, kind), context.calendar, STEP[kind], obis === undefined);
    const rows = since
      ? changedRows(context, selection, since, note)
      : currentRows(context, selection, this.request.fill === true, note);
    for (const { malo, portions } of rows) {
      for (const portion of portions) {
        writer.write(malo, portion);
        if (writer.isFull) yield writer.take();
      }
    }
    yield writer.take();
  }
}
