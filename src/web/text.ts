import type { Kind } from "../canonical/types.js";
import { printable } from "../common/text.js";
import { type Child, h } from "./dom.js";

/** A fixed list, so that foreign text quoted in a sentence cannot pass for a command of its own making. */
const COMMAND =
  /(systemctl start messwertd|messwertd (?:replay(?: --apply)?|gaps|held|history|rejects|reload|check|status|unmapped|run)\b|--apply\b)/;

export const KIND_NAMES: Record<Kind, string> = { messwert: "Messwerte", zaehlerstand: "Zaehlerstaende" };

function printableLines(text: string): string {
  return text.split(/\r?\n/).map(printable).join("\n");
}

/** A name that a sender chose. It is isolated, so that right-to-left letters do not reorder its neighbours. */
export function foreign(text: string): HTMLElement {
  return h("bdi", {}, printable(text));
}

export function payload(text: string): HTMLElement {
  return h("pre", {}, text === "" ? h("i", {}, "empty") : printableLines(text));
}

/** A message of the daemon's, with its commands set apart. */
export function sentence(message: string): Child {
  const parts = printableLines(message).split(COMMAND);
  return parts.map((part, index) => (index % 2 === 1 ? h("code", {}, part) : part));
}

/** The kWh of each status that has any, or just the status if all have the same. */
export function byStatus(kwh: Record<string, string>): string {
  const present = Object.entries(kwh).filter(([, amount]) => amount !== "0");
  return present.map(([status, amount]) => (present.length === 1 ? status : `${amount} ${status}`)).join(", ");
}

/** `3 min ago` */
export function age(millis: number): string {
  const [seconds, minutes] = [Math.floor(millis / 1000), Math.floor(millis / 60_000)];
  if (minutes < 1) return seconds < 5 ? "just now" : `${seconds} s ago`;
  if (minutes < 120) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} hours ago` : `${Math.floor(minutes / 1440)} days ago`;
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
