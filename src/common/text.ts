// The page loads this file too, so it must import nothing.

/** Control characters, direction overrides and all else that is invisible, and so could steer a terminal or mislead. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

export function unicodeEscape(character: string): string {
  return character.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Makes foreign text safe for a terminal. Valid JSON stays valid and keeps its meaning. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, unicodeEscape);
}

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

/** Foreign text, as it appears inside a message. */
export function quote(text: string): string {
  return `"${printable(clip(text, 100))}"`;
}

/** A word that ends in s, as "series" does, is its own plural. */
export function count(amount: number, singular: string, plural = singular.replace(/s?$/, "s")): string {
  return `${thousands(amount)} ${amount === 1 ? singular : plural}`;
}

export function thousands(amount: number): string {
  return String(amount).replace(/^\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

/** "a, b, c and 7 more" */
export function listSome(items: readonly string[], limit: number): string {
  const shown = items.slice(0, limit).join(", ");
  return items.length > limit ? `${shown} and ${thousands(items.length - limit)} more` : shown;
}

/** A message has its times in UTC, for programs. People get them as `show` writes them. Quoted ones stay as they were sent. */
export function withLocalTimes(message: string, show: (instant: string) => string): string {
  return message.replace(/(?<!")\b\d{4}-\d\d-\d\dT[\d:.]+Z/g, (instant) =>
    Number.isNaN(Date.parse(instant)) ? instant : show(instant),
  );
}

export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
