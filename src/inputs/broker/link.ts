import { Duplex } from "node:stream";
import type { IClientOptions, IConnackPacket, MqttClient } from "mqtt";
import type { ISubackPacket } from "mqtt-packet";
import { require } from "../../common/package.js";
import { within } from "../../common/within.js";
import type { BrokerSettings } from "../../config/types.js";
import { Framer, type Publish } from "../mqtt/framer.js";
import { explainSuback } from "./explain.js";
import { transportFor } from "./transport.js";

const mqtt: typeof import("mqtt") = require("mqtt");

/** Takes the messages of one connection. */
export interface Receiver {
  publish(publish: Publish): void;
  /** All that one read from the socket brought has been passed on. */
  endOfRead(): void;
}

/** 4 is MQTT 3.1.1. */
export type ProtocolVersion = 4 | 5;

export interface LinkOptions {
  clientId: string;
  /** Whether the broker is to keep our subscriptions and queue for us while we are away. */
  persistent: boolean;
  limits: { maxPayloadBytes: number };
  receiverFor(socket: Duplex, version: ProtocolVersion): Receiver;
  signal?: AbortSignal;
}

const NEVER_EXPIRES = 0xffff_ffff;
const LARGEST_WINDOW = 65_535;
const CONNECT_TIMEOUT_MS = 10_000;
const GOODBYE_MS = 500;
/** MQTT 5's Retain Handling. */
const RETAINED = { ifNew: 1, never: 2 };
const DISCONNECT = Buffer.from([0xe0, 0]);

/**
 * One connection to the broker, never reused. MQTT.js logs in, subscribes and pings, but it is not shown the messages:
 * it would acknowledge them one at a time, and would carry acks over to its next connection.
 */
export class Link {
  /** Resolves when the connection has ended, with the cause if one is known. */
  readonly closed: Promise<unknown>;
  /** Set once the link is open. */
  connack!: IConnackPacket;
  /** From the broker's DISCONNECT, under MQTT 5. */
  disconnectReason: number | undefined;
  private readonly client: MqttClient;
  private lastReadAt = 0;
  private listening = true;

  static async open(settings: BrokerSettings, version: ProtocolVersion, options: LinkOptions): Promise<Link> {
    const openSocket = await transportFor(settings);
    options.signal?.throwIfAborted();
    return new Link(openSocket(), version, settings, options).login(options.signal);
  }

  private constructor(
    private readonly socket: Duplex,
    readonly protocolVersion: ProtocolVersion,
    private readonly settings: BrokerSettings,
    options: LinkOptions,
  ) {
    let cause: unknown;
    const fail = (error: unknown): void => {
      cause ??= error;
      socket.destroy();
    };
    const control = controlStream(socket);
    const receiver = options.receiverFor(socket, protocolVersion);
    const framer = new Framer(
      { publish: (publish) => receiver.publish(publish), control: (packet) => control.push(Buffer.from(packet)) },
      options.limits,
    );
    framer.protocolVersion = protocolVersion;
    socket.on("data", (chunk: Buffer) => {
      this.lastReadAt = performance.now();
      if (!this.listening) return;
      try {
        framer.push(chunk);
      } catch (error) {
        fail(error);
      }
      receiver.endOfRead();
    });
    socket.on("error", fail).on("end", () => socket.destroy());
    this.client = new mqtt.MqttClient(() => control, clientOptions(protocolVersion, settings, options));
    this.client.on("error", fail).on("disconnect", ({ reasonCode }) => {
      this.disconnectReason = reasonCode ?? 0;
    });
    // These methods are not documented, which is why package.json pins MQTT.js to one version.
    const giveUp = this.client.onKeepaliveTimeout.bind(this.client);
    this.client.onKeepaliveTimeout = (): void => {
      // The answer to a ping can be stuck behind a huge message, or behind our own back-pressure.
      if (!socket.isPaused() && this.quietForMs > this.keepaliveSeconds * 500) giveUp();
      else {
        this.client.sendPing();
        this.client.reschedulePing(true);
      }
    };
    this.closed = new Promise((resolve) => {
      // A turn later, so that MQTT.js first reads a CONNACK or DISCONNECT that came with the end.
      socket.once("close", () =>
        setImmediate(() => {
          control.destroy();
          resolve(cause);
        }),
      );
    });
  }

