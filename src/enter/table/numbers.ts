import { Failure } from "../../common/errors.js";
import { quote } from "../../common/text.js";
import { NUMBER } from "../../mapping/values.js";
import type { FileOptions } from "../file-reading.js";

type Mark = NonNullable<FileOptions["decimal"]>;

const SPACING = /(?<=\d)[\s'’](?=\d{3}(?!\d))/g;
const SPELLINGS: Record<Mark, RegExp> = {
  comma: /^[+-]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?(?:e[+-]?\d+)?$/i,
  point: /^[+-]?(?:\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?(?:e[+-]?\d+)?$/i,
};

function plain(cell: string): string {
  return cell.replace(SPACING, "").replace("−", "-");
}

export function isNumber(cell: string): boolean {
  return /^[+−-]?[.,]?\d/.test(cell) && (SPELLINGS.comma.test(plain(cell)) || SPELLINGS.point.test(plain(cell)));
}

/** Reads the numbers of one file, which all have the same decimal mark. */
export class NumberReader {
  private mark: Mark | undefined;

  /** `1.234` alone does not tell the mark, so the first rows' other numbers are asked, and then the separator. */
  constructor(sample: string[], delimiter: string, given: Mark | undefined) {
    const numbers = sample.filter(isNumber).map(plain);
    const usual = delimiter === ";" ? "comma" : delimiter === "," ? "point" : undefined;
    // Among 870 and 990, 1,010 is more likely a thousand than one.
    const mayBeGrouped = numbers.some((text) => /^\d{3}$/.test(text));
    const isUsual = usual && !mayBeGrouped && numbers.some((text) => text.includes(usual === "comma" ? "," : "."));
    this.mark = given ?? numbers.map(onlyMarkOf).find(Boolean) ?? (isUsual ? usual : undefined);
  }

  /** As `Exact` takes it. @throws {Failure} */
  read(cell: string): string {
    if (/^\d+$/.test(cell)) return cell;
    const text = plain(cell);
    if (!isNumber(cell)) throw new Failure(`the value ${quote(cell)} is not a number`);
    this.mark ??= onlyMarkOf(text);
    if (NUMBER.test(text) && !text.includes(".")) return text;
    if (!this.mark)
      throw new Failure(`${quote(cell)} could have decimals or thousands; add --decimal comma or --decimal point`);
    if (!SPELLINGS[this.mark].test(text))
      throw new Failure(`${quote(cell)} does not have the decimal ${this.mark} of the other numbers; correct it`);
    return this.mark === "comma" ? text.replaceAll(".", "").replace(",", ".") : text.replaceAll(",", "");
  }
}

function onlyMarkOf(text: string): Mark | undefined {
  const [isComma, isPoint] = [SPELLINGS.comma.test(text), SPELLINGS.point.test(text)];
  return isComma === isPoint ? undefined : isComma ? "comma" : "point";
}
