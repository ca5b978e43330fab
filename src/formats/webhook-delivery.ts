import { ARRAY, type Json, type JsonNode, OBJECT, ROOT } from "../common/json.js";
import { badShape, type Reject, sent } from "./reading.js";

export function readDelivery(json: Json): { device: string; records: JsonNode } | Reject {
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
