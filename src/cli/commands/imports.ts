import { formatMillis } from "../../common/time.js";
import { type CommonOptions, printRows, remark } from "../print.js";
import { contextFor, localTime } from "../reading.js";

export async function run(options: CommonOptions): Promise<void> {
  const context = await contextFor(options);
  const rows = context.store.imports.list().map(({ id, state, at, details }) => ({
    import: id,
    imported_at: formatMillis(at),
    undone: state === "undone",
    ...details,
  }));
  const found = await printRows(rows, options.json, {
    IMPORT: (row) => `${row.import}${row.undone ? " (undone)" : ""}`,
    AT: (row) => localTime(context, row.imported_at),
    FILE: (row) => row.file,
    MALOS: (row) => row.malos,
    FROM: (row) => localTime(context, row.from),
    TO: (row) => localTime(context, row.to),
    NEW: (row) => row.new,
    REPLACED: (row) => (row.replace ? row.different : 0),
    NOTE: (row) => row.note,
  });
  if (found === 0 && !options.json) remark("No imports.");
}
