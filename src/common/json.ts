import { type Slice, sliceOf, textOf } from "./slice.js";
export const OBJECT = 1;
export const ARRAY = 2;
export const STRING = 3;
export const NUMBER = 4;
const BOOLEAN = 5;
export const NULL = 6;
/** No such member. */
export const ABSENT = -1;
/** The member is there more than once. */
export const REPEATED = -2;
const MAX_NESTING = 32;
/** 16 MiB of the densest real telemetry stays below this; 16 MiB of `[1,1,…]` would need twice the memory. */
const MAX_NODES = 4_000_000;

/** A value's place in its document. */
export type JsonNode = number;
export const ROOT: JsonNode = 0;

export interface JsonFault {
  overLimit: boolean;
  /** Names the cause and the position. It never quotes the document, which may hold personal data. */
  message: string;
}

const ESCAPED = 8;
const NODE_SIZE = 4;
const INITIAL_TAPE = 4096;
const KIND_NAMES = ["", "an object", "an array", "a string", "a number", "a boolean", "null"];
const ESCAPE = /^\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})/;
/** A double holds any decimal of this many digits, and prints it as it was. */
const EXACT_DIGITS = 15;
const FAILED = -1;

/**
 * Strict JSON, indexed rather than converted. `JSON.parse` would turn 18 digits into a double and hide a repeated key,
 * and both decide whether a value is right. One instance serves many documents, one after the other.
 */
export class Json {
  private bytes: Buffer = Buffer.alloc(0);
  private start = 0;
  private end = 0;
  /** The document, if it came as text with a character for each byte. Cutting that is quicker than decoding. */
  private ascii: string | undefined;
  /** Four numbers for each node: kind, start, end, and the node that follows it and its children. */
  private tape = new Int32Array(INITIAL_TAPE);
  private used = 0;
  private fault: JsonFault | undefined;

  parse(source: string | Slice): JsonFault | undefined {
    if (this.tape.length > INITIAL_TAPE * 64) this.tape = new Int32Array(INITIAL_TAPE);
    const { bytes, from, to } = typeof source === "string" ? sliceOf(source) : source;
    this.bytes = bytes;
    this.start = from;
    this.end = to;
    this.ascii = typeof source === "string" && source.length === to ? source : undefined;
    this.used = 0;
    this.fault = undefined;
    const end = this.value(this.skipSpace(from), 0);
    if (end !== FAILED && this.skipSpace(end) < to) this.fail(end, "more text follows the JSON value");
    return this.fault;
  }

  kind(node: JsonNode): number {
    return (this.tape[node] as number) & ~ESCAPED;
  }

  describe(node: JsonNode): string {
    return KIND_NAMES[this.kind(node)] as string;
  }

  /** The first element of an array, or the first key of an object. A key's value is the node after it. */
  first(node: JsonNode): JsonNode {
    return node + NODE_SIZE;
  }

  after(node: JsonNode): JsonNode {
    return this.tape[node + 3] as number;
  }

  nextKey(key: JsonNode): JsonNode {
    return this.after(key + NODE_SIZE);
  }

  /** The node as it is written in the document. */
  raw(node: JsonNode): string {
    return this.cut(this.tape[node + 1] as number, this.tape[node + 2] as number);
  }

  /** A string's content, or any other node as written. */
  text(node: JsonNode): string {
    const kind = this.tape[node];
    if (kind === STRING) return this.cut((this.tape[node + 1] as number) + 1, (this.tape[node + 2] as number) - 1);
    return kind === (STRING | ESCAPED) ? JSON.parse(this.raw(node)) : this.raw(node);
  }

  /** A number that has neither sign nor exponent, if a double keeps all of its digits. */
  plainNumber(node: JsonNode): number | undefined {
    const from = this.tape[node + 1] as number;
    const to = this.tape[node + 2] as number;
    if (this.tape[node] !== NUMBER || to - from > EXACT_DIGITS) return undefined;
    let digits = 0;
    let divisor = 0;
    for (let at = from; at < to; at++) {
      const c = this.bytes[at] as number;
      if (c === 46) divisor = 1;
      else if (c < 48 || c > 57) return undefined;
      else {
        digits = digits * 10 + (c - 48);
        divisor *= 10;
      }
    }
    return digits / (divisor || 1);
  }

  /** The value of an object's member, whose name must be ASCII; or `ABSENT` or `REPEATED`. */
  member(object: JsonNode, name: string): JsonNode {
    let found = ABSENT;
    for (let key = this.first(object), end = this.after(object); key < end; key = this.nextKey(key)) {
      if (this.keyIs(key, name)) found = found === ABSENT ? key + NODE_SIZE : REPEATED;
    }
    return found;
  }

  private keyIs(key: JsonNode, name: string): boolean {
    if (this.tape[key] !== STRING) return this.text(key) === name;
    const start = (this.tape[key + 1] as number) + 1;
    if ((this.tape[key + 2] as number) - 1 - start !== name.length) return false;
    for (let i = 0; i < name.length; i++) if (this.bytes[start + i] !== name.charCodeAt(i)) return false;
    return true;
  }

