import { createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { createServer as createTlsServer } from "node:tls";
import type { ListenSettings } from "../../config/types.js";
import { digest } from "../../net/credentials.js";
import { Service } from "../../net/service.js";
import type { InputContext } from "../context.js";
import { Account } from "./account.js";
import { type Gate, LOGIN_MS, Session } from "./session.js";

/** The ingest-only MQTT endpoint for ThingsBoard devices, which name themselves by an access token. */
export class Listener extends Service<ListenSettings> implements Gate {
  /** By the token's digest, so that the time a look-up takes says nothing about any token. */
  private accounts = new Map<string, Account>();
  /** Each with its key in `byClientId`, once it has one. */
  private readonly sessions = new Map<Session, string | undefined>();
  private readonly byClientId = new Map<string, Session>();

  constructor(
    { endpoint }: ListenSettings,
    private readonly context: InputContext,
  ) {
    const server = endpoint.tls ? createTlsServer({ ...endpoint.tls, handshakeTimeout: LOGIN_MS }) : createServer();
    super("listen", endpoint, server, context.log);
    server.on(endpoint.tls ? "secureConnection" : "connection", (socket: Socket) => this.accept(socket));
    server.on("drop", () =>
      context.log.throttled("warn", "refused a device", { cause: "listen.max_connections is reached" }),
    );
  }

  get connections(): number {
    return this.sessions.size;
  }

  override update(settings: ListenSettings): void {
    super.update(settings);
    this.server.maxConnections = settings.maxConnections;
    const accounts = new Map<string, Account>();
    for (const { token, feed, name } of settings.tokens) {
      const key = digest(token).toString("base64");
      const known = this.accounts.get(key);
      accounts.set(
        key,
        known?.feed === feed && known.name === name ? known : new Account(feed, name, this.context.intake),
      );
    }
    this.accounts = accounts;
    const valid = new Set(accounts.values());
    for (const session of this.sessions.keys()) if (session.account && !valid.has(session.account)) session.end();
  }

  login(session: Session, token: string, clientId: string): Account | undefined {
    const key = digest(token).toString("base64");
    const account = this.accounts.get(key);
    if (account && clientId !== "") {
      // A client that reconnects replaces its own dead connection. Under another token, the same id is another client.
      this.byClientId.get(key + clientId)?.end();
      this.byClientId.set(key + clientId, session);
      this.sessions.set(session, key + clientId);
    }
    return account;
  }

  protected async finish(): Promise<void> {
    this.accounts.clear();
    for (const session of this.sessions.keys()) session.end();
    await this.context.intake.committed();
    for (let waited = 0; this.sessions.size > 0 && waited < 500; waited += 10) await sleep(10);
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
