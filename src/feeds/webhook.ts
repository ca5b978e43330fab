import { ARRAY, type Json, type JsonNode, OBJECT, ROOT } from "../common/json.js";
import { badShape, type Origin, type ReadingSink, type Reject, type RejectCode, type Sent, sent } from "./reading.js";

/** The members that are kept: `true` for a plain value, an object for an object, an array for an array. */
type Shape = true | [Shape] | { [member: string]: Shape };

const RECORD = {
  obis_code: true,
  timestamp: true,
  timestamp_end: true,
  value: true,
  data_quality: true,
  unit: true,
} as const;
const DELIVERY: Shape = {
  version: true,
  event: true,
  timestamp: true,
  smart_meter: { metering_point_number: true },
  records: [RECORD],
};
const FRAGMENT = new RegExp(
  `"(?:event|metering_point_number|${Object.keys(RECORD)
    .filter((name) => name !== "value" && name !== "unit")
    .join("|")})"\\s{0,9}:\\s{0,9}(?:"[^"\\\\]{0,64}"|[-+.\\deE]{1,64})` +
    `|"value"\\s{0,9}:\\s{0,9}"?[-+.\\deE]{1,64}"?|"unit"\\s{0,9}:\\s{0,9}"[kM]?Wh?"`,
  "g",
);

/**
 * The form in which a webhook body is journalled. Deliveries also hold the customer's name and address, so members are
 * kept by name rather than left out by name: one that the sender adds later cannot leak.
 */
export function withoutPersonalData(json: Json, body: string): string {
  const fault = json.parse(body);
  if (fault)
    return salvage(body, {
      code: fault.tooDeep ? "too_large" : "not_json",
      message: `the body is not readable JSON: ${fault.message}`,
    });
  const problem = readDelivery(json);
  return "code" in problem ? salvage(body, problem) : keep(json, ROOT, DELIVERY);
}

/** Of a body with no known structure, only pieces that are recognisably measurements can be kept. */
export function salvage(body: string, reject: Reject): string {
  return JSON.stringify({ unreadable: reject.code, cause: reject.message, fragments: body.match(FRAGMENT) ?? [] });
}

function keep(json: Json, node: JsonNode, shape: Shape): string {
  const kind = json.kind(node);
  const parts: string[] = [];
  if (kind === ARRAY) {
    if (Array.isArray(shape)) {
      for (let at = json.first(node); at < json.after(node); at = json.after(at)) parts.push(keep(json, at, shape[0]));
    }
    return `[${parts.join(",")}]`;
  }
  if (kind !== OBJECT) return shape === true ? json.raw(node) : "null";
  const members = shape === true || Array.isArray(shape) ? {} : shape;
  for (let key = json.first(node); key < json.after(node); key = json.nextKey(key)) {
    const name = json.text(key);
    if (Object.hasOwn(members, name)) parts.push(`"${name}":${keep(json, json.after(key), members[name] as Shape)}`);
  }
  return `{${parts.join(",")}}`;
}

function readDelivery(json: Json): { device: string; records: JsonNode } | Reject {
  if (json.kind(ROOT) !== OBJECT) return badShape(`the body is ${json.describe(ROOT)}, not an object`);
  const meter = json.member(ROOT, "smart_meter");
  const device =
    meter >= 0 && json.kind(meter) === OBJECT ? sent(json, json.member(meter, "metering_point_number")) : undefined;
  if (typeof device !== "string") return badShape("the body has no smart_meter.metering_point_number");
  const records = json.member(ROOT, "records");
  return records >= 0 && json.kind(records) === ARRAY
    ? { device, records }
    : badShape("the body has no array of records");
}

/** Reads what `withoutPersonalData` made of a body. */
export function decodeWebhook(json: Json, _origin: Origin, sink: ReadingSink): void {
  const member = (node: JsonNode, name: string): Sent => sent(json, json.member(node, name));
  const delivery = readDelivery(json);
  if ("code" in delivery) {
    sink.unreadable(undefined, {
      code: member(ROOT, "unreadable") as RejectCode,
      message: member(ROOT, "cause") as string,
    });
    return;
  }
  const { device, records } = delivery;
  for (let at = json.first(records); at < json.after(records); at = json.after(at)) {
    const key = json.kind(at) === OBJECT ? member(at, "obis_code") : undefined;
    if (typeof key !== "string") {
      sink.unreadable(device, badShape("a record is not an object with an obis_code"));
      continue;
    }
    const record = { end: member(at, "timestamp_end"), unit: member(at, "unit"), quality: member(at, "data_quality") };
    sink.reading({ device, key, ts: member(at, "timestamp"), value: member(at, "value"), record });
  }
}
