import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import mqttPacket, { type IConnectPacket, type Packet } from "mqtt-packet";
import { messageOf } from "../../common/errors.js";
import type { InputContext } from "../context.js";
import { CONNECT, type FrameHandler, Framer, ProtocolError, type Publish } from "../mqtt/framer.js";
import { HeldAcks } from "../mqtt/held-acks.js";
import type { Account } from "./account.js";

export const LOGIN_MS = 10_000;
const MAX_CONNECT_BYTES = 16 * 1024;
/** A client that does not read its acks would make us buffer them without end. */
const MAX_UNREAD_BYTES = 1024 * 1024;
const GOODBYE_MS = 1000;
const RPC_REQUEST = "v1/devices/me/rpc/request/";
const REFUSED = { version: { returnCode: 1 }, login: { returnCode: 5, reasonCode: 0x87 } };

// Its table of all 65,536 packet ids would cost 10 MB, for packets that we send once per connection.
(mqttPacket.writeToStream as unknown as { cacheNumbers: boolean }).cacheNumbers = false;

export interface Gate {
  /** Undefined if the token is not known. */
  login(session: Session, token: string, clientId: string): Account | undefined;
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
  private ending = false;
  private receivedAt = 0;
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
      if (!this.account && /protocol version/i.test(error.message))
        this.send({ cmd: "connack", sessionPresent: false, ...REFUSED.version });
      throw new ProtocolError("a packet is malformed");
    });
    this.timer = setTimeout(() => this.drop(`no login within ${LOGIN_MS / 1000} s`), LOGIN_MS);
    socket.setNoDelay(true).setKeepAlive(true, 60_000);
    socket.on("data", (chunk) => this.read(chunk));
    socket.on("end", () => this.end());
    socket.on("error", () => socket.destroy());
    socket.on("close", () => clearTimeout(this.timer));
  }

  /** Takes nothing more, and hangs up once what it has taken is acknowledged. */
  end(): void {
    if (this.ending) return;
    this.ending = true;
    clearTimeout(this.timer);
    this.acks.releaseAfterCommit();
    const hangUp = (): void => {
      if (this.socket.destroyed) return;
      this.socket.end().resume();
      this.timer = setTimeout(() => this.socket.destroy(), GOODBYE_MS);
    };
    if (this.account) this.context.intake.afterCommit(hangUp);
    else hangUp();
  }

  admit(type: number, length: number): void {
    if (this.ending) return;
    if ((type === CONNECT) === (this.account !== undefined))
      throw new ProtocolError("CONNECT must be the first packet, and only the first");
    if (type === CONNECT && length > MAX_CONNECT_BYTES)
      throw new ProtocolError(`CONNECT is over ${MAX_CONNECT_BYTES} bytes`);
  }

  publish({ qos, id, topic, payload, truncated }: Publish): void {
    if (this.ending) return;
    if (qos > 0 && id === 0) throw new ProtocolError("a PUBLISH has the packet id 0");
    if (qos < 2 || !this.unreleased.has(id)) {
      const { feed, name } = this.account as Account;
      // A sender's retain flag is a wish for the future. It does not make this message an old one.
      this.context.intake.add(
        { input: "listen", qos, retain: "no", duplicate: false, connection: 0, truncated, feed, sender: name },
        this.receivedAt,
        topic,
        payload,
      );
      this.context.counters.received.listen++;
      this.taken.bytes += topic.length + payload.length;
      this.taken.messages++;
    }
    if (qos === 2) this.unreleased.add(id);
    this.acks.acknowledge(qos, id);
    if (topic.length > RPC_REQUEST.length) this.answerRpc(Buffer.from(topic).toString(), payload);
  }

  control(packet: Buffer): void {
    if (!this.ending) this.parser.parse(packet);
  }

  private read(chunk: Buffer): void {
    if (this.ending) return;
    this.receivedAt = Date.now();
    if (this.account) this.timer?.refresh();
    try {
      this.framer.push(chunk);
      if (this.socket.writableLength > MAX_UNREAD_BYTES)
        throw new ProtocolError("the client does not read its acknowledgements");
    } catch (error) {
      this.drop(error instanceof ProtocolError ? messageOf(error) : "a packet is malformed");
    }
    this.acks.releaseAfterCommit();
    if (this.taken.messages === 0) return;
    this.account?.charge(this.socket, this.taken.bytes, this.taken.messages);
    this.taken = { bytes: 0, messages: 0 };
  }

  private handle(packet: Packet): void {
    if (packet.cmd === "connect") this.login(packet);
    else if (packet.cmd === "pingreq") this.send({ cmd: "pingresp" });
    else if (packet.cmd === "disconnect") this.end();
    else if (packet.cmd === "subscribe") {
      // ThingsBoard's clients wait for this before they send. Nothing is ever forwarded to a subscriber.
      this.send({
        cmd: "suback",
        messageId: packet.messageId,
        granted: packet.subscriptions.map(({ qos }) => Math.min(qos, 1)),
      });
    } else if (packet.cmd === "unsubscribe") {
      this.send({ cmd: "unsuback", messageId: packet.messageId, granted: packet.unsubscriptions.map(() => 0) });
    } else if (packet.cmd === "pubrel") {
      this.unreleased.delete(packet.messageId as number);
      this.acks.complete(packet.messageId as number);
    } else if (packet.cmd !== "puback") throw new ProtocolError(`a client must not send ${packet.cmd}`);
  }

  private login({ protocolVersion, username, clientId, keepalive = 0 }: IConnectPacket): void {
    this.framer.protocolVersion = protocolVersion === 5 ? 5 : 4;
    this.account = this.gate.login(this, username ?? "", clientId);
    if (!this.account) {
      this.send({ cmd: "connack", sessionPresent: false, ...REFUSED.login });
      this.context.counters.refusedLogins.listen++;
      this.drop(
        username ? "the access token is not known" : "there is no user name, which is where the access token goes",
      );
      return;
    }
    const properties = { sessionExpiryInterval: 0, ...(clientId === "" && { assignedClientIdentifier: randomUUID() }) };
    this.send({ cmd: "connack", sessionPresent: false, returnCode: 0, reasonCode: 0, properties });
    clearTimeout(this.timer);
    // While we hold a client back, its silence is our doing.
    const expire = (): void =>
      void (this.socket.isPaused() ? this.timer?.refresh() : this.drop("the keepalive ran out"));
    this.timer = keepalive > 0 ? setTimeout(expire, keepalive * 1500) : undefined;
  }

  /** ThingsBoard's gateway sends no telemetry until it has some answer to this; an error will do. */
  private answerRpc(topic: string, payload: Uint8Array): void {
    if (!topic.startsWith(RPC_REQUEST) || topic.length > 100 || !Buffer.from(payload).includes("getSessionLimits"))
      return;
    const answer = JSON.stringify({ error: "this server sets no session limits" });
    this.send({
      cmd: "publish",
      topic: topic.replace("/request/", "/response/"),
      payload: answer,
      qos: 0,
      dup: false,
      retain: false,
    });
  }

  private send(packet: Packet): void {
    if (this.socket.writable)
      this.socket.write(mqttPacket.generate(packet, { protocolVersion: this.framer.protocolVersion }));
  }

  /** The client id is not logged: some clients use their token for it. */
  private drop(cause: string): void {
    if (this.ending) return;
    this.context.log.throttled(
      "warn",
      "disconnected a device",
      { cause, device: this.account?.name, from: this.socket.remoteAddress },
      cause,
    );
    this.end();
  }
}
