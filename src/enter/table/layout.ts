import { isMalo } from "../../canonical/malo.js";
import type { Kind, Richtung } from "../../canonical/types.js";
import { Failure } from "../../common/errors.js";
import { meteringPointIn } from "../../mapping/metering-point.js";
import { parseObis } from "../../mapping/obis.js";
import { isPower, type Unit } from "../../mapping/units.js";
import type { FileOptions } from "../file-reading.js";
import type { Shape } from "./shape.js";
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
  /** Where each row says it for itself. */
  columns: Record<"unit" | "quality" | "meter" | "malo" | "obis" | "richtung", number | undefined>;
}

/** energiedaten.at identifies a value by its start. */
const VENDOR_HEADINGS = ["timestamp", "meter_id", "value_kwh"];

export function findLayout(shape: Shape, options: FileOptions): Layout {
  const value = shape.choose(options.column);
  const heading = shape.heading(value);
  const times = new TimeColumns(shape, value);
  const others = shape.columns.filter((column) => column !== value && !shape.isTimeColumn(column));
  // Where each column of values has its own, that follows it.
  const find = (kind: RegExp | undefined, holds: (cell: string) => unknown): number | undefined => {
    const fits = (column: number): boolean =>
      kind?.test(shape.heading(column)) || (shape.sample(column).length > 0 && shape.sample(column).every(holds));
    const found = others.filter(fits);
    return found.find((column) => column > value) ?? found.at(-1);
  };
  const columns = {
    unit: find(words.UNIT, (cell) => words.unitsIn(cell)[0]?.length === cell.length),
    quality: find(words.QUALITY, (cell) => /^\D\D/.test(cell) && words.statusIn(cell, "")),
    meter: find(undefined, meteringPointIn) ?? find(words.METER, () => false),
    malo: find(words.MALO, () => false),
    obis: find(words.OBIS, (cell) => cell.includes(":") && parseObis(cell)),
    richtung: find(/richtung|direction/i, words.richtungIn),
  };
  const titles = shape.titles.flatMap(({ cells }) => cells);
  /** The heading comes first, then the titles above the column and its times, then all titles. */
  const said = <T>(read: (text: string) => T | T[] | undefined, rows = shape.titles): T[] => {
    const own = rows.flatMap(({ cells }) => [...times.columns, value].map((column) => cells[column] ?? ""));
    const isOneTable = shape.columns.every((column) => !shape.isTimeColumn(column) || times.columns.includes(column));
    const above = rows.map(({ cells }) => (shape.valueColumns().length > 1 ? (cells[value] ?? "") : ""));
    for (const texts of [[heading], above, isOneTable ? [] : own, rows.flatMap(({ cells }) => cells)]) {
      const found = [...new Set(texts.flatMap((text) => read(text) ?? []))] as T[];
      if (found.length > 0) return found;
    }
    return [];
  };
  const only = <T>(found: T[]): T | undefined => (found.length === 1 ? found[0] : undefined);
  const meters = said(meteringPointIn);
  if (meters.length > 1 && columns.meter === undefined)
    throw new Failure(`the titles name several metering points, ${meters.join(" and ")}; keep the one that is meant`);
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
  if (headed && options.unit && headed !== options.unit)
    throw new Failure(`the heading says ${headed}, but --unit says ${options.unit}`);
  const unit = headed ?? options.unit ?? (columns.unit === undefined ? only(said(words.unitsIn, plain)) : undefined);
  if (!headed && !options.unit && unit && /leistung|power/i.test(heading) && !isPower(unit))
    throw new Failure(`column ${shape.name(value)} is a power, but a title says ${unit}; add --unit`);
  const stamped = isRegister ? "start" : stampedOf(shape, times, options);
  const missing = [
    ...(unit || columns.unit !== undefined ? [] : ["the unit; add --unit kWh, Wh, or kW for mean power"]),
    ...(stamped ? [] : ["whether a time is the start or the end of its value; add --stamped start or --stamped end"]),
  ];
  if (missing.length > 0) throw new Failure(`does not say ${missing.join(". Nor does it say ")}`);
  const richtung = parseObis(obis ?? "")?.richtung ?? only(said(words.richtungIn));
  return {
    value,
    times,
    kind: isRegister ? "zaehlerstand" : "messwert",
    isEnd: stamped === "end",
    unit,
    meter: only(meters) ?? only([...new Set(shape.header?.cells.flatMap((cell) => meteringPointIn(cell) ?? []))]),
    malo: titles.some((cell) => words.MALO.test(cell))
      ? only(said((text) => text.match(/(?<!\d)\d{11}(?!\d)/g)?.filter(isMalo)))
      : undefined,
    obis,
    richtung,
    columns,
  };
}

function stampedOf(shape: Shape, times: TimeColumns, { stamped }: FileOptions): "start" | "end" | undefined {
  if (times.hasEnd) return "start";
  const headings = shape.columns.map((column) => shape.heading(column).toLowerCase());
  const says = times.says();
  if (says && stamped && says !== stamped)
    throw new Failure(`the heading says that a time is the ${says}, but --stamped says ${stamped}`);
  const isStart = !times.hasClock || VENDOR_HEADINGS.every((heading) => headings.includes(heading));
  return says ?? stamped ?? (isStart ? "start" : undefined);
}