  private code(at: number): number {
    return at < this.end ? (this.bytes[at] as number) : -1;
  }

  private cut(from: number, to: number): string {
    return this.ascii?.slice(from, to) ?? textOf({ bytes: this.bytes, from, to: Math.min(to, this.end) });
  }

  private skipSpace(from: number): number {
    let at = from;
    for (let c = this.code(at); c === 32 || c === 10 || c === 13 || c === 9; c = this.code(at)) at++;
    return at;
  }

  private fail(at: number, cause: string): number {
    const place = this.cut(this.start, at).length + 1;
    const message = at >= this.end ? "it ends before the JSON is complete" : `${cause} at character ${place}`;
    this.fault = { overLimit: false, message };
    return FAILED;
  }

  private exceed(message: string): number {
    this.fault = { overLimit: true, message };
    return FAILED;
  }

  private push(kind: number, start: number, end: number): number {
    if (this.used === this.tape.length) {
      if (this.used === MAX_NODES * NODE_SIZE)
        return this.exceed(`it has over ${MAX_NODES / 1e6} million keys and values`);
      const larger = new Int32Array(Math.min(this.used * 4, MAX_NODES * NODE_SIZE));
      larger.set(this.tape);
      this.tape = larger;
    }
    const { tape, used } = this;
    tape[used] = kind;
    tape[used + 1] = start;
    tape[used + 2] = end;
    this.used = used + NODE_SIZE;
    tape[used + 3] = this.used;
    return end;
  }

  private value(at: number, depth: number): number {
    const c = this.code(at);
    if (c === 34) return this.string(at);
    if (c === 45 || (c >= 48 && c <= 57)) return this.number(at);
    if (c === 123 || c === 91) return this.container(at, c === 123, depth + 1);
    const word = this.cut(at, at + 5);
    if (word.startsWith("null")) return this.push(NULL, at, at + 4);
    if (word.startsWith("true")) return this.push(BOOLEAN, at, at + 4);
    if (word === "false") return this.push(BOOLEAN, at, at + 5);
    const notANumber = /^(nan|inf)/i.test(word);
    return this.fail(at, notANumber ? "a bare nan or inf, which JSON does not have," : "a value is expected");
  }

  private container(start: number, isObject: boolean, depth: number): number {
    if (depth > MAX_NESTING) return this.exceed(`it is nested deeper than ${MAX_NESTING} levels`);
    const node = this.used;
    const close = isObject ? 125 : 93;
    if (this.push(isObject ? OBJECT : ARRAY, start, 0) === FAILED) return FAILED;
    let at = this.skipSpace(start + 1);
    for (let more = this.code(at) !== close; more; ) {
      if (isObject) at = this.key(at);
      if (at !== FAILED) at = this.value(at, depth);
      if (at === FAILED) return FAILED;
      at = this.skipSpace(at);
      more = this.code(at) === 44;
      if (more) at = this.skipSpace(at + 1);
      else if (this.code(at) !== close) return this.fail(at, `a comma or ${isObject ? "}" : "]"} is expected`);
    }
    this.tape[node + 2] = at + 1;
    this.tape[node + 3] = this.used;
    return at + 1;
  }

  private key(start: number): number {
    if (this.code(start) !== 34) return this.fail(start, "a key in double quotes is expected");
    const end = this.string(start);
    if (end === FAILED) return FAILED;
    const colon = this.skipSpace(end);
    return this.code(colon) === 58 ? this.skipSpace(colon + 1) : this.fail(colon, "a colon is expected");
  }

  private string(start: number): number {
    let kind = STRING;
    for (let at = start + 1; ; at++) {
      const c = this.code(at);
      if (c === 34) return this.push(kind, start, at + 1);
      if (c < 32) return this.fail(at, "a control character in a string");
      if (c === 92) {
        if (!ESCAPE.test(this.cut(at, at + 6))) return this.fail(at, "an unknown escape");
        kind = STRING | ESCAPED;
        at++;
      }
    }
  }

  private number(start: number): number {
    let at = this.code(start) === 45 ? start + 1 : start;
    at = this.code(at) === 48 ? at + 1 : this.digits(at);
    if (at !== FAILED && this.code(at) === 46) at = this.digits(at + 1);
    if (at !== FAILED && (this.code(at) | 32) === 101) {
      const sign = this.code(at + 1);
      at = this.digits(sign === 43 || sign === 45 ? at + 2 : at + 1);
    }
    return at === FAILED ? FAILED : this.push(NUMBER, start, at);
  }

  private digits(start: number): number {
    let at = start;
    while ((this.code(at) - 48) >>> 0 <= 9) at++;
    return at === start ? this.fail(at, "a digit is expected") : at;
  }
}
