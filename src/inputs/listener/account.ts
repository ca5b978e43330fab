import type { Socket } from "node:net";
import type { Intake } from "../../intake/intake.js";

/** What one token may have waiting for a commit. It bounds how long one fast sender can make the others wait. */
const SHARE_BYTES = 512 * 1024;
/** Counted for each message on top of its bytes, so that tiny ones use up the share too. */
const BYTES_PER_MESSAGE = 64;

/** The holder of one token, and its share of the intake, over all its connections. */
export class Account {
  /** What its connections have buffered of packets that have not ended. */
  unfinishedBytes = 0;
  private waitingBytes = 0;
  private readonly paused = new Set<Socket>();

  constructor(
    readonly feed: string,
    readonly name: string,
    private readonly intake: Intake,
  ) {}

  /**
   * Charges what a read brought, and stops reading from the socket while the share or the intake is full. A connection
   * that is `closing` has no later chance, so it may go over the share.
   */
  charge(socket: Socket, bytes: number, messages: number, closing: boolean): void {
    const cost = bytes + messages * BYTES_PER_MESSAGE;
    this.waitingBytes += cost;
    if ((this.waitingBytes > SHARE_BYTES && !closing) || !this.intake.hasRoom) {
      socket.pause();
      this.paused.add(socket);
    }
    this.intake.afterCommit(() => {
      this.waitingBytes -= cost;
      if (this.paused.size > 0 && this.waitingBytes <= SHARE_BYTES) this.intake.whenRoom(() => this.resume());
    });
  }

  private resume(): void {
    for (const socket of this.paused) socket.resume();
    this.paused.clear();
  }
}
