import { type Json, OBJECT, ROOT } from "../common/json.js";
import { badShape, type Origin, type ReadingSink, sent } from "./reading.js";

/** `{"val": 310.0, "ts": 1742079600}`; the topic is the source. */
export function decodeEnerchart(json: Json, origin: Origin, sink: ReadingSink): void {
  if (json.kind(ROOT) !== OBJECT) {
    sink.unreadable(origin.device, badShape(`the payload is ${json.describe(ROOT)}, not an object with val and ts`));
    return;
  }
  sink.reading({
    device: origin.device as string,
    key: "",
    ts: sent(json, json.member(ROOT, "ts")) ?? origin.ts,
    value: sent(json, json.member(ROOT, "val")),
    record: undefined,
  });
}
