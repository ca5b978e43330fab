import { RICHTUNGEN } from "../canonical/types.js";
import { quote } from "../common/text.js";
import { FORMATS } from "../formats/index.js";
import { meteringPointIn } from "../mapping/metering-point.js";
import * as read from "./readers.js";
import type { Section } from "./section.js";
import type { FeedSection } from "./types.js";

type DeviceAndKey = [device: string | undefined, key: string | undefined];

/** Where a mapping's values come from. In a format whose topic names the meter, the topic is the device. */
export function readSource(section: Section, { feed, pattern }: FeedSection, meter: string | undefined): DeviceAndKey {
  if (FORMATS[feed.format].meterIn === "topic") {
    section.forbid(["device", "key"], `a mapping of the ${feed.format} format names a topic`);
    const topic =
      meter && !section.has("topic")
        ? topicOfMeter(section, feed.topic, meter)
        : section.requiredText("topic", "name the meter's whole topic");
    if (topic && /[+#]/.test(topic))
      section.problem("topic", "a mapping names one topic, without + or #; add a mapping for each meter");
    else if (topic && pattern && !pattern.match(topic))
      section.problem(
        "topic",
        `${quote(topic)} would never arrive, as the feed subscribes to ${feed.topic}; correct one of them`,
      );
    return [topic, ""];
  }
  section.forbid(["topic"], `a mapping of the ${feed.format} format names a device and a key`);
  const implied = section.has("device") ? undefined : feed.device || meter;
  return [
    implied ?? section.requiredText("device", "name the device as its sender does"),
    section.requiredText("key", "name the key that holds the value"),
  ];
}

/** EnerChart's own topic for a metering point: its number and the direction fill what the feed's topic leaves open. */
function topicOfMeter(section: Section, filter: string, meter: string): string | undefined {
  if (!meteringPointIn(meter))
    return section.problem(
      "meter",
      `${quote(meter)} is not a metering point number of 33 characters; correct it, or name the topic`,
    );
  const richtung = section.read("richtung", read.oneOf(RICHTUNGEN)) ?? section.read("obis", read.obis)?.richtung;
  const open = [meter, richtung === "einspeisung" ? "feed_in" : "consumption"];
  const levels = filter.split("/").flatMap((level) => {
    if (level === "#") return open.splice(0);
    return level === "+" || level === "{device}" ? (open.shift() ?? level) : level;
  });
  if (open.length < 2 && !/[+{]/.test(levels.join())) return levels.join("/");
  return section.problem(
    "topic",
    `is missing, and the feed's ${filter} does not show where the metering point goes; name the whole topic`,
  );
}
