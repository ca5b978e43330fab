import { ABSENT, ARRAY, type Json, type JsonNode, NUMBER, OBJECT, ROOT } from "../common/json.js";
import type { Reject } from "./reading.js";
import { readDelivery } from "./webhook-delivery.js";

/** The members that are kept: `true` for a plain value, an object for an object, an array for an array. */
type Shape = true | [Shape] | Members;
type Members = { [member: string]: Shape };

const RECORD: Members = {
  obis_code: true,
  timestamp: true,
  timestamp_end: true,
  value: true,
  data_quality: true,
  quality: true,
  unit: true,
};
const DELIVERY: Shape = {
  version: true,
  event: true,
  timestamp: true,
  smart_meter: { metering_point_number: true },
  records: [RECORD],
};

/** The vendor's older form of a body, or of each measurement in one. */
const FLAT: Members = { ...RECORD, event: true, meter_id: true, value_kwh: true };
const FLAT_CAUSE =
  "the body has the older, flat form, which does not say what interval a value covers; its measurements are kept here, but have the sender switch to the form with records";

const METERING_POINT = /"(?:AT|DE)\d{6}\w{25}"/g;
const OBIS_CODE = /"\d{1,3}-\d{1,3}:\d{1,3}\.\d{1,3}\.\d/;
/** From what marks a measurement to the end of its object. */
const MEASUREMENT = new RegExp(`(?:${OBIS_CODE.source}|"value_kwh")[^{}]*`, "g");
const PLAIN_MEMBER = /"(\w{1,64})"\s{0,9}:\s{0,9}("[^"\\]{0,64}"|[-+.\w]{1,64})/g;
/** Bounds the memory for a body of nothing but fragments. 16 MiB of real records have fewer members. */
const MAX_SALVAGED = 750_000;

/**
 * The form in which a webhook body is journalled. Deliveries also hold the customer's name and address, so members are
 * kept by name rather than left out by name: one that the sender adds later cannot leak. Numbers in a record are kept
 * under any name, as one of them may be the measurement.
 */
export function withoutPersonalData(body: string, truncated: boolean, json: Json): string {
  if (truncated) return salvage(body, { code: "too_large", message: "the body is over max_payload_bytes" });
  const fault = json.parse(withoutControlCharacters(body));
  if (fault)
    return salvage(body, {
      code: fault.overLimit ? "too_large" : "not_json",
      message: `the body is not readable JSON: ${fault.message}`,
    });
  const problem = readDelivery(json);
  if (!("code" in problem)) return keep(json, ROOT, DELIVERY);
  const flat = body.includes('"value_kwh"') ? joined(flatObjects(json, ROOT)) : "";
  if (flat === "") return salvage(body, problem);
  return `{"unreadable":"bad_shape","cause":"${FLAT_CAUSE}","flat":[${flat}]}`;
}

/** A raw tab or line break in a name is not JSON, but must not cost the records. `replace` needs memory for each match. */
function withoutControlCharacters(body: string): string {
  const bytes = Buffer.from(body);
  for (let at = 0; at < bytes.length; at++) if ((bytes[at] as number) < 32) bytes[at] = 32;
  return bytes.toString();
}

/** Each object with a meter or a value of the flat form, however the sender has wrapped or nested them. */
function* flatObjects(json: Json, node: JsonNode): Generator<string> {
  const kind = json.kind(node);
  if (kind !== OBJECT && kind !== ARRAY) return;
  if (kind === OBJECT && (json.member(node, "value_kwh") !== ABSENT || json.member(node, "meter_id") !== ABSENT))
    yield keep(json, node, FLAT);
  for (let at = json.first(node); at < json.after(node); at = json.after(at)) yield* flatObjects(json, at);
}

/** One record of the webhook or the REST API, with only the members that are kept. */
export function keepRecord(json: Json, node: JsonNode): string {
  return keep(json, node, RECORD);
}

/** Of a body with no known structure, only metering points and what stands beside a measurement can safely be kept. */
function salvage(body: string, reject: Reject): string {
  const fragments = Array.from(body.matchAll(METERING_POINT), ([meteringPoint]) => meteringPoint);
  let [room, end] = [MAX_SALVAGED, 0];
  for (const { 0: rest, index } of body.matchAll(MEASUREMENT)) {
    if (room-- <= 0) break;
    const before = body.slice(end, index);
    end = index + rest.length;
    const object = before.slice(Math.max(before.lastIndexOf("{"), before.lastIndexOf("}")) + 1) + rest;
    const isRecord = OBIS_CODE.test(object);
    const members: string[] = [];
    for (const [member, name = "", value = ""] of object.matchAll(PLAIN_MEMBER)) {
      if (room-- <= 0) break;
      const looksMeasured = /^-?\d|^"\d{4}-\d\d-\d\dT/.test(value) || OBIS_CODE.test(value);
      if (Object.hasOwn(FLAT, name) || (isRecord && looksMeasured)) members.push(member);
    }
    fragments.push(members.join(","));
  }
  return JSON.stringify({ unreadable: reject.code, cause: reject.message, fragments });
}

function keep(json: Json, node: JsonNode, shape: Shape): string {
  const kind = json.kind(node);
  if (kind === ARRAY) return `[${Array.isArray(shape) ? joined(keepEach(json, node, shape[0])) : ""}]`;
  if (kind !== OBJECT) return shape === true ? json.raw(node) : "null";
  return `{${joined(keepMembers(json, node, shape))}}`;
}

function* keepEach(json: Json, array: JsonNode, shape: Shape): Generator<string> {
  for (let at = json.first(array); at < json.after(array); at = json.after(at)) yield keep(json, at, shape);
}

function* keepMembers(json: Json, object: JsonNode, shape: Shape): Generator<string> {
  const members = shape === true || Array.isArray(shape) ? {} : shape;
  for (let key = json.first(object); key < json.after(object); key = json.nextKey(key)) {
    const [name, value] = [json.text(key), json.after(key)];
    if (Object.hasOwn(members, name)) yield `"${name}":${keep(json, value, members[name] as Shape)}`;
    else if (shape === RECORD && json.kind(value) === NUMBER) yield `${json.raw(key)}:${json.raw(value)}`;
  }
}

/** With commas. It joins as it goes, because millions of short strings take many times the memory of their text. */
function joined(parts: Iterable<string>): string {
  const [done, pending]: [string[], string[]] = [[], []];
  for (const part of parts) if (pending.push(part) === 1000) done.push(pending.splice(0).join(","));
  return done.concat(pending).join(",");
}
