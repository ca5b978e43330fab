import type { Kind } from "../canonical/types.js";
import { Failure, UsageError } from "../common/errors.js";
import { findDrift } from "../replay/drift.js";
import { behindMessage, staleMessage, unmatchedFilters } from "../reports/caveats.js";
import { type Context, type Filters, parseChoice, type Selection, select } from "../reports/selection.js";
import { GEOMETRY } from "../store/entries.js";
import { changedRows, type Since } from "./changes.js";
import { currentRows } from "./current.js";
import { EXPORT_FORMATS, type ExportFormat, layoutOf } from "./formats.js";
import { LineWriter } from "./line-writer.js";

export interface ExportRequest extends Filters {
  format?: string;
  fill?: boolean;
}

export class StaleError extends Failure {}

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
    const { stale, behind } = findDrift(context.store, context.config.feeds, selection.malos);
    if (stale.length > 0)
      throw new StaleError(
        `${staleMessage(stale)}. Without a cursor, other MaLos can still be exported by naming them.`,
      );
    if (behind.length > 0) note(behindMessage(behind));
    for (const text of unmatchedFilters(context, this.selection)) note(text);
  }

  /** Each chunk must be used up before the next is asked for. With `since`, only what has changed. */
  *chunks(since?: Since): Generator<Buffer> {
    const { context, selection, note } = this;
    const { kind, span, obis } = selection;
    const writer = new LineWriter(
      layoutOf(this.format, kind),
      context.calendar,
      GEOMETRY[kind].step,
      span,
      obis === undefined,
    );
    const rows = since
      ? changedRows(context, selection, since, note)
      : currentRows(context, selection, this.request.fill === true, note);
    for (const { malo, blocks } of rows) {
      for (const block of blocks) {
        writer.write(malo, block);
        if (writer.isFull) yield writer.take();
      }
    }
    yield writer.take();
  }
}
