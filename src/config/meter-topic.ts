import { RICHTUNGEN } from "../canonical/types.js";
import { quote } from "../common/text.js";
import { meteringPointIn } from "../mapping/metering-point.js";
import * as read from "./readers.js";
import type { Section } from "./section.js";

/** EnerChart's own topic for a metering point: its number and the direction fill what the feed's topic leaves open. */
export function topicOfMeter(section: Section, filter: string, meter: string): string | undefined {
  if (!meteringPointIn(meter))
    return section.problem(
      "meter",
      `${quote(meter)} is not a metering point number of 33 characters; correct it, or name the topic`,
    );
  const richtung = section.read("richtung", read.oneOf(RICHTUNGEN)) ?? section.read("obis", read.obis)?.richtung;
  const open = [meter, richtung === "einspeisung" ? "feed_in" : "consumption"];
  const levels = filter
    .split("/")
    .flatMap((level) =>
      level === "#" ? open.splice(0) : level === "+" || level === "{device}" ? (open.shift() ?? level) : level,
    );
  if (open.length < 2 && !/[+{]/.test(levels.join())) return levels.join("/");
  return section.problem(
    "topic",
    `is missing, and the feed's ${filter} does not show where the metering point goes; name the whole topic`,
  );
}
