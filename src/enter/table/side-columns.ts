import { meteringPointIn } from "../../mapping/metering-point.js";
import { parseObis } from "../../mapping/obis.js";
import type { Targets } from "../targets.js";
import type { Shape } from "./shape.js";
import * as words from "./words.js";

/** Where each row says for itself what its value is. */
export type SideColumns = Record<"unit" | "quality" | "meter" | "malo" | "obis" | "richtung", number | undefined>;

/** Each is known by its heading or by its cells. */
export function findSideColumns(shape: Shape, value: number, targets: Targets): SideColumns {
  const others = shape.columns.filter((column) => column !== value && !shape.isTimeColumn(column));
  const values = [value, ...shape.valueColumns()];
  const headed = (kind: RegExp) => (column: number) => kind.test(shape.heading(column));
  const holding = (holds: (cell: string) => unknown) => (column: number) =>
    shape.sample(column).length > 0 && shape.sample(column).every(holds);
  const find = (...tests: ((column: number) => boolean)[]): number | undefined => {
    const found = others.filter((column) => tests.some((fits) => fits(column)));
    // Where each column of values has its own, they all follow theirs or all come first.
    const comeFirst = (found[0] ?? 0) < Math.min(...values) && (found.at(-1) ?? 0) < Math.max(...values);
    const [before, after] = [found.findLast((column) => column < value), found.find((column) => column > value)];
    return comeFirst ? (before ?? after) : (after ?? before);
  };
  // A lone E or V may be a direction. W is far more often "wahr" than watts, so as a unit it needs a heading.
  const holdsQualities = (column: number): boolean => {
    const known = shape.sample(column).filter((cell) => !/^\d/.test(cell) && words.statusIn(cell, ""));
    const isSure = known.some((cell) => cell.length > 1 || cell === "W");
    return isSure && 2 * known.length > shape.sample(column).length && !headed(words.UNIT)(column);
  };
  return {
    unit: find(
      headed(words.UNIT),
      holding((cell) => cell !== "W" && words.unitsIn(cell)[0]?.length === cell.length),
    ),
    quality: find(headed(words.QUALITY), holdsQualities),
    meter: find(holding(meteringPointIn)) ?? find(headed(words.METER)),
    malo: find(headed(words.MALO)) ?? find(holding((cell) => targets.knowsMalo(cell))),
    obis: find(
      headed(words.OBIS),
      holding((cell) => cell.includes(":") && parseObis(cell)),
    ),
    richtung: find(headed(words.DIRECTION), holding(words.richtungIn)),
  };
}
