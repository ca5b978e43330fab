import { createReadStream } from "node:fs";
import { parseMesswert, parseZaehlerstand, ValidationError } from "../../canonical/index.js";
import { parseRow } from "../../canonical/parse-row.js";
import { EXIT_FAILURE, UsageError } from "../../common/errors.js";
import { count, thousands } from "../../common/text.js";
import { print, remark } from "../print.js";

/** No valid row comes near this, however it is spaced. */
const MAX_LINE_BYTES = 64 * 1024;
const NEWLINE = 10;

export async function run({ kind }: { kind?: string }, file = "-"): Promise<void> {
  if (kind !== undefined && kind !== "messwert" && kind !== "zaehlerstand")
    throw new UsageError("kind: must be messwert or zaehlerstand");
  let [lines, invalid] = [0, 0];
  for await (const batch of splitLines(file === "-" ? process.stdin : createReadStream(file))) {
    const findings: string[] = [];
    for (const line of batch) {
      lines++;
      const fault = faultIn(line, kind);
      if (fault) findings.push(`${file === "-" ? "stdin" : file}:${lines}: ${fault.message} [${fault.rule}]`);
    }
    invalid += findings.length;
    if (invalid > 0) process.exitCode = EXIT_FAILURE;
    await print(...findings);
  }
  remark(
    invalid === 0 ? `${count(lines, "line")}, all valid` : `${thousands(invalid)} of ${count(lines, "line")} invalid`,
  );
}

function faultIn(line: Buffer, kind: string | undefined): ValidationError | undefined {
  if (line.length > MAX_LINE_BYTES)
    return new ValidationError(null, "json", `the line is over ${MAX_LINE_BYTES} bytes; each row needs its own line`);
  const text = line.toString("latin1");
  if (text.trim() === "") return new ValidationError(null, "json", "the line is empty");
  try {
    (kind ? (kind === "messwert" ? parseMesswert : parseZaehlerstand) : parseRow)(line);
    return undefined;
  } catch (error) {
    if (error instanceof ValidationError) return error;
    throw error;
  }
}

/** Lines as bytes, because their encoding is one of the things to check. An overlong line is cut short. */
async function* splitLines(input: AsyncIterable<Buffer>): AsyncGenerator<Buffer[]> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of input) {
    const bytes = Buffer.concat([rest, chunk]);
    const lines: Buffer[] = [];
    let start = 0;
    for (let end = bytes.indexOf(NEWLINE); end >= 0; end = bytes.indexOf(NEWLINE, start)) {
      lines.push(bytes.subarray(start, end));
      start = end + 1;
    }
    rest = bytes.subarray(start, start + MAX_LINE_BYTES + 1);
    yield lines;
  }
  if (rest.length > 0) yield [rest];
}
