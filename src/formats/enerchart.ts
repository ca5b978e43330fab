import { type Json, OBJECT, ROOT } from "../common/json.js";
import type { Format } from "./format.js";
import { badShape, type MessageContext, type ReadingSink, sentNumber } from "./reading.js";

export const enerchart = {
  name: "enerchart",
  inputs: ["broker"],
  meterIn: "topic",
  decode,
} as const satisfies Format;

/** `{"val": 310.0, "ts": 1742079600}`; the topic is the source. */
function decode(json: Json, context: MessageContext, sink: ReadingSink): void {
  if (json.kind(ROOT) !== OBJECT) {
    sink.unreadable(context.device, badShape(`the payload is ${json.describe(ROOT)}, not an object with val and ts`));
    return;
  }
  sink.reading({
    device: context.device as string,
    key: "",
    ts: sentNumber(json, json.member(ROOT, "ts")) ?? context.ts,
    value: sentNumber(json, json.member(ROOT, "val")),
    record: undefined,
  });
}
