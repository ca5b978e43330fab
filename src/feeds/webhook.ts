import { ARRAY, type Json, type JsonNode, OBJECT, ROOT } from "../common/json.js";
import { badShape, type Origin, type ReadingSink, type Reject, type RejectCode, type Sent, sent } from "./reading.js";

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
