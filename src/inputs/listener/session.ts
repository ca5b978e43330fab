import type { Socket } from "node:net";
import type { IConnectPacket, Packet } from "mqtt-packet";
import { messageOf } from "../../common/errors.js";
import { lengthOf } from "../../common/slice.js";
import { IN_FLIGHT_MS } from "../../store/meta.js";
import type { InputContext } from "../context.js";
import { nextConnectionNumber } from "../mqtt/connection-number.js";
import { CONNECT, type FrameHandler, Framer, ProtocolError, type Publish } from "../mqtt/framer.js";
import { HeldAcks } from "../mqtt/held-acks.js";
import type { Account } from "./account.js";
import type { DropRecord } from "./drop-record.js";
import { answerTo, answerToRpc, mqttPacket, refusal, welcome } from "./packets.js";
import type { UnfinishedPackets } from "./unfinished.js";

export const LOGIN_MS = 10_000;
const MAX_CONNECT_BYTES = 16 * 1024;
/** A client that does not read its acks would make us buffer them without end. */
const MAX_UNREAD_BYTES = 1024 * 1024;
const SHORTEST_PUBLISH_BYTES = 5;
const GOODBYE_MS = 1000;
const PACKET_MS = 60_000;

export interface Gate {
  readonly drops: DropRecord;
  readonly unfinished: UnfinishedPackets;
  /** Undefined if the token is not known. */
  login(session: Session, token: string, clientId: string): Account | "unavailable" | undefined;
}

/** One client's connection. Nothing of it outlives the socket: no subscription, no will, no retained message. */
export class Session implements FrameHandler {
  account: Account | undefined;
  private readonly framer: Framer;
  private readonly acks: HeldAcks;
  private readonly parser = mqttPacket.parser();
  /** QoS 2 ids that are stored but not released yet; the same id again is the same message. */
  private readonly unreleased = new Set<number>();
  private timer: NodeJS.Timeout | undefined;
  private packetTimer: NodeJS.Timeout | undefined;
  private readonly connection = nextConnectionNumber();
  /** We have hung up, but still store what was on its way. */
  private draining = false;
  /** Nothing more is taken. */
  private ending = false;
  private receivedAt = Date.now();
  /** When a read last ended between two packets. */
  private wholeAt = this.receivedAt;
  private unfinishedBytes = 0;
  private hasDropped = false;
  private taken = { bytes: 0, messages: 0 };

  constructor(
    private readonly socket: Socket,
    private readonly context: InputContext,
    private readonly gate: Gate,
  ) {
    this.framer = new Framer(this, context);
    this.acks = new HeldAcks(context.intake, socket);
    this.parser.on("packet", (packet) => this.handle(packet));
    this.parser.on("error", (error) => {
      if (!this.account && /protocol version/i.test(error.message)) this.send(refusal("version"));
      throw new ProtocolError("a packet is malformed");
    });
    this.timer = setTimeout(() => this.drop(`no login within ${LOGIN_MS / 1000} s`), LOGIN_MS);
    socket.setNoDelay(true).setKeepAlive(true, 60_000);
    socket.on("data", (chunk) => this.read(chunk));
    socket.on("end", () => this.end());
    socket.on("error", () => {
      // A reset takes with it whatever we had not read yet.
      this.hasDropped ||= socket.isPaused() || this.draining;
      socket.destroy();
    });
    socket.on("close", () => this.closed());
  }

  /** Takes nothing more, and hangs up once what it has taken is acknowledged. */
  end(): void {
    if (this.ending) return;
    this.ending = true;
    this.discardUnfinished();
    if (this.draining) return;
    clearTimeout(this.timer);
    this.acks.releaseAfterCommit();
    if (this.account) this.context.intake.afterCommit(() => this.hangUp());
    else this.hangUp();
  }

  /** Hangs up now, and takes what the client sends until it notices. ThingsBoard's senders would not send that again. */
  drain(): void {
    if (!this.account) this.end();
    if (this.draining || !this.socket.writable) return;
    this.draining = true;
    this.hangUp();
  }

  /** Whether the client has had all its acks, and has sent nothing for this long. */
  isQuietFor(millis: number): boolean {
    return this.context.intake.isIdle && this.unfinishedBytes === 0 && Date.now() - this.receivedAt > millis;
  }

  admit(type: number, length: number): void {
    if (this.ending) return;
    if ((type === CONNECT) === (this.account !== undefined))
      throw new ProtocolError("CONNECT must be the first packet, and only the first");
    if (type === CONNECT && length > MAX_CONNECT_BYTES)
      throw new ProtocolError(`CONNECT is over ${MAX_CONNECT_BYTES} bytes`);
  }

