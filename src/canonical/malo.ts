import { quote } from "../common/text.js";
import { ValidationError } from "./validation-error.js";

/** The eleventh digit of a market location ID. The even digits count double, but unlike Luhn's they are not split. */
export function maloCheckDigit(firstTen: string): number {
  if (!/^[0-9]{10}$/.test(firstTen)) throw new ValidationError("malo", "format", `${quote(firstTen)} is not 10 digits`);
  let total = 0;
  for (let i = 0; i < 10; i++) total += (firstTen.charCodeAt(i) - 48) * (1 + (i % 2));
  return (10 - (total % 10)) % 10;
}

export function maloFault(text: string): ValidationError | undefined {
  if (!/^[1-9][0-9]{10}$/.test(text)) {
    return new ValidationError("malo", "format", `${quote(text)} is not 11 digits of which the first is not 0`);
  }
  const expected = maloCheckDigit(text.slice(0, 10));
  if (Number(text[10]) === expected) return undefined;
  return new ValidationError("malo", "check_digit", `${text} has a wrong check digit (expected ${expected})`);
}

export function isMalo(value: unknown): value is string {
  return typeof value === "string" && maloFault(value) === undefined;
}
