/** A stretch of a buffer. Making a view of it would take longer than reading a short message does. */
export interface Slice {
  bytes: Buffer;
  from: number;
  to: number;
}

export function sliceOf(content: string | Buffer): Slice {
  const bytes = typeof content === "string" ? Buffer.from(content) : content;
  return { bytes, from: 0, to: bytes.length };
}

export function lengthOf({ from, to }: Slice): number {
  return to - from;
}

/** Bytes that are not UTF-8 are read as U+FFFD, so that a badly encoded name does not cost its neighbours. */
export function textOf({ bytes, from, to }: Slice): string {
  return bytes.toString(undefined, from, to);
}

export function withoutByteOrderMark(slice: Slice): Slice {
  const { bytes, from, to } = slice;
  const isMarked = to - from >= 3 && bytes[from] === 0xef && bytes[from + 1] === 0xbb && bytes[from + 2] === 0xbf;
  return isMarked ? { bytes, from: from + 3, to } : slice;
}

/** Returns where the copy ends. For a short one, a loop is quicker than a call. */
export function copySlice({ bytes, from, to }: Slice, target: Buffer, at: number): number {
  if (to - from > 128) bytes.copy(target, at, from, to);
  else for (let i = 0; i < to - from; i++) target[at + i] = bytes[from + i] as number;
  return at + to - from;
}
