import { ABSENT, ARRAY, type Json, type JsonNode, OBJECT, REPEATED, ROOT } from "../common/json.js";
import { badShape, type Origin, type ReadingSink, sent } from "./reading.js";

export const DEVICE_TOPICS = ["v1/devices/me/telemetry", "v2/t", "v2/t/j"];
export const GATEWAY_TOPIC = "v1/gateway/telemetry";

const OTHER_TOPIC =
  /(^|\/)(v1\/(gateway|devices\/me)\/(connect|disconnect|attributes|rpc|claim)|v2\/(a|r|c|fw|sw))(\/|$)/;

/** Whether the topic is one of ThingsBoard's that carry no telemetry, with or without a prefix. */
export function isNotTelemetry(topic: string): boolean {
  return OTHER_TOPIC.test(topic);
}

/** `{"ts":…,"values":{…}}`, `{"ts":…,"key":…}`, or an array of these. */
export function decodeDevice(json: Json, origin: Origin, sink: ReadingSink): void {
  decodeTelemetry(json, ROOT, origin, sink);
}

/** `{"Meter A": <a device's telemetry>, "Meter B": …}` */
export function decodeGateway(json: Json, origin: Origin, sink: ReadingSink): void {
  if (json.kind(ROOT) !== OBJECT) {
    sink.unreadable(undefined, badShape(`the payload is ${json.describe(ROOT)}, not an object of device names`));
    return;
  }
  for (let key = json.first(ROOT); key < json.after(ROOT); key = json.nextKey(key)) {
    const telemetry = json.after(key);
    if (json.kind(telemetry) === ARRAY || json.kind(telemetry) === OBJECT) {
      decodeTelemetry(json, telemetry, { device: json.text(key), ts: origin.ts }, sink);
    } else {
      sink.unreadable(json.text(key), badShape(`a device's telemetry is ${json.describe(telemetry)}, not an array`));
    }
  }
}

function decodeTelemetry(json: Json, node: JsonNode, origin: Origin, sink: ReadingSink): void {
  if (json.kind(node) !== ARRAY) decodeElement(json, node, origin, sink);
  else
    for (let at = json.first(node); at < json.after(node); at = json.after(at)) decodeElement(json, at, origin, sink);
}

function decodeElement(json: Json, element: JsonNode, origin: Origin, sink: ReadingSink): void {
  const device = origin.device as string;
  if (json.kind(element) !== OBJECT) {
    sink.unreadable(device, badShape(`telemetry is ${json.describe(element)}, not an object with ts and values`));
    return;
  }
  const values = json.member(element, "values");
  if (values === REPEATED || (values !== ABSENT && json.kind(values) !== OBJECT)) {
    sink.unreadable(
      device,
      badShape(`values is ${values === REPEATED ? "given twice" : `${json.describe(values)}, not an object`}`),
    );
    return;
  }
  const tsNode = json.member(element, "ts");
  const ts = sent(json, tsNode) ?? origin.ts;
  const holder = values === ABSENT ? element : values;
  for (let key = json.first(holder); key < json.after(holder); key = json.nextKey(key)) {
    const value = json.after(key);
    if (value !== tsNode)
      sink.reading({ device, key: json.text(key), ts, value: sent(json, value), record: undefined });
  }
}
