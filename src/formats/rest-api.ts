import { type Json, type JsonNode, OBJECT, ROOT } from "../common/json.js";
import { recordsWithout } from "./cutting.js";
import type { Format } from "./format.js";
import { badShape, type MessageContext, type ReadingSink, type Sent, sent } from "./reading.js";

export const energiedatenApi = {
  name: "energiedaten-api",
  inputs: ["pull"],
  meterIn: "payload",
  describesValues: true,
  decode,
  without: (json, context, isErased): string =>
    recordsWithout(json, "data", isErased, (sink) => decode(json, context, sink)),
} as const satisfies Format;

/** The key of records that name no code. */
const NO_CODE = "none";

/** The API's records do not name their meter, so the journal has them in an envelope of ours, which `src/pull` makes. */
function decode(json: Json, _context: MessageContext, sink: ReadingSink): void {
  const member = (node: JsonNode, name: string): Sent => sent(json, json.member(node, name));
  const [device, records] = [member(ROOT, "metering_point_number") as string, json.member(ROOT, "data")];
  const [sentAt, unit, code] = [member(ROOT, "fetched_at"), member(ROOT, "unit"), member(ROOT, "obis_code")];
  for (let at = json.first(records); at < json.after(records); at = json.after(at)) {
    const key = json.kind(at) === OBJECT ? (member(at, "obis_code") ?? code ?? NO_CODE) : undefined;
    if (typeof key !== "string") {
      sink.unreadable(device, badShape("a record is not an object, or its obis_code is no text"));
      continue;
    }
    const record = {
      end: member(at, "timestamp_end"),
      unit: member(at, "unit") ?? unit,
      quality: member(at, "quality"),
      sentAt,
    };
    sink.reading({ device, key, ts: member(at, "timestamp"), value: member(at, "value"), record });
  }
}
