import { Failure } from "../common/errors.js";
import { ARRAY, Json, type JsonNode, OBJECT, ROOT } from "../common/json.js";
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

function parse(body: string): {
  json: Json;
  items: JsonNode[];
  text(node: JsonNode, name: string): string | undefined;
  isTrue(name: string): boolean;
} {
  const json = new Json();
  const fault = json.parse(body);
  const data = !fault && json.kind(ROOT) === OBJECT ? json.member(ROOT, "data") : -1;
  if (data < 0 || json.kind(data) !== ARRAY)
    throw new Failure(
      `the API's answer ${fault ? `is not readable JSON (${fault.message})` : "has no list named data"}; check url`,
    );
  const items: JsonNode[] = [];
  for (let at = json.first(data); at < json.after(data); at = json.after(at)) items.push(at);
  const text = (node: JsonNode, name: string): string | undefined => {
    const member = json.kind(node) === OBJECT ? sent(json, json.member(node, name)) : undefined;
    return typeof member === "string" && member !== "" ? member : undefined;
  };
  return {
    json,
    items,
    text,
    isTrue: (name) => json.member(ROOT, name) >= 0 && json.raw(json.member(ROOT, name)) === "true",
  };
}

export function readMeterList(body: string): {
  ids: [number: string | undefined, id: string | undefined][];
  hasMore: boolean;
} {
  const { items, text, isTrue } = parse(body);
  const ids = items.map((item): [string | undefined, string | undefined] => [
    text(item, "metering_point_number"),
    text(item, "id"),
  ]);
  return { ids, hasMore: isTrue("has_more") && ids.length > 0 };
}

export function readData(body: string): DataAnswer {
  const { json, items, text, isTrue } = parse(body);
  return {
    records: items.map((item) => keepRecord(json, item)),
    unit: text(ROOT, "unit"),
    obisCode: text(ROOT, "obis_code"),
    cursor: text(ROOT, "next_cursor"),
    isTruncated: isTrue("is_truncated"),
    stamps: items.map((item) => readStamp(text(item, "timestamp"))).filter((stamp) => typeof stamp === "number"),
    hasCodes: items.some((item) => text(item, "obis_code") !== undefined),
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
