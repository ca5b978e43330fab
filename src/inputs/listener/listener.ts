import { createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { createServer as createTlsServer } from "node:tls";
import type { Millis } from "../../common/time.js";
import type { ListenSettings } from "../../config/types.js";
import { digest } from "../../net/credentials.js";
import { Service } from "../../net/service.js";
import type { InputContext } from "../context.js";
import { Account } from "./account.js";
import type { DropRecord } from "./drop-record.js";
import { type Gate, LOGIN_MS, Session } from "./session.js";
import { UnfinishedPackets } from "./unfinished.js";

/** A store that has failed for this long will not be back in a moment. A gateway keeps its values only while it cannot connect. */
const PATIENCE_MS = 3000;
const WATCH_EVERY_MS = 250;
/** At a stop, a sender is served until it has been quiet for this long, but no longer than `LAST_CALL_MS`. */
const QUIET_MS = 200;
const LAST_CALL_MS = 1500;

/** The ingest-only MQTT endpoint for ThingsBoard devices, which name themselves by an access token. */
export class Listener extends Service<ListenSettings> implements Gate {
  /** By the token's digest, so that the time a look-up takes says nothing about any token. */
  private accounts = new Map<string, Account>();
  /** Each with its key in `byClientId`, once it has one. */
  private readonly sessions = new Map<Session, string | undefined>();
  private readonly byClientId = new Map<string, Session>();
  readonly unfinished: UnfinishedPackets;
  private watcher: NodeJS.Timeout | undefined;
  /** Since when the store has failed, once a sender has been turned away for that. */
  private turnedAwaySince: Millis | undefined;
  private stopping = false;

  constructor(
    { endpoint }: ListenSettings,
    private readonly context: InputContext,
    readonly drops: DropRecord,
  ) {
    const server = endpoint.tls ? createTlsServer({ ...endpoint.tls, handshakeTimeout: LOGIN_MS }) : createServer();
    super("listen", endpoint, server, context.log);
    this.unfinished = new UnfinishedPackets(context);
    server.on(endpoint.tls ? "secureConnection" : "connection", (socket: Socket) => this.accept(socket));
    server.on("drop", () =>
      context.log.throttled("warn", "refused a device", { cause: "listen.max_connections is reached" }),
    );
  }

  get connections(): number {
    return this.sessions.size;
  }

  override update(settings: ListenSettings): void {
    if (!this.settings) {
      this.drops.opened();
      this.watcher = setInterval(() => this.watchStore(), WATCH_EVERY_MS).unref();
    }
    super.update(settings);
    this.server.maxConnections = settings.maxConnections;
    const accounts = new Map<string, Account>();
    for (const { token, feed, name } of settings.tokens) {
      const key = digest(token).toString("base64");
      const known = this.accounts.get(key);
      const isSame = known?.feed === feed && known.name === name;
      accounts.set(key, isSame ? known : new Account(feed, name, this.context.intake));
    }
    this.accounts = accounts;
    const valid = new Set(accounts.values());
    for (const session of this.sessions.keys()) if (session.account && !valid.has(session.account)) session.end();
  }

  login(session: Session, token: string, clientId: string): Account | "unavailable" | undefined {
    const key = digest(token).toString("base64");
    const account = this.accounts.get(key);
    if (account && (this.stopping || this.turnsAway())) return "unavailable";
    if (account && clientId !== "") {
      // A client that reconnects replaces its own dead connection. Under another token, the same id is another client.
      this.byClientId.get(key + clientId)?.end();
      this.byClientId.set(key + clientId, session);
      this.sessions.set(session, key + clientId);
    }
    return account;
  }

  protected async finish(): Promise<void> {
    if (!this.settings) return;
    this.stopping = true;
    const lastCall = performance.now() + LAST_CALL_MS;
    for (; this.sessions.size > 0; await sleep(10)) {
      const isOver = performance.now() > lastCall;
      for (const session of this.sessions.keys()) if (isOver || session.isQuietFor(QUIET_MS)) session.drain();
    }
    await this.context.intake.committed();
    clearInterval(this.watcher);
    this.watchStore();
    this.drops.closed();
  }

  /** Whether the store has failed for too long to serve a sender. */
  private turnsAway(): boolean {
    const { failingForMs } = this.context.intake;
    if (failingForMs <= PATIENCE_MS) return false;
    this.turnedAwaySince ??= Date.now() - Math.ceil(failingForMs) - WATCH_EVERY_MS;
    this.log.throttled("error", "turning devices away until the store can be written");
    return true;
  }

  private watchStore(): void {
    if (this.context.intake.failingForMs > 0) {
      for (const session of this.sessions.keys()) if (session.account && this.turnsAway()) session.drain();
    } else if (this.turnedAwaySince !== undefined) {
      this.drops.dropped(this.turnedAwaySince, "the store could not be written");
      this.turnedAwaySince = undefined;
    }
  }

  private accept(socket: Socket): void {
    if (socket.destroyed) return;
    // A client that has finished sending must still get its acks.
    socket.allowHalfOpen = true;
    const session = new Session(socket, this.context, this);
    this.sessions.set(session, undefined);
    socket.once("close", () => {
      const key = this.sessions.get(session);
      if (key !== undefined && this.byClientId.get(key) === session) this.byClientId.delete(key);
      this.sessions.delete(session);
    });
  }
}
