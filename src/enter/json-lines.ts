import { parseRow } from "../canonical/parse-row.js";
import { HOUR, parseInstant, QUARTER_HOUR, type Seconds } from "../common/time.js";
import { RICHTUNG, type ValueFlags } from "../mapping/flags.js";
import { CanonicalRows } from "./canonical-rows.js";
import type { FileReading } from "./file-reading.js";
import { atLine, LineFailure, type StagedSeries } from "./staging.js";
import { type Target, targetAt } from "./targets.js";

/** No valid row comes near this, however it is spaced. */
const MAX_LINE_LENGTH = 64 * 1024;

const START = String.raw`\{"malo":"\d{11}","timestamp":"\d{4}-\d\d-\d\dT(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\dZ",`;
const VALUE = String.raw`"value":"(?!-0")-?(?:0|[1-9]\d{0,11})(?:\.\d{0,5}[1-9])?"`;
const FIELDS = `"status":"(?:wahr|vorlaeufig|ersatzwert)","herkunft":"(?:fremd|mqa)","profiltyp":"(?:haushalt|gewerbe|industrie|unbekannt)","richtung":"(?:bezug|einspeisung)"`;
/** A line as `export` spells it. Its fields then lie at known places. */
const USUAL_LINE = new RegExp(String.raw`${START}(?:"resolution":"PT15M",${VALUE},${FIELDS}|${VALUE})\}\r?\n`, "y");
const [MALO_AT, DATE_AT, CLOCK_AT, AFTER_TIME] = [9, 35, 46, 58];
const [REGISTER_VALUE_AT, MESSWERT_VALUE_AT] = [66, 87];

/** Reads canonical JSON lines of both kinds. */
export async function readJsonLines(texts: AsyncIterable<string>, reading: FileReading): Promise<void> {
  const reader = new LineReader(reading);
  let rest = "";
  for await (const text of texts) {
    const first = text.indexOf("\n") + 1;
    rest += first > 0 ? text.slice(0, first) : text;
    if (first > 0) {
      reader.read(rest, 0);
      rest = text.slice(reader.read(text, first));
    }
    if (rest.length > MAX_LINE_LENGTH)
      throw new LineFailure(reader.line + 1, `is over ${MAX_LINE_LENGTH} characters; each row needs its own line`);
  }
  reader.read(`${rest}\n`, 0);
}

/** Where one MaLo's values of one kind and direction go. */
interface Place {
  targets: Target[];
  target: Target | undefined;
  series: StagedSeries | undefined;
}

/**
 * The strict parser sees every line that is spelt in an unusual way, or has a MaLo, a date or fields that no line before
 * it had. The others need only their time and value cut out.
 */
class LineReader {
  line = 0;
  private readonly rows: CanonicalRows;
  private readonly midnights = new Map<number, Seconds>();
  private readonly flagsByFields = new Map<number, ValueFlags>();
  private readonly places = new Map<number, Place>();

  constructor(private readonly reading: FileReading) {
    this.rows = new CanonicalRows(reading);
  }

  /** Returns where the last whole line ends. */
  read(text: string, from: number): number {
    let at = from;
    for (let end = 0; ; at = end) {
      USUAL_LINE.lastIndex = at;
      const isUsual = USUAL_LINE.test(text);
      end = isUsual ? USUAL_LINE.lastIndex : text.indexOf("\n", at) + 1;
      if (end === 0) return at;
      this.line++;
      if (!isUsual || !this.readUsual(text, at, false)) this.readStrictly(text.slice(at, end), isUsual);
    }
  }

  private readStrictly(text: string, isUsual: boolean): void {
    if (text.trim() === "") return;
    atLine(this.line, () => {
      const row = parseRow(text);
      if (!isUsual || !this.readUsual(text, 0, true)) this.rows.add(row, this.line);
    });
  }

  /** False if the line has anything new, unless it is known to be valid. */
  private readUsual(text: string, at: number, isValid: boolean): boolean {
    const isMesswert = text.charCodeAt(at + AFTER_TIME) === 114;
    const valueAt = at + (isMesswert ? MESSWERT_VALUE_AT : REGISTER_VALUE_AT);
    let valueEnd = valueAt + 1;
    while (text.charCodeAt(valueEnd) !== 34) valueEnd++;
    const fields = isMesswert ? fieldsKey(text, valueEnd) : 0;
    const date =
      digits(text, at + DATE_AT, 4) * 10_000 +
      digits(text, at + DATE_AT + 5, 2) * 100 +
      digits(text, at + DATE_AT + 8, 2);
    if (isValid) {
      this.flagsByFields.set(fields, this.rows.flagsOf(JSON.parse(text)));
      this.midnights.set(date, parseInstant(`${text.slice(DATE_AT, CLOCK_AT)}00:00:00Z`) as Seconds);
    }
    const flags = this.flagsByFields.get(fields);
    const midnight = this.midnights.get(date);
    if (flags === undefined || midnight === undefined) return false;
    const clock = at + CLOCK_AT;
    const second = digits(text, clock, 2) * HOUR + digits(text, clock + 3, 2) * 60 + digits(text, clock + 6, 2);
    const key = digits(text, at + MALO_AT, 11) * 32 + (isMesswert ? 1 + (flags & RICHTUNG.mask) : 0);
    if (isValid && !this.places.get(key)) {
      const targets = this.rows.targetsOf(
        text.slice(MALO_AT, MALO_AT + 11),
        isMesswert ? "messwert" : "zaehlerstand",
        flags,
      );
      this.places.set(key, { targets, target: undefined, series: undefined });
    }
    const place = this.places.get(key);
    if (!place || (isMesswert && second % QUARTER_HOUR !== 0)) return false;
    const { staging } = this.reading;
    const time = midnight + second;
    const target = targetAt(place.targets, time);
    if (target !== place.target) [place.target, place.series] = [target, target && staging.seriesOf(target)];
    if (place.series) staging.add(place.series, time, cutOut(text, valueAt, valueEnd), flags, this.line);
    else staging.skip("of other MaLos");
    return true;
  }
}

/** The first letters of status, herkunft, profiltyp and richtung tell their values apart. */
function fieldsKey(text: string, valueEnd: number): number {
  const statusAt = valueEnd + 12;
  const status = text.charCodeAt(statusAt);
  const herkunftAt = statusAt + (status === 119 ? 18 : 24);
  const herkunft = text.charCodeAt(herkunftAt);
  const profiltypAt = herkunftAt + (herkunft === 102 ? 20 : 18);
  const profiltyp = text.charCodeAt(profiltypAt);
  const richtung = text.charCodeAt(profiltypAt + (profiltyp === 104 ? 22 : profiltyp === 103 ? 21 : 23));
  return (status << 21) | (herkunft << 14) | (profiltyp << 7) | richtung;
}

function digits(text: string, at: number, count: number): number {
  let number = 0;
  for (let i = 0; i < count; i++) number = number * 10 + text.charCodeAt(at + i) - 48;
  return number;
}

/** V8 makes a long slice a view of its parent, and buffering it would keep that part of the file alive. */
function cutOut(text: string, from: number, to: number): string {
  return to - from <= 12 ? text.slice(from, to) : Buffer.from(text.slice(from, to)).toString();
}
