import { type Json, type JsonNode, ROOT } from "../common/json.js";
import type { Reading, ReadingSink } from "./reading.js";

/** Without a reading, it is asked for a part of the device's that has none. */
export type IsErased = (device: string, reading?: Reading) => boolean;

/** An array with what `map` leaves of each element; undefined if that is nothing. */
export function mapElements(
  json: Json,
  array: JsonNode,
  map: (element: JsonNode) => string | undefined,
): string | undefined {
  const left: string[] = [];
  for (let at = json.first(array); at < json.after(array); at = json.after(at)) left.push(map(at) ?? "");
  return joined("[", left, "]");
}

/** The same for the members of an object. */
export function mapMembers(
  json: Json,
  object: JsonNode,
  map: (key: string, value: JsonNode) => string | undefined,
): string | undefined {
  const left: string[] = [];
  for (let key = json.first(object); key < json.after(object); key = json.nextKey(key)) {
    const value = map(json.text(key), json.after(key));
    if (value !== undefined) left.push(`${json.raw(key)}:${value}`);
  }
  return joined("{", left, "}");
}

/** For a payload with an array of records, of which `decode` makes one call each, in their order. */
export function recordsWithout(
  json: Json,
  name: string,
  isErased: IsErased,
  decode: (sink: ReadingSink) => void,
): string {
  const verdicts: boolean[] = [];
  decode({
    reading: (reading) => verdicts.push(isErased(reading.device, reading)),
    unreadable: (device) => verdicts.push(isErased(device as string)),
  });
  let index = 0;
  const cut = (records: JsonNode): string =>
    mapElements(json, records, (record) => (verdicts[index++] ? undefined : json.raw(record))) ?? "[]";
  return mapMembers(json, ROOT, (key, value) => (key === name ? cut(value) : json.raw(value))) as string;
}

function joined(open: string, parts: string[], close: string): string | undefined {
  const text = parts.filter(Boolean).join(",");
  return text === "" ? undefined : open + text + close;
}
