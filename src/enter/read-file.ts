import { createReadStream, statSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { Failure, UsageError } from "../common/errors.js";
import { quote } from "../common/text.js";
import type { FileReading } from "./file-reading.js";
import { readJsonLines } from "./json-lines.js";
import { LineFailure, type StagedSeries } from "./staging.js";

/** A longer text would not be made in the young generation of the heap. */
const TEXT_BYTES = 96 * 1024;
/** Another thread reads this much ahead. */
const READ_BYTES = 1024 * 1024;
/** Enough to tell JSON from a table, and a table's separator. */
const START_LENGTH = 32 * 1024;

/** Reads a whole file into the staging. `-` is standard input. @throws {Failure} with the file and the line. */
export async function readFile(
  path: string,
  reading: FileReading,
  onProgress: (done: number, total: number) => void,
): Promise<StagedSeries[]> {
  const source = decoded(path, reading.options.encoding, onProgress);
  try {
    let start = "";
    for (let next = await source.next(); !next.done; next = await source.next()) {
      start += next.value;
      if (start.length >= START_LENGTH) break;
    }
    if (start.startsWith("PK\x03\x04")) throw new Failure("is a workbook or a ZIP file; save or unpack it as CSV");
    if (start.includes("\0"))
      throw new Failure("holds NUL bytes, so it is no UTF-8 text; if it is UTF-16, add --encoding utf-16le");
    const texts = (async function* () {
      yield start;
      yield* source;
    })();
    if (/^\s*(\{|\[\s*\{)/.test(start)) await readJsonLines(texts, reading);
    else await (await import("./table/table.js")).readTable(texts, start, reading);
    return reading.staging.finish();
  } catch (error) {
    if (!(error instanceof Failure) || error instanceof UsageError) throw error;
    throw new Failure(`${path}${error instanceof LineFailure ? `:${error.line}` : ""}: ${error.message}`);
  } finally {
    await source.return(undefined);
  }
}

async function* decoded(
  path: string,
  encoding: string | undefined,
  onProgress: (done: number, total: number) => void,
): AsyncGenerator<string> {
  const decode = decoderFor(encoding);
  const total = path === "-" ? 0 : statSync(path).size;
  let done = 0;
  for await (const chunk of path === "-" ? process.stdin : createReadStream(path, { highWaterMark: READ_BYTES })) {
    for (let at = 0; at < chunk.length; at += TEXT_BYTES) {
      const text = decode(chunk.subarray(at, at + TEXT_BYTES));
      yield done + at === 0 ? text.replace(/^\ufeff/, "") : text;
    }
    done += chunk.length;
    if (done < total) onProgress(done, total);
  }
}

function decoderFor(encoding: string | undefined): (bytes: Buffer) => string {
  // Several times as fast as a TextDecoder that streams.
  const utf8 = new StringDecoder();
  if (encoding === undefined) return (bytes) => utf8.write(bytes);
  try {
    const decoder = new TextDecoder(encoding);
    return (bytes) => decoder.decode(bytes, { stream: true });
  } catch {
    throw new UsageError(`encoding: ${quote(encoding)} is not known; write utf-8, utf-16le or windows-1252`);
  }
}
