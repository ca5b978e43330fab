import type { MessageContext } from "./reading.js";

const DEVICE = "{device}";
const TS = "{ts}";

/** An MQTT topic filter in which `{device}` and `{ts}` stand for one level each. */
export class TopicPattern {
  /** What to subscribe to. */
  readonly filter: string;
  readonly hasDevice: boolean;
  private readonly written: string[];
  private readonly levels: string[];
  private readonly expression: RegExp;

  constructor(pattern: string) {
    const written = pattern.split("/");
    this.written = written;
    this.levels = written.map((level) => (level === DEVICE || level === TS ? "+" : level));
    this.filter = this.levels.join("/");
    this.hasDevice = written.includes(DEVICE);
    const body = written.map(levelExpression).join("/").replace(/\/#$/, "(?:/|$)").replace(/^#$/, "");
    // MQTT keeps topics that start with $ away from a leading wildcard.
    const guard = isWildcard(this.levels[0]) ? "(?!\\$)" : "";
    this.expression = new RegExp(`^${guard}${body}${written.at(-1) === "#" ? "" : "$"}`);
  }

  /** Why the text is no pattern, if it is none. */
  static fault(pattern: string): string | undefined {
    const levels = pattern.split("/");
    if (levels[0] === "$share" || levels[0] === "$queue") {
      return "a shared subscription breaks the order that corrections depend on; split the meters by topic instead";
    }
    if (pattern.includes("\0") || Buffer.byteLength(pattern) > 65_535) return "it is not a valid MQTT topic";
    for (const [index, level] of levels.entries()) {
      if (level === DEVICE || level === TS) {
        if (levels.indexOf(level) !== index) return `${level} may appear only once`;
      } else if (/[{}]/.test(level))
        return `the placeholders are ${DEVICE} and ${TS}, and each must fill a whole level`;
      else if (level.includes("#") && (level !== "#" || index < levels.length - 1))
        return "# must be the last level, on its own";
      else if (level.includes("+") && level !== "+") return "+ must fill a whole level";
    }
    return undefined;
  }

  match(topic: string): MessageContext | undefined {
    const match = this.expression.exec(topic);
    return match ? { device: match.groups?.device, ts: match.groups?.ts } : undefined;
  }

  /** A matching topic without what the placeholders stand for; empty if the pattern has no wildcard that lets other things in. */
  leftOpen(topic: string): string {
    if (!this.written.some(isWildcard)) return "";
    return topic
      .split("/")
      .map((level, index) => (this.written[index] === DEVICE ? "" : level))
      .join("/");
  }

  /** A matching topic with `+` in place of its time. */
  withoutTime(topic: string): string {
    return topic
      .split("/")
      .map((level, index) => (this.written[index] === TS ? "+" : level))
      .join("/");
  }

  /** Whether some topic matches both patterns. */
  overlaps(other: TopicPattern): boolean {
    for (let i = 0; i < Math.max(this.levels.length, other.levels.length); i++) {
      const [mine, theirs] = [this.levels[i], other.levels[i]];
      if (mine === "#" || theirs === "#") return true;
      if (mine === undefined || theirs === undefined) return false;
      if (mine !== theirs && mine !== "+" && theirs !== "+") return false;
    }
    return true;
  }
}

function isWildcard(level: string | undefined): boolean {
  return level === "+" || level === "#";
}

function levelExpression(level: string): string {
  if (level === DEVICE || level === TS) return `(?<${level.slice(1, -1)}>[^/]*)`;
  return level === "+" ? "[^/]*" : level.replace(/[\\^$.*?()[\]|]/g, "\\$&");
}
