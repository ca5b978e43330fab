import { isMalo } from "../../canonical/malo.js";
import type { Richtung, Status } from "../../canonical/types.js";
import { parseObis } from "../../mapping/obis.js";
import { parseUnit, type Unit } from "../../mapping/units.js";

// What headings, titles and cells say, in German and English. A dot stands for an umlaut, in whichever encoding.

export const START = /beginn|start|anfang|(?<![a-z])(von|from|ab)(?![a-z])/i;
export const END = /ende(?![a-z])|(?<![a-z])(end|bis(?![a-z])|to(?![a-z])|until)/i;
export const TIME = /^ts$|time|zeit|dat(um|e)|^(von|bis|from|to|start|end)$/i;
export const LIKE_A_TIME = /^\d+[.:/-]\d/;
/** A time that is not the value's own. */
export const OTHER_TIME = /erstell|created|updated|modified|export|received|empfang|eingang|ge.{1,2}ndert|abruf/i;
export const UTC = /(?<![a-z])(UTC|GMT)(?![a-z]|\s?[+-]\s?[0:]*[1-9])/i;
/** It may mean that offset all year, or name a zone that has summer time. */
export const UTC_OFFSET = /(UTC|GMT)\s?[+-]\s?0?[1-9]|^\+0[12]:?00$|winterzeit|normalzeit|ohne sommerzeit/i;
export const LOCAL_TIME = /berlin|wien|vienna|MESZ|CEST|ortszeit|lokal|local|(?<!ohne )sommer/i;
export const ZONE = /zeitzone|time.?zone|^(zone|tz|offset)$/i;
export const METER = /z.{1,2}hlpunkt|metering.?point|^meter(.?(id|name))?$|entity.?name|^device|messlokation|^melo/i;
export const MALO = /(?<![a-z])malo|marktlokation/i;
export const IDENTIFIER = /nummer|number|(?<![a-z])(nr|no|id|index|plz)(?![a-z])|konto|tarif$|^#$|faktor|factor/i;
export const QUALITY = /status|qualit|^messwert:|wertart|ersatzwert$|kennzeichen|messmethode/i;
export const UNIT = /^((ma(ss|.))?einheit|unit):?$/i;
export const DIRECTION = /(?<!ein|aus)richtung|direction/i;
/** Who delivers to whom depends on who wrote the file, and a community's share is not the meter's own value. */
export const UNCLEAR_FLOW = /(?<!r.{1,2}ck)liefer(?!ant|stelle)|abgabe|export|eigendeckung|anteil/i;
export const OBIS = /obis|kennzahl/i;
export const REGISTER = /z.{1,2}hlerstand|register|meter.?reading/i;
export const VALUE = /verbrauch|bezug|einspeis|erzeug|energ|wert|value|menge|leistung|consumption|feed.?in|power/i;
export const OTHER_QUANTITY =
  /var|kVA|blind|reactive|€|(?<![a-z])(eur|euro|ct|cent)(?![a-z])|preis|kosten|cost|price|°|%|m³|m3|spannung|voltage|temperat|maxim|h.{1,2}chstl|spitzenl/i;
export const TOTAL =
  /^(gesamt|summe|sum(?![a-z])|total|zwischensumme|tagessumme|monatssumme|max|min(?!ut)|mittel|durchschnitt|average)/i;
/** Beside a time, Max can as well be a name. */
export const SUM = /^(gesamt|summe|total)/i;
export const NO_VALUE = /^(-+|–|n\/?a|n\.\s?[av]\.|k\.\s?A\.|null|nan|none|#N\/?[AV])?$/i;

const STATUS_WORDS: [Status, RegExp][] = [
  [
    "wahr",
    /^(w|val|valid|l1|220|wahr(er wert)?|gemessen(er wert)?|measured|actual|messwert|echtwert|g.{1,2}ltig(er wert)?|ok)$/i,
  ],
  [
    "ersatzwert",
    /^(e|est|l2|67|ersatz(wert)?|rechnerisch( ermittelt)?|(er|be)rechnet|gesch.{1,2}tzt|interpoliert|estimated?|substituted?)$/i,
  ],
  ["vorlaeufig", /^(v|l3|vorl.{1,2}ufig(er wert)?|provisional|preliminary|unreliable([ _]estimate)?)$/i],
  ["fehlend", /^(f|fehlend(er wert)?|fehlt|missing|nicht verwendbar(er wert)?|ung.{1,2}ltig|invalid)$/i],
];
/** As energiedaten.at numbers them. Under another heading, 1 may as well mean "estimated". */
const QUALITY_NUMBERS: Record<string, Status> = { 1: "wahr", 2: "ersatzwert", 3: "vorlaeufig" };

export function statusIn(cell: string, heading: string): Status | undefined {
  if (/qualit/i.test(heading) && Object.hasOwn(QUALITY_NUMBERS, cell)) return QUALITY_NUMBERS[cell];
  return STATUS_WORDS.find(([, words]) => words.test(cell))?.[0];
}

export function unitsIn(text: string): Unit[] {
  const written =
    text
      .replace(/(?<!\p{L})([kKM])[ _-](?=W)/gu, "$1")
      .replace(/Wh\s?\/\s?h(?![a-z])/gi, "W")
      .match(/(?<![\p{L}\d])(?:[kKM][wW][hH]?|[wW][hH]|W)(?![\p{L}\d])/gu) ?? [];
  return [...new Set(written.flatMap((unit) => parseUnit(unit) ?? []))];
}

export function obisIn(text: string): string | undefined {
  const [written] =
    /(?<![\d.])(?:\d+-\d+:\d+\.\d+\.\d+|[1-8]\.(?:8|9|29)\.\d)(?:\*\d+)?(?:[ _][A-Z]\.\d\d[A-Z]?)?(?![\d.])/.exec(
      text,
    ) ?? [];
  return written && parseObis(written)?.code;
}

export function malosIn(text: string): string[] {
  return text.match(/(?<![A-Z\d])\d{11}(?!\d)/g)?.filter(isMalo) ?? [];
}

/** Undefined if the text names both directions, or neither. */
export function richtungIn(text: string): Richtung | undefined {
  const takes = /verbrauch(?!szeit)|bezug|bezogen|entnahme|consum/i.test(text) || /(?<!\w)(A\+|\+A)(?!\w)/.test(text);
  const gives =
    /ein(ge)?speis|r.{1,2}ckspeis|erzeug|r.{1,2}ckliefer|.{1,2}berschuss|feed.?in|generat|produ[ck]tion/i.test(text) ||
    /(?<!\w)(A-|-A)(?!\w)/.test(text);
  return takes === gives ? undefined : takes ? "bezug" : "einspeisung";
}
