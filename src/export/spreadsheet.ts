import { UsageError } from "../common/errors.js";
import { thousands } from "../common/text.js";

/** German Excel reads 1.234 as a thousand times too much, so it gets its own spelling. */
export const DIALECTS = {
  csv: { separator: ",", decimalMark: "." },
  excel: { separator: ";", decimalMark: "," },
} as const;
export type Dialect = keyof typeof DIALECTS;

/** Less the heading. */
const EXCEL_ROWS = 2 ** 20 - 1;

/** Excel drops the rows that do not fit on a sheet. */
export function refuseTooManyForExcel<Item>(items: Iterable<Item>, rowsIn: (item: Item) => number): void {
  let rows = 0;
  for (const item of items) {
    rows += rowsIn(item);
    if (rows > EXCEL_ROWS)
      throw new UsageError(
        `these are more than the ${thousands(EXCEL_ROWS)} rows that Excel shows, and it would cut off the rest; ask for fewer with --malo, --from and --to, or take --format csv for another program`,
      );
  }
}
