import { ProtocolError } from "../mqtt/framer.js";
import type { Account } from "./account.js";

const MIB = 1024 * 1024;
/** In payloads of the largest size. */
const ROOM = { token: 2, all: 6 };
/** Other tokens cannot crowd out a token that holds no more than this. */
const ALWAYS_ROOM_BYTES = 64 * 1024;

/** Bounds the memory of packets that have begun but not ended, for each token and for all. */
export class UnfinishedPackets {
  private bytes = 0;

  constructor(private readonly limits: { maxPayloadBytes: number }) {}

  /** @throws {ProtocolError} if they have grown past a limit; they are counted all the same. */
  count(account: Account, change: number): void {
    account.unfinishedBytes += change;
    this.bytes += change;
    if (change <= 0) return;
    const largest = Math.max(MIB, this.limits.maxPayloadBytes);
    if (account.unfinishedBytes > ROOM.token * largest)
      throw new ProtocolError("this token's connections have too many unfinished packets");
    if (account.unfinishedBytes > ALWAYS_ROOM_BYTES && this.bytes > ROOM.all * largest)
      throw new ProtocolError("all connections together have too many unfinished packets");
  }
}
