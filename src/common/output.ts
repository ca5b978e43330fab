import type { Writable } from "node:stream";
import { printable } from "./text.js";

const GATHERED_CHARACTERS = 64 * 1024;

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
