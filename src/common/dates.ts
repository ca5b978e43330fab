const YEAR_FIRST = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$/;
const DAY_FIRST = /^(\d\d?)\. ?(\d\d?)\. ?(\d{4}|\d\d)$/;
const EITHER_FIRST = /^(\d\d?)[/-](\d\d?)[/-](\d{4})$/;
/** How the months' names start in German and English, as spreadsheets write them. */
const MONTHS = "j[aä]n feb m[aä]r|mrz apr ma[iy] jun jul aug sep o[ck]t nov de[cz]"
  .split(" ")
  .map((start) => new RegExp(`^(${start})`, "i"));

/** Year, month and day, or why the text has none. */
export function splitDate(written: string): [number, number, number] | string {
  const text = written.replace(/\.?[ -]?(\p{L}{3,9})\.?[ -]?/u, (part, name: string) => {
    const month = MONTHS.findIndex((names) => names.test(name)) + 1;
    return month > 0 ? `.${month}.` : part;
  });
  const match = YEAR_FIRST.exec(text) ?? DAY_FIRST.exec(text) ?? EITHER_FIRST.exec(text);
  if (!match) {
    if (/^\d{5}$/.test(text)) return "looks like a spreadsheet's day number; format the column as a date";
    return "is not a date; write 2026-12-31, 31.12.2026, or an instant such as 2026-12-31T06:00:00+01:00";
  }
  const [a, b, c] = [Number(match[1]), Number(match[2]), Number(match[3])];
  if (YEAR_FIRST.test(text)) return [a, b, c];
  if (DAY_FIRST.test(text)) return [c < 100 ? 2000 + c : c, b, a];
  if (a > 12 || a === b) return [c, b, a];
  return b > 12 ? [c, a, b] : "could have the day or the month first; write it as 2026-12-31 or 31.12.2026";
}
