import type { Slice } from "../../common/slice.js";
import { KEPT_OF_OVERSIZED } from "../context.js";

export const CONNECT = 1;
export const PUBLISH = 3;

/** Its slices are of what was read, and valid only during the call. */
export interface Publish {
  qos: number;
  retained: boolean;
  duplicate: boolean;
  /** 0 at QoS 0. */
  id: number;
  topic: Slice;
  payload: Slice;
  truncated: boolean;
}

export interface FrameHandler {
  /** Sees each packet's type and length before any of it is buffered. It may throw to refuse it. */
  admit?(type: number, length: number): void;
  publish(publish: Publish): void;
  /** Any other packet, whole. */
  control(packet: Buffer): void;
}

export class ProtocolError extends Error {}

/** Room for the longest topic and as much again in properties. */
const HEADER_ALLOWANCE = 128 * 1024 + 16;
const MAX_CONTROL_BYTES = 128 * 1024;

interface Incomplete {
  bytes: Buffer;
  headerLength: number;
  totalLength: number;
  /** How much of the packet is buffered; the rest is read and dropped. */
  keptLength: number;
  seen: number;
}

/**
 * Cuts an MQTT byte stream into packets. It reads PUBLISH itself, in place: a general parser would buffer an oversized
 * payload whole, and allocates more for each message than storing it takes.
 */
export class Framer {
  /** 4 is MQTT 3.1.1. */
  protocolVersion = 4;
  /** The start of a packet whose length is not known yet. */
  private header: Buffer | undefined;
  private incomplete: Incomplete | undefined;
  private varintEnd = 0;

  constructor(
    private readonly handler: FrameHandler,
    private readonly limits: { maxPayloadBytes: number },
  ) {}

  /** What is buffered of a packet that has begun but not ended; 0 between packets. */
  get unfinishedBytes(): number {
    const { incomplete, header } = this;
    return incomplete ? Math.min(incomplete.seen, incomplete.keptLength) : (header?.length ?? 0);
  }

  /** Frees what is buffered. Nothing may be pushed afterwards. */
  discard(): void {
    this.incomplete = this.header = undefined;
  }

  /** @throws {ProtocolError} */
  push(data: Buffer): void {
    const chunk = this.header ? Buffer.concat([this.header, data]) : data;
    this.header = undefined;
    for (let at = this.incomplete ? this.continuePacket(this.incomplete, chunk, 0) : 0; at < chunk.length; ) {
      const length = this.varint(chunk, at + 1, chunk.length);
      if (length < 0) {
        this.header = Buffer.from(chunk.subarray(at));
        return;
      }
      const body = this.varintEnd;
      const type = (chunk[at] as number) >> 4;
      this.handler.admit?.(type, length);
      if (type !== PUBLISH && length > MAX_CONTROL_BYTES)
        throw new ProtocolError(`a control packet is over ${MAX_CONTROL_BYTES} bytes`);
      if (body + length <= chunk.length) {
        this.deliver(chunk, at, body, body + length, body + length);
        at = body + length;
      } else {
        const headerLength = body - at;
        const kept = length > this.limits.maxPayloadBytes + HEADER_ALLOWANCE ? HEADER_ALLOWANCE : length;
        this.incomplete = {
          bytes: Buffer.alloc(0),
          headerLength,
          totalLength: headerLength + length,
          keptLength: headerLength + kept,
          seen: 0,
        };
        at = this.continuePacket(this.incomplete, chunk, at);
      }
    }
  }

  /** Returns where in the chunk the packet's share ends. Memory follows the bytes received, not the length claimed. */
  private continuePacket(packet: Incomplete, chunk: Buffer, at: number): number {
    const share = Math.min(chunk.length - at, packet.totalLength - packet.seen);
    const filled = Math.min(packet.seen + share, packet.keptLength);
    if (filled > packet.bytes.length) {
      const larger = Buffer.allocUnsafe(Math.min(packet.keptLength, filled * 4));
      packet.bytes.copy(larger);
      packet.bytes = larger;
    }
    if (packet.seen < filled) chunk.copy(packet.bytes, packet.seen, at, at + filled - packet.seen);
    packet.seen += share;
    if (packet.seen === packet.totalLength) {
      this.incomplete = undefined;
      this.deliver(packet.bytes, 0, packet.headerLength, packet.keptLength, packet.totalLength);
    }
    return at + share;
  }

  /** The packet runs from `start` to `end`, and `bytes` holds it up to `keptEnd`. */
  private deliver(bytes: Buffer, start: number, body: number, keptEnd: number, end: number): void {
    const first = bytes[start] as number;
    if (first >> 4 !== PUBLISH) {
      this.handler.control(bytes.subarray(start, end));
      return;
    }
    const qos = (first >> 1) & 3;
    const topicEnd = body + 2 > end ? end + 1 : body + 2 + bytes.readUInt16BE(body);
    let payload = qos > 0 ? topicEnd + 2 : topicEnd;
    if (qos === 3 || payload > end || topicEnd === body + 2)
      throw new ProtocolError("a PUBLISH is malformed or has no topic");
    const id = qos > 0 ? bytes.readUInt16BE(topicEnd) : 0;
    if (this.protocolVersion === 5) {
      const properties = this.varint(bytes, payload, keptEnd);
      payload = this.varintEnd + properties;
      if (properties < 0 || payload > end) throw new ProtocolError("the properties of a PUBLISH are malformed");
    }
    const truncated = keptEnd < end || end - payload > this.limits.maxPayloadBytes;
    const payloadEnd = truncated ? Math.min(keptEnd, payload + KEPT_OF_OVERSIZED) : end;
    this.handler.publish({
      qos,
      retained: (first & 1) === 1,
      duplicate: (first & 8) === 8,
      id,
      topic: { bytes, from: body + 2, to: topicEnd },
      payload: { bytes, from: Math.min(payload, payloadEnd), to: payloadEnd },
      truncated,
    });
  }

  /** Reads MQTT's variable-length integer and notes its end; -1 if it is not complete before `limit`. */
  private varint(bytes: Buffer, start: number, limit: number): number {
    let value = 0;
    for (let at = start; at < limit; at++) {
      const byte = bytes[at] as number;
      value |= (byte & 127) << (7 * (at - start));
      if (byte < 128) {
        this.varintEnd = at + 1;
        return value;
      }
      if (at - start === 3) throw new ProtocolError("a length is malformed; this is not MQTT");
    }
    return -1;
  }
}
