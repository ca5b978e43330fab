import { maloFault } from "../canonical/malo.js";
import type { Calendar } from "../common/calendar.js";
import { quote } from "../common/text.js";
import type { Seconds } from "../common/time.js";
import { type Obis, parseObis } from "../mapping/obis.js";
import { parseUnit, type Unit, unitsFor } from "../mapping/units.js";
import { Exact } from "../mapping/values.js";
import { Invalid, suggest } from "./problems.js";
import type { Reader } from "./section.js";

export function oneOf<T extends string>(choices: readonly T[]): Reader<T> {
  return (text) => {
    const choice = choices[choices.indexOf(text.toLowerCase().replace(/ä|a\u0308/, "ae") as T)];
    if (choice === undefined) throw new Invalid(`${quote(text)} is not known; ${suggest(text, choices)}`);
    return choice;
  };
}

export const status = oneOf(["wahr", "vorlaeufig", "ersatzwert"] as const);

export const yesOrNo: Reader<boolean> = (text) => {
  if (/^(true|yes|y|ja|wahr|1)$/i.test(text)) return true;
  if (/^(false|no|n|nein|falsch|0)$/i.test(text)) return false;
  throw new Invalid(`${quote(text)} is neither true nor false`);
};

/** Whole numbers grouped in thousands, and the mark that then stands before the decimals. */
const GROUPED: [RegExp, string][] = [
  [/^[1-9]\d{0,2}(\.\d{3})+(,\d+)?$/, ","],
  [/^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/, "."],
];

/** An exact decimal in its shortest form, from German or English spelling. */
export const decimal: Reader<string> = (text, dialect) => {
  const [, sign = "", digits = "", exponent] =
    /^([+-]?)(.*?)(?:e([+-]?\d\d?))?$/is.exec(text.replace(/(?<=\d)[\s'’_](?=\d{3}(?!\d))/g, "")) ?? [];
  let plain = digits.replace(",", ".");
  if (exponent !== undefined) plain = /^\d+(\.\d+)?$/.test(plain) ? new Exact(`${plain}e${exponent}`).toFixed() : "";
  else if (/^[1-9]\d{0,2}[.,]\d{3}$/.test(digits)) {
    // A semicolon file has decimal commas. YAML has decimal points, but nobody pads one with zeros unless 1.000 means 1000.
    const isDecimal = digits.includes(",") ? dialect === "semicolon csv" : dialect === "yaml" && !digits.endsWith("0");
    if (!isDecimal) {
      throw new Invalid(
        `${quote(text)} is ambiguous, as its separator could mark thousands or decimals; write ${digits.replace(/[.,]/, "")} or ${plain}0`,
      );
    }
  } else {
    const mark = GROUPED.find(([grouped]) => grouped.test(digits))?.[1];
    if (mark) plain = digits.replace(/[.,]/g, (separator) => (separator === mark ? "." : ""));
  }
  const [, integer, decimals = ""] = /^(?=\.?\d)(\d{0,20})(?:\.(\d{1,20}))?$/.exec(plain) ?? [];
  if (integer === undefined) throw new Invalid(`${quote(text)} is not a plain decimal number; write it as 60 or 1.5`);
  const fraction = decimals.replace(/0+$/, "");
  return `${sign === "-" ? "-" : ""}${integer.replace(/^0+/, "") || "0"}${fraction && `.${fraction}`}`;
};

export const factor: Reader<string> = (text, dialect) => {
  const value = decimal(text, dialect);
  if (Number(value) === 0)
    throw new Invalid("0 would turn every value into 0; leave it out to take values as they are");
  return value;
};

export function numberFrom(least: number, most: number): Reader<number> {
  return (text, dialect) => {
    const value = Number(decimal(text, dialect));
    if (value < least || value > most)
      throw new Invalid(`${text} is out of range; it must be from ${least} to ${most}`);
    return value;
  };
}

export function integerFrom(least: number, most: number): Reader<number> {
  const inRange = numberFrom(least, most);
  return (text, dialect) => {
    const value = inRange(text, dialect);
    if (!Number.isInteger(value)) throw new Invalid(`${text} has decimals; it must be a whole number`);
    return value;
  };
}

export const malo: Reader<string> = (text) => {
  if (maloFault(text) === undefined) return text;
  if (/^\d([.,]\d+)?E\+?\d+$/i.test(text)) {
    throw new Invalid(
      `${text} is a MaLo that a spreadsheet turned into scientific notation, losing digits; format the column as text and enter it again`,
    );
  }
  if (/^(AT|DE)\w{31}$/.test(text)) {
    throw new Invalid(
      "this is a metering point number, not a MaLo; if the meter has none, make one with: messwertd malo <ten digits>",
    );
  }
  // What a spreadsheet adds to a long number: a mark for text, empty decimals, thousands separators.
  const digits = text
    .replace(/^(?:'|="?)(\d+)"?$/, "$1")
    .replace(/[.,]00?$/, "")
    .replace(/^(\d\d)([.,\s'’])(\d{3})\2(\d{3})\2(\d{3})$/, "$1$3$4$5");
  const fault = maloFault(digits);
  if (fault) throw new Invalid(`${fault.detail}; compare it with the grid operator's letter`);
  return digits;
};

export const obis: Reader<Obis> = (text) => {
  const code = parseObis(text);
  if (code) return code;
  const remedy = /^\d\d[./]\d\d[./]\d{2,4}$/.test(text)
    ? "a spreadsheet may have made a date of it, so format the column as text"
    : 'write it as 1-1:1.9.0 or "1-1:1.9.0 P.01"';
  throw new Invalid(`${quote(text)} is not an OBIS code; ${remedy}`);
};

export const unit: Reader<Unit> = (text) => {
  const known = parseUnit(text);
  if (!known) throw new Invalid(`${quote(text)} is not a unit; write one of ${unitsFor("messwert").join(", ")}`);
  return known;
};

export function timeIn(calendar: Calendar): Reader<Seconds> {
  return (text) => {
    const parsed = calendar.parse(text);
    if (!parsed.ok) throw new Invalid(parsed.message);
    return parsed.time;
  };
}

/** A date that includes its day, as a Lieferende does. */
export function endOfDayIn(calendar: Calendar): Reader<Seconds> {
  return (text, dialect) => {
    const time = timeIn(calendar)(text, dialect);
    const day = calendar.dayOf(time);
    if (time === day.from || day.to - time <= 60) return day.to;
    throw new Invalid(
      `${quote(text)} has a time of day; give the last day alone, or the first instant after it as valid_to`,
    );
  };
}
