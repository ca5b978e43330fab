import { fstatSync } from "node:fs";
import type { DestinationStream, Logger } from "pino";
import { require } from "./package.js";
import { printable } from "./text.js";

const pino: typeof import("pino") = require("pino");

type Level = "info" | "warn" | "error";
type Fields = Record<string, unknown>;

const REPEAT_AFTER_MS = 60_000;
/** The journal takes these off the line, and keeps them as its priority. */
const PRIORITIES: Record<Level, string> = { info: "<6>", warn: "<4>", error: "<3>" };

/** JSON lines on stderr, or readable lines when that is a terminal. A repeated problem is logged once a minute. */
export class Log {
  private readonly logger: Logger;
  private readonly repeats = new Map<string, { loggedAt: number; suppressed: number }>();

  constructor(level: Level) {
    const formatters = { level: (label: string): Fields => ({ level: label }) };
    this.logger = pino({ level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, openDestination());
  }

  info(message: string, fields: Fields = {}): void {
    this.logger.info(fields, message);
  }

  warn(message: string, fields: Fields = {}): void {
    this.logger.warn(fields, message);
  }

  error(message: string, fields: Fields = {}): void {
    this.logger.error(fields, message);
  }

  /** `variant` tells repeats of one message apart. It must come from a small, fixed set. */
  throttled(level: Level, message: string, fields: Fields = {}, variant = ""): void {
    const key = `${message}\n${variant}`;
    const last = this.repeats.get(key);
    if (last && performance.now() - last.loggedAt < REPEAT_AFTER_MS) {
      last.suppressed++;
      return;
    }
    this.repeats.set(key, { loggedAt: performance.now(), suppressed: 0 });
    this[level](message, last?.suppressed ? { ...fields, suppressed: last.suppressed } : fields);
  }
}

function openDestination(): DestinationStream {
  const stderr = pino.destination({ fd: 2, sync: true, maxLength: 1 << 20 });
  // A log that cannot be written, say on a full disk, is no reason to stop taking values.
  stderr.on("error", () => {});
  const prettify: ((line: string) => string) | undefined = process.stderr.isTTY
    ? require("pino-pretty").prettyFactory({ singleLine: true, colorize: false })
    : undefined;
  const priorityOf = isJournal() ? (line: string): string => PRIORITIES[JSON.parse(line).level as Level] : () => "";
  return {
    write: (line) => stderr.write(`${priorityOf(line)}${printable((prettify ? prettify(line) : line).trimEnd())}\n`),
  };
}

/** The variable alone proves nothing, as a process whose stderr goes elsewhere inherits it too. */
function isJournal(): boolean {
  const { dev, ino } = fstatSync(2, { bigint: true });
  return process.env.JOURNAL_STREAM === `${dev}:${ino}`;
}