  publish({ qos, duplicate, id, topic, payload, truncated }: Publish): void {
    this.hasDropped ||= this.ending;
    if (this.ending) return;
    if (qos > 0 && id === 0) throw new ProtocolError("a PUBLISH has the packet id 0");
    if (qos < 2 || !this.unreleased.has(id)) {
      const { feed, name } = this.account as Account;
      // A sender's retain flag is a wish for the future. It does not make this message an old one.
      this.context.intake.add(
        { input: "listen", qos, retain: "no", duplicate, connection: this.connection, truncated, feed, sender: name },
        this.receivedAt,
        topic,
        payload,
      );
      this.context.counters.received.listen++;
      this.taken.bytes += lengthOf(topic) + lengthOf(payload);
      this.taken.messages++;
    }
    if (qos === 2) this.unreleased.add(id);
    this.acks.acknowledge(qos, id);
    const answer = answerToRpc(topic, payload);
    if (answer) this.send(answer);
  }

  control(packet: Buffer): void {
    if (!this.ending) this.parser.parse(packet);
  }

  private read(chunk: Buffer): void {
    // A ping or a goodbye is no loss.
    this.hasDropped ||= this.ending && chunk.length >= SHORTEST_PUBLISH_BYTES;
    if (this.ending) return;
    this.receivedAt = Date.now();
    if (this.account && !this.draining) this.timer?.refresh();
    try {
      this.framer.push(chunk);
      this.watchUnfinished(chunk.length);
      if (this.socket.writableLength > MAX_UNREAD_BYTES)
        throw new ProtocolError("the client does not read its acknowledgements");
    } catch (error) {
      this.hasDropped = true;
      this.drop(error instanceof ProtocolError ? messageOf(error) : "a packet is malformed");
    }
    this.acks.releaseAfterCommit();
    if (this.taken.messages === 0) return;
    this.account?.charge(this.socket, this.taken.bytes, this.taken.messages, this.draining);
    this.taken = { bytes: 0, messages: 0 };
  }

  private watchUnfinished(bytesRead: number): void {
    if (!this.account || this.ending) return;
    const [before, bytes] = [this.unfinishedBytes, this.framer.unfinishedBytes];
    this.unfinishedBytes = bytes;
    // No more is buffered than this read brought, so the packet before has ended.
    if (bytes <= bytesRead) {
      clearTimeout(this.packetTimer);
      if (bytes === 0) this.wholeAt = this.receivedAt;
      else this.packetTimer = this.deadline(PACKET_MS, `a packet was not complete within ${PACKET_MS / 1000} s`);
    }
    this.gate.unfinished.count(this.account, bytes - before);
  }

  private discardUnfinished(): void {
    clearTimeout(this.packetTimer);
    this.hasDropped ||= this.unfinishedBytes > 0;
    if (this.account) this.gate.unfinished.count(this.account, -this.unfinishedBytes);
    this.unfinishedBytes = 0;
    this.framer.discard();
  }

  private hangUp(): void {
    if (!this.socket.writable) return;
    clearTimeout(this.timer);
    this.socket.end().resume();
    this.timer = setTimeout(() => {
      this.hasDropped ||= this.draining && (this.socket.isPaused() || Date.now() - this.receivedAt < GOODBYE_MS / 2);
      this.socket.destroy();
    }, GOODBYE_MS);
  }

  private closed(): void {
    clearTimeout(this.timer);
    this.discardUnfinished();
    if (this.account && this.hasDropped)
      this.gate.drops.dropped(this.wholeAt - IN_FLIGHT_MS, "a connection ended in mid-stream");
  }

  /** While we hold a client back, its silence is our doing. */
  private deadline(millis: number, cause: string): NodeJS.Timeout {
    const timer = setTimeout(() => void (this.socket.isPaused() ? timer.refresh() : this.drop(cause)), millis);
    return timer;
  }

  private handle(packet: Packet): void {
    const answer = answerTo(packet);
    if (answer) this.send(answer);
    else if (packet.cmd === "connect") this.login(packet);
    else if (packet.cmd === "disconnect") this.end();
    else if (packet.cmd === "pubrel") {
      this.unreleased.delete(packet.messageId as number);
      this.acks.complete(packet.messageId as number);
    } else if (packet.cmd !== "puback") throw new ProtocolError(`a client must not send ${packet.cmd}`);
  }

  private login({ protocolVersion, username, clientId, keepalive = 0 }: IConnectPacket): void {
    this.framer.protocolVersion = protocolVersion === 5 ? 5 : 4;
    const account = this.gate.login(this, username ?? "", clientId);
    if (account === "unavailable") {
      this.send(refusal("unavailable"));
      this.end();
      return;
    }
    this.account = account;
    if (!this.account) {
      this.send(refusal("login"));
      this.context.counters.refusedLogins.listen++;
      this.drop(
        username ? "the access token is not known" : "there is no user name, which is where the access token goes",
      );
      return;
    }
    this.send(welcome(clientId));
    clearTimeout(this.timer);
    this.timer = keepalive > 0 ? this.deadline(keepalive * 1500, "the keepalive ran out") : undefined;
  }

  private send(packet: Packet): void {
    if (this.socket.writable)
      this.socket.write(mqttPacket.generate(packet, { protocolVersion: this.framer.protocolVersion }));
  }

  /** The client id is not logged: some clients use their token for it. */
  private drop(cause: string): void {
    if (this.ending) return;
    const fields = { cause, device: this.account?.name, from: this.socket.remoteAddress };
    this.context.log.throttled("warn", "disconnected a device", fields, cause);
    this.end();
  }
}
