import type { Kind, Richtung } from "../../canonical/types.js";
import { Failure } from "../../common/errors.js";
import { quote } from "../../common/text.js";
import { meteringPointIn } from "../../mapping/metering-point.js";
import { parseObis } from "../../mapping/obis.js";
import { isPower, type Unit } from "../../mapping/units.js";
import type { FileOptions, FileReading } from "../file-reading.js";
import type { TableRow } from "./records.js";
import type { Shape } from "./shape.js";
import { findSideColumns, type SideColumns } from "./side-columns.js";
import { TimeColumns } from "./time-columns.js";
import * as words from "./words.js";

/** All that a load profile's first rows, and the flags, say of its values. */
export interface Layout {
  value: number;
  times: TimeColumns;
  kind: Kind;
  isEnd: boolean;
  unit: Unit | undefined;
  meter: string | undefined;
  malo: string | undefined;
  obis: string | undefined;
  richtung: Richtung | undefined;
  columns: SideColumns;
}

type Read<T> = (text: string) => T | T[] | undefined;

/** energiedaten.at identifies a value by its start. */
const VENDOR_HEADINGS = ["timestamp", "meter_id", "value_kwh"];

export function findLayout(shape: Shape, { options, targets }: FileReading): Layout {
  const value = shape.choose(options.column);
  const heading = shape.heading(value);
  const times = new TimeColumns(shape, value);
  const columns = findSideColumns(shape, value, targets);
  /** The titles above the column and its times come first, then all titles. */
  const titled = <T>(read: Read<T>, rows: TableRow[]): T[] => {
    const own = rows.flatMap(({ cells }) => [...times.columns, value].map((column) => cells[column] ?? ""));
    const isOneTable = shape.columns.every((column) => !shape.isTimeColumn(column) || times.columns.includes(column));
    const above = rows.map(({ cells }) => (shape.valueColumns().length > 1 ? (cells[value] ?? "") : ""));
    return firstFound(read, [above, isOneTable ? [] : own, rows.flatMap(({ cells }) => cells)]);
  };
  const said = <T>(read: Read<T>, rows = shape.titles): T[] => {
    const found = firstFound(read, [[heading]]);
    return found.length > 0 ? found : titled(read, rows);
  };
  const labelled = (label: RegExp): TableRow[] => shape.titles.filter(({ cells }) => label.test(cells[0] as string));
  const meters = said(meteringPointIn);
  // Without a label, eleven digits may as well be a customer's number.
  const hasMaloLabel = [heading, ...shape.titles.flatMap(({ cells }) => cells)].some((cell) => words.MALO.test(cell));
  const malos = said((text) => words.malosIn(text).filter((malo) => hasMaloLabel || targets.knowsMalo(malo)));
  for (const [what, names, column] of [
    ["metering points", meters, columns.meter],
    ["MaLos", malos, columns.malo],
  ] as const)
    if (names.length > 1 && column === undefined)
      throw new Failure(`the titles name several ${what}, ${names.join(" and ")}; keep the one that is meant`);
  const obis = only(said(words.obisIn));
  const isRegister = options.obis
    ? parseObis(options.obis)?.kind === "zaehlerstand" && !/verbrauch/i.test(heading)
    : words.REGISTER.test(heading) ||
      (parseObis(obis ?? "")?.kind === "zaehlerstand" && !times.hasEnd && !/verbrauch/i.test(heading));
  if (!isRegister && words.REGISTER.test(heading))
    throw new Failure(`column ${shape.name(value)} holds register readings, but --obis names no register`);
  // "Anschlussleistung 30 kW" and "Summe 812 kWh" say nothing of the values' unit.
  const plain = shape.titles.filter(
    ({ cells }) => !cells.some((cell) => /^[\d.,]+$|\d\s*[kM]?Wh?(?![a-z])/.test(cell)),
  );
  const headed = only(words.unitsIn(heading));
  const ofTitle = columns.unit === undefined ? labelled(words.UNIT) : [];
  const stated = headed ?? only(titled(words.unitsIn, ofTitle));
  if (stated && options.unit && stated !== options.unit)
    throw new Failure(`the ${headed ? "heading" : "title"} says ${stated}, but --unit says ${options.unit}`);
  const [otherUnit] = titled((text) => (words.OTHER_QUANTITY.test(text) ? text : undefined), ofTitle);
  if (!stated && otherUnit) throw new Failure(`the unit ${quote(otherUnit)} is not one of active energy or power`);
  const unit = stated ?? options.unit ?? (columns.unit === undefined ? only(said(words.unitsIn, plain)) : undefined);
  if (!headed && !options.unit && unit && /leistung|power/i.test(heading) && !isPower(unit))
    throw new Failure(`column ${shape.name(value)} is a power, but a title says ${unit}; add --unit`);
  const stamped = isRegister ? "start" : stampedOf(shape, times, options);
  const missing = [
    ...(unit || columns.unit !== undefined ? [] : ["the unit; add --unit kWh, Wh, or kW for mean power"]),
    ...(stamped ? [] : ["whether a time is the start or the end of its value; add --stamped start or --stamped end"]),
  ];
  if (missing.length > 0) throw new Failure(`does not say ${missing.join(". Nor does it say ")}`);
  // Some portals head every column "Verbrauch", and name the direction in a title.
  const directions = labelled(words.DIRECTION);
  const richtung =
    parseObis(obis ?? "")?.richtung ?? only(titled(words.richtungIn, directions)) ?? only(said(words.richtungIn));
  const isInDoubt =
    !richtung && (directions.length > 0 || words.UNCLEAR_FLOW.test(heading) || said(words.richtungIn).length > 1);
  if (isInDoubt && !obis && !options.obis && (columns.obis ?? columns.richtung) === undefined)
    throw new Failure(
      `it is not clear whether column ${shape.name(value)} is the meter's consumption or feed-in; name the series with --obis, such as 1-1:1.9.0 or 1-1:2.9.0`,
    );
  return {
    value,
    times,
    kind: isRegister ? "zaehlerstand" : "messwert",
    isEnd: stamped === "end",
    unit,
    meter: only(meters) ?? only([...new Set(shape.header?.cells.flatMap((cell) => meteringPointIn(cell) ?? []))]),
    malo: only(malos),
    obis,
    richtung,
    columns,
  };
}

/** What the first group of texts that says anything says. */
function firstFound<T>(read: Read<T>, groups: string[][]): T[] {
  const found = groups.map((texts) => [...new Set(texts.flatMap((text) => read(text) ?? []))] as T[]);
  return found.find(({ length }) => length > 0) ?? [];
}

function only<T>(found: T[]): T | undefined {
  return found.length === 1 ? found[0] : undefined;
}

function stampedOf(shape: Shape, times: TimeColumns, { stamped }: FileOptions): "start" | "end" | undefined {
  if (times.hasEnd) return "start";
  const says = times.says();
  if (says && stamped && says !== stamped)
    throw new Failure(`the heading says that a time is the ${says}, but --stamped says ${stamped}`);
  const isStart = !times.hasClock || VENDOR_HEADINGS.every((heading) => shape.headings.includes(heading));
  return says ?? stamped ?? (isStart ? "start" : undefined);
}
