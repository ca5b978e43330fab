import { ARRAY, type Json, type JsonNode, NUMBER, OBJECT, ROOT } from "../common/json.js";
import type { Reject } from "./reading.js";
import { readDelivery } from "./webhook-delivery.js";

/** The members that are kept: `true` for a plain value, an object for an object, an array for an array. */
type Shape = true | [Shape] | { [member: string]: Shape };

const RECORD: Shape = {
  obis_code: true,
  timestamp: true,
  timestamp_end: true,
  value: true,
  data_quality: true,
  unit: true,
};
const DELIVERY: Shape = {
  version: true,
  event: true,
  timestamp: true,
  smart_meter: { metering_point_number: true },
  records: [RECORD],
};

const METERING_POINT = /"(?:AT|DE)\d{6}\w{25}"/g;
const FLAT_OBJECT = /\{[^{}]*/g;
const OBIS_CODE = /"\d+-\d+:\d+\.\d+\.\d+/;
const PLAIN_MEMBER = /"(\w{1,64})"\s{0,9}:\s{0,9}("[^"\\]{0,64}"|[-+.\w]{1,64})/g;

/**
 * The form in which a webhook body is journalled. Deliveries also hold the customer's name and address, so members are
 * kept by name rather than left out by name: one that the sender adds later cannot leak. Numbers in a record are kept
 * under any name, as one of them may be the measurement.
 */
export function withoutPersonalData(body: string, truncated: boolean, json: Json): string {
  if (truncated) return salvage(body, { code: "too_large", message: "the body is over max_payload_bytes" });
  // A raw tab or line break in a name is not JSON, but must not cost the records.
  const fault = json.parse(body.replace(/[^ -\uffff]/g, " "));
  if (fault)
    return salvage(body, {
      code: fault.overLimit ? "too_large" : "not_json",
      message: `the body is not readable JSON: ${fault.message}`,
    });
  const problem = readDelivery(json);
  return "code" in problem ? salvage(body, problem) : keep(json, ROOT, DELIVERY);
}

/** Of a body with no known structure, only metering points and what stands beside an OBIS code can safely be kept. */
function salvage(body: string, reject: Reject): string {
  const records = (body.match(FLAT_OBJECT) ?? []).filter((object) => OBIS_CODE.test(object));
  const members = records.map((object) =>
    Array.from(object.matchAll(PLAIN_MEMBER))
      .filter(
        ([, name = "", value = ""]) =>
          Object.hasOwn(RECORD as object, name) || /^-?\d|^"\d{4}-\d\d-\d\dT/.test(value) || OBIS_CODE.test(value),
      )
      .map(([member]) => member)
      .join(","),
  );
  return JSON.stringify({
    unreadable: reject.code,
    cause: reject.message,
    fragments: [...(body.match(METERING_POINT) ?? []), ...members],
  });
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
    const [name, value] = [json.text(key), json.after(key)];
    if (Object.hasOwn(members, name)) parts.push(`"${name}":${keep(json, value, members[name] as Shape)}`);
    else if (shape === RECORD && json.kind(value) === NUMBER) parts.push(`${json.raw(key)}:${json.raw(value)}`);
  }
  return `{${parts.join(",")}}`;
}
