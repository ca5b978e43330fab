import { getOrAdd } from "../common/collections.js";
import { Json } from "../common/json.js";
import { textOf, withoutByteOrderMark } from "../common/slice.js";
import { clip, listSome } from "../common/text.js";
import type { Message } from "../formats/message.js";
import { type Reading, showReading } from "../formats/reading.js";
import { namedSource } from "../mapping/interpreter.js";
import { type Match, NOT_TELEMETRY, Router } from "../mapping/router.js";
import { readStamp } from "../mapping/stamps.js";
import type { Feed } from "../mapping/types.js";
import type { StoredReject } from "../store/rejects.js";

const SOURCE = /^device ".*?", key ".*?": /s;
const AROUND_FAULT = 60;

/**
 * Finds the part of a message that a reject is about, which the start of a long payload may not hold. It decodes the
 * message again, so that intake has nothing more to store.
 */
export class RefusedReadings {
  private readonly routers: Map<string, Router>;
  private readonly json = new Json();
  private last: { sequence: number; readings: Map<string, string[]> } | undefined;

  constructor(feeds: Feed[]) {
    this.routers = new Map(feeds.map((feed) => [feed.name, new Router(feed)]));
  }

  /** Null if the reject is not about one reading or one place. */
  find(reject: StoredReject, message: Message): string | null {
    const { sequence, code, stamp, malo } = reject;
    if (code === "not_json") {
      const payload = textOf(message.payload);
      const at = Number(/at character (\d+)/.exec(reject.message)?.[1] ?? payload.length);
      return payload.slice(Math.max(0, at - AROUND_FAULT), at + AROUND_FAULT);
    }
    const match = malo !== "" && this.routers.get(reject.feed)?.match(message);
    if (!match || match === NOT_TELEMETRY) return null;
    if (this.last?.sequence !== sequence) this.last = { sequence, readings: this.decode(message, match) };
    const source = SOURCE.exec(reject.message)?.[0] ?? "";
    const found = this.last.readings.get(stamp === null ? reject.message : source + stamp);
    return found ? listSome(found, 3) : null;
  }

  /** By source and time, or by source and what is wrong with the time. */
  private decode({ payload }: Message, { format, context }: Match): Map<string, string[]> {
    const readings = new Map<string, string[]>();
    const reading = (one: Reading): void => {
      const stamp = readStamp(one.ts);
      const key = namedSource(format, one) + (typeof stamp === "number" ? stamp : stamp.message);
      getOrAdd(readings, key, (): string[] => []).push(clip(showReading(one), 200));
    };
    if (!this.json.parse(withoutByteOrderMark(payload)))
      format.decode(this.json, context, { reading, unreadable() {} });
    return readings;
  }
}
