import { type Json, type JsonNode, OBJECT, ROOT } from "../common/json.js";
import { quote } from "../common/text.js";
import { recordsWithout } from "./cutting.js";
import type { Format } from "./format.js";
import { badShape, type MessageContext, type ReadingSink, type RejectCode, type Sent, sent } from "./reading.js";
import { readDelivery } from "./webhook-delivery.js";
import { withoutPersonalData } from "./webhook-privacy.js";

/** Named one by one, so that neither a test nor a deletion can pass for a value. */
const MEASUREMENT_EVENTS = ["measurement.created", "measurement.updated", "measurement.corrected"];

export const energiedatenWebhook = {
  name: "energiedaten-webhook",
  inputs: ["webhook"],
  meterIn: "payload",
  describesValues: true,
  decode,
  without: (json, context, isErased): string =>
    recordsWithout(json, "records", isErased, (sink) => decode(json, context, sink)),
  redact: withoutPersonalData,
} as const satisfies Format;

/** Reads what `withoutPersonalData` made of a body. */
function decode(json: Json, _context: MessageContext, sink: ReadingSink): void {
  const member = (node: JsonNode, name: string): Sent => sent(json, json.member(node, name));
  const delivery = readDelivery(json);
  if ("code" in delivery) {
    sink.unreadable(undefined, {
      code: member(ROOT, "unreadable") as RejectCode,
      message: member(ROOT, "cause") as string,
    });
    return;
  }
  const event = member(ROOT, "event");
  if (event !== undefined && !MEASUREMENT_EVENTS.includes(event as string)) {
    const shown = typeof event === "string" ? quote(event) : event.is;
    sink.unreadable(undefined, badShape(`the event is ${shown}, not a measurement, so its records are not stored`));
    return;
  }
  const { device, records } = delivery;
  const sentAt = member(ROOT, "timestamp");
  for (let at = json.first(records); at < json.after(records); at = json.after(at)) {
    const key = json.kind(at) === OBJECT ? member(at, "obis_code") : undefined;
    if (typeof key !== "string") {
      sink.unreadable(device, badShape("a record is not an object with an obis_code"));
      continue;
    }
    const record = {
      end: member(at, "timestamp_end"),
      unit: member(at, "unit"),
      quality: member(at, "data_quality"),
      sentAt,
    };
    sink.reading({ device, key, ts: member(at, "timestamp"), value: member(at, "value"), record });
  }
}
