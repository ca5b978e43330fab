import { ABSENT, ARRAY, type Json, type JsonNode, OBJECT, REPEATED, ROOT } from "../common/json.js";
import { type IsErased, mapElements, mapMembers } from "./cutting.js";
import type { Format } from "./format.js";
import { badShape, type MessageContext, type Reading, type ReadingSink, sentNumber } from "./reading.js";

const DEVICE_TOPICS = ["v1/devices/me/telemetry", "v2/t", "v2/t/j"];
const GATEWAY_TOPIC = "v1/gateway/telemetry";

const OTHER_TOPIC =
  /(^|\/)(v1\/(gateway|devices\/me)\/(connect|disconnect|attributes|rpc|claim)|v2\/(a|r|c|fw|sw))(\/|$)/;

/** What ThingsBoard's gateway reports about itself, as telemetry of its own device. */
const STATISTICS = /^(connectorsStats|machineStats|serviceStats)$|_ERRORS_COUNT$/;

export const thingsboard = {
  name: "thingsboard",
  inputs: ["broker", "listen"],
  meterIn: "sender",
  stampsInMilliseconds: true,
  decode: decodeDevice,
  without: (json, context, isErased): string => telemetryWithout(json, ROOT, context, isErased) ?? "[]",
  isSideTopic,
  // A device's token must not be able to write for other devices by using the gateway's topic.
  formatOnListener: (topic: string): Format | undefined => (DEVICE_TOPICS.includes(topic) ? thingsboard : undefined),
} as const satisfies Format;

export const thingsboardGateway = {
  ...thingsboard,
  name: "thingsboard-gateway",
  meterIn: "payload",
  decode: decodeGateway,
  without: gatewayWithout,
  formatOnListener: (topic: string): Format | undefined =>
    topic === GATEWAY_TOPIC ? thingsboardGateway : thingsboard.formatOnListener(topic),
} as const satisfies Format;

/** Whether the topic is one of ThingsBoard's that carry no telemetry, with or without a prefix. */
function isSideTopic(topic: string): boolean {
  return OTHER_TOPIC.test(topic);
}

/** `{"ts":…,"values":{…}}`, `{"ts":…,"key":…}`, or an array of these. */
function decodeDevice(json: Json, context: MessageContext, sink: ReadingSink): void {
  decodeTelemetry(json, ROOT, context, sink);
}

/** `{"Meter A": <a device's telemetry>, "Meter B": …}` */
function decodeGateway(json: Json, context: MessageContext, sink: ReadingSink): void {
  if (json.kind(ROOT) !== OBJECT) {
    sink.unreadable(undefined, badShape(`the payload is ${json.describe(ROOT)}, not an object of device names`));
    return;
  }
  for (let key = json.first(ROOT); key < json.after(ROOT); key = json.nextKey(key)) {
    const telemetry = json.after(key);
    if (json.kind(telemetry) === ARRAY || json.kind(telemetry) === OBJECT) {
      decodeTelemetry(json, telemetry, { device: json.text(key), ts: context.ts }, sink);
    } else {
      sink.unreadable(json.text(key), badShape(`a device's telemetry is ${json.describe(telemetry)}, not an array`));
    }
  }
}

function decodeTelemetry(json: Json, node: JsonNode, context: MessageContext, sink: ReadingSink): void {
  if (json.kind(node) !== ARRAY) decodeElement(json, node, context, sink);
  else
    for (let at = json.first(node); at < json.after(node); at = json.after(at)) decodeElement(json, at, context, sink);
}

function decodeElement(json: Json, element: JsonNode, context: MessageContext, sink: ReadingSink): void {
  const device = context.device as string;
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
  const ts = sentNumber(json, tsNode) ?? context.ts;
  const holder = values === ABSENT ? element : values;
  for (let key = json.first(holder); key < json.after(holder); key = json.nextKey(key)) {
    const value = json.after(key);
    if (value === tsNode) continue;
    const name = json.text(key);
    if (STATISTICS.test(name)) continue;
    sink.reading({ device, key: name, ts, value: sentNumber(json, value), record: undefined });
  }
}

function gatewayWithout(json: Json, { ts }: MessageContext, isErased: IsErased): string {
  return (
    mapMembers(json, ROOT, (device, telemetry) => telemetryWithout(json, telemetry, { device, ts }, isErased)) ?? "{}"
  );
}

/** Undefined if nothing is left. */
function telemetryWithout(json: Json, node: JsonNode, context: MessageContext, isErased: IsErased): string | undefined {
  const cut = (element: JsonNode): string | undefined => elementWithout(json, element, context, isErased);
  if (json.kind(node) !== ARRAY) return cut(node);
  const isEmpty = json.first(node) === json.after(node);
  return isEmpty && !isErased(context.device as string) ? json.raw(node) : mapElements(json, node, cut);
}

function elementWithout(
  json: Json,
  element: JsonNode,
  context: MessageContext,
  isErased: IsErased,
): string | undefined {
  const device = context.device as string;
  const readings: Reading[] = [];
  decodeElement(json, element, context, { reading: (reading) => readings.push(reading), unreadable: () => {} });
  const erased = readings.filter((reading) => isErased(device, reading));
  if (readings.length === 0 ? isErased(device) : erased.length === readings.length) return undefined;
  if (erased.length === 0) return json.raw(element);
  const keys = new Set(erased.map(({ key }) => key));
  const keep = (key: string, value: JsonNode): string | undefined => (keys.has(key) ? undefined : json.raw(value));
  if (json.member(element, "values") === ABSENT) return mapMembers(json, element, keep);
  return mapMembers(json, element, (key, value) =>
    key === "values" ? mapMembers(json, value, keep) : json.raw(value),
  );
}
