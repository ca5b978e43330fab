import { write } from "node:fs";
import type { Writable } from "node:stream";
import { promisify } from "node:util";
import { codeOf } from "./errors.js";
import { printable } from "./text.js";

const GATHERED_CHARACTERS = 64 * 1024;
export const STDOUT = 1;

export function* jsonLines(rows: Iterable<object>): Generator<string> {
  for (const row of rows) yield `${printable(JSON.stringify(row))}\n`;
}

/** Asks for each buffer only when the one before has been written, so memory stays flat and buffers can be reused. */
export async function writeAll(stream: Writable, pieces: Iterable<string | Buffer>): Promise<void> {
  // The write's callback gets the error too; without a listener the event would end the process.
  if (stream.listenerCount("error") === 0) stream.on("error", () => {});
  const write = (data: string | Buffer): Promise<void> => {
    return new Promise((resolve, reject) => stream.write(data, (error) => (error ? reject(error) : resolve())));
  };
  let gathered = "";
  for (const piece of pieces) {
    if (typeof piece === "string") gathered += piece;
    if (gathered.length >= (typeof piece === "string" ? GATHERED_CHARACTERS : 1)) {
      await write(gathered);
      gathered = "";
    }
    if (typeof piece !== "string") await write(piece);
  }
  if (gathered !== "") await write(gathered);
}

/** Another thread writes each chunk while this one makes the next, so a chunk must stay as it is for that long. */
export async function writeBehind(descriptor: number, chunks: Iterable<Buffer>): Promise<void> {
  let writing: Promise<void> | undefined;
  try {
    for (const chunk of chunks) {
      await writing;
      writing = writeWhole(descriptor, chunk);
    }
  } finally {
    await writing;
  }
}

async function writeWhole(descriptor: number, bytes: Buffer): Promise<void> {
  let done = 0;
  try {
    while (done < bytes.length) done += (await promisify(write)(descriptor, bytes, done)).bytesWritten;
  } catch (error) {
    // A pipe that is shared, as by 2>&1, may have been told not to block. Only the stream can wait for it then.
    if (descriptor !== STDOUT || codeOf(error) !== "EAGAIN") throw error;
    await writeAll(process.stdout, [bytes.subarray(done)]);
  }
}
