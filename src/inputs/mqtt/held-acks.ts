import type { Writable } from "node:stream";
import type { Intake } from "../../intake/intake.js";

const PUBACK = 0x40;
const PUBREC = 0x50;
const PUBCOMP = 0x70;

/**
 * The only way for an ack to reach the wire: after the commit, in order, and on the socket that its message came by.
 * If that socket has died the ack is dropped, because on the next one its id may mean another message.
 */
export class HeldAcks {
  private packets: number[] = [];

  constructor(
    private readonly intake: Intake,
    private readonly socket: Writable,
  ) {}

  /** Call it after the message has been added to the intake. */
  acknowledge(qos: number, id: number): void {
    if (qos > 0) this.hold(qos === 1 ? PUBACK : PUBREC, id);
  }

  /** The last step of QoS 2. */
  complete(id: number): void {
    this.hold(PUBCOMP, id);
  }

  /** Sends all that is held, in one write, once everything before it is on disk. */
  releaseAfterCommit(): void {
    if (this.packets.length === 0) return;
    const bytes = Buffer.allocUnsafe(4 * this.packets.length);
    let at = 0;
    for (const packet of this.packets) at = bytes.writeInt32BE(packet, at);
    this.packets = [];
    this.intake.afterCommit(() => {
      if (this.socket.writable) this.socket.write(bytes);
    });
  }

  /** Type, a length of 2, and the id. MQTT 5 reads this short form as success. */
  private hold(type: number, id: number): void {
    this.packets.push((type << 24) | (2 << 16) | id);
  }
}
