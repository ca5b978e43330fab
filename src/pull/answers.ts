import { Failure } from "../common/errors.js";
import { ABSENT, ARRAY, Json, type JsonNode, OBJECT, ROOT } from "../common/json.js";
import { formatMillis, type Millis, type Seconds } from "../common/time.js";
import { sent } from "../formats/reading.js";
import { keepRecord } from "../formats/webhook-privacy.js";
import { readStamp } from "../mapping/stamps.js";

/** One answer with values, without anything that could be personal. */
export interface DataAnswer {
  /** Each as JSON. */
  records: string[];
  unit: string | undefined;
  obisCode: string | undefined;
  cursor: string | undefined;
  isTruncated: boolean;
  /** Of the records that have a readable one, in their order. */
  stamps: Seconds[];
  hasCodes: boolean;
}

/** The envelope that all of the API's answers have. */
class Answer {
  readonly json = new Json();
  readonly items: JsonNode[] = [];

  constructor(body: string) {
    const { json } = this;
    const fault = json.parse(body);
    if (fault) throw new Failure(`the API's answer is not readable JSON (${fault.message}); check url`);
    const data = json.kind(ROOT) === OBJECT ? json.member(ROOT, "data") : ABSENT;
    if (data < 0 || json.kind(data) !== ARRAY) throw new Failure("the API's answer has no list named data; check url");
    for (let at = json.first(data); at < json.after(data); at = json.after(at)) this.items.push(at);
  }

  text(name: string, node = ROOT): string | undefined {
    const { json } = this;
    const member = json.kind(node) === OBJECT ? sent(json, json.member(node, name)) : undefined;
    return typeof member === "string" && member !== "" ? member : undefined;
  }

  isTrue(name: string): boolean {
    const member = this.json.member(ROOT, name);
    return member >= 0 && this.json.raw(member) === "true";
  }
}

export function readMeterList(body: string): { meters: { number?: string; id?: string }[]; hasMore: boolean } {
  const answer = new Answer(body);
  const meters = answer.items.map((item) => ({
    number: answer.text("metering_point_number", item),
    id: answer.text("id", item),
  }));
  return { meters, hasMore: answer.isTrue("has_more") && meters.length > 0 };
}

export function readData(body: string): DataAnswer {
  const answer = new Answer(body);
  const { json, items } = answer;
  return {
    records: items.map((item) => keepRecord(json, item)),
    unit: answer.text("unit"),
    obisCode: answer.text("obis_code"),
    cursor: answer.text("next_cursor"),
    isTruncated: answer.isTrue("is_truncated"),
    stamps: items.map((item) => readStamp(answer.text("timestamp", item))).filter((stamp) => typeof stamp === "number"),
    hasCodes: items.some((item) => answer.text("obis_code", item) !== undefined),
  };
}

/** A transaction of this many takes some tens of milliseconds. */
const RECORDS_PER_MESSAGE = 4000;

/** The answer as messages for the journal. Records that name no code are of the meter's one mapped code, if all can be. */
export function* payloadsOf(answer: DataAnswer, device: string, keys: string[], now: Millis): Generator<string> {
  const { records, stamps, unit } = answer;
  const isOneCode = !answer.hasCodes && keys.length === 1 && new Set(stamps).size === stamps.length;
  const obisCode = answer.obisCode ?? (isOneCode ? keys[0] : undefined);
  const envelope = JSON.stringify({
    metering_point_number: device,
    fetched_at: formatMillis(now),
    unit,
    obis_code: obisCode,
  });
  for (let first = 0; first < records.length; first += RECORDS_PER_MESSAGE)
    yield `${envelope.slice(0, -1)},"data":[${records.slice(first, first + RECORDS_PER_MESSAGE)}]}`;
}