  get mqttVersion(): string {
    return this.protocolVersion === 5 ? "5" : "3.1.1";
  }

  /** The broker may overrule ours, and MQTT.js then pings at the broker's pace. */
  get keepaliveSeconds(): number {
    return this.connack.properties?.serverKeepAlive || this.settings.keepaliveSeconds;
  }

  /** For how long the broker keeps a persistent session, if it says that there is a limit. */
  get sessionCapSeconds(): number | undefined {
    const seconds = this.connack.properties?.sessionExpiryInterval;
    return seconds === NEVER_EXPIRES ? undefined : seconds;
  }

  get quietForMs(): number {
    return performance.now() - this.lastReadAt;
  }

  /** Resolves with why the subscription is not good enough, or with undefined. QoS 2 would add nothing to an upsert. */
  subscribe(filter: string, retained: keyof typeof RETAINED = "ifNew"): Promise<string | undefined> {
    // Without Retain As Published, an old retained message that a bridge publishes again looks like a new one.
    const options =
      this.protocolVersion === 5 ? { qos: 1 as const, rap: true, rh: RETAINED[retained] } : { qos: 1 as const };
    const answered = new Promise<string | undefined>((resolve) => {
      this.client.subscribe(filter, options, (error, _granted, packet) => {
        const code = ((packet ?? (error as { packet?: ISubackPacket } | null)?.packet)?.granted[0] ?? 128) as number;
        resolve(explainSuback(filter, code));
      });
    });
    return this.whileOpen(answered);
  }

  async unsubscribe(filter: string): Promise<void> {
    await this.whileOpen(this.client.unsubscribeAsync(filter));
  }

  /** Whatever arrives from now on is not acknowledged, so the broker sends it again. */
  stopListening(): void {
    this.listening = false;
    this.socket.resume();
  }

  /** Lets the broker hang up. Closing with bytes unread would reset the connection, and lose our last acks. */
  async disconnect(): Promise<void> {
    this.stopListening();
    if (this.socket.writable) this.socket.write(DISCONNECT);
    await within(GOODBYE_MS, this.closed);
    this.socket.destroy();
  }

  private async login(signal: AbortSignal | undefined): Promise<Link> {
    const abort = (): void => void this.socket.destroy();
    signal?.addEventListener("abort", abort);
    try {
      this.connack = await this.whileOpen(
        new Promise<IConnackPacket>((resolve) => this.client.once("connect", resolve)),
      );
      return this;
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  private whileOpen<T>(step: Promise<T>): Promise<T> {
    const ended = this.closed.then((cause): never => {
      throw cause ?? Object.assign(new Error("the broker closed the connection"), { code: "CLOSED_EARLY" });
    });
    return Promise.race([step, ended]);
  }
}

/** What MQTT.js takes for its socket. It writes each packet corked, so an ack cannot land in the middle of one. */
function controlStream(socket: Duplex): Duplex {
  return new Duplex({
    read: (): void => {},
    writev: (chunks, done): void => {
      if (socket.writable) socket.write(Buffer.concat(chunks.map(({ chunk }) => chunk)));
      done();
    },
    destroy: (_error, done): void => {
      socket.destroy();
      done(null);
    },
  });
}

function clientOptions(
  protocolVersion: ProtocolVersion,
  settings: BrokerSettings,
  { clientId, persistent }: LinkOptions,
): IClientOptions {
  // No Maximum Packet Size: a broker drops larger messages without telling anyone.
  const properties = { receiveMaximum: LARGEST_WINDOW, sessionExpiryInterval: persistent ? NEVER_EXPIRES : 0 };
  return {
    protocolVersion,
    clientId,
    clean: !persistent,
    username: settings.username,
    password: settings.password,
    keepalive: settings.keepaliveSeconds,
    connectTimeout: CONNECT_TIMEOUT_MS,
    reconnectPeriod: 0,
    resubscribe: false,
    writeCache: false,
    properties: protocolVersion === 5 ? properties : undefined,
  };
}
