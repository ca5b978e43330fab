import { once } from "node:events";
import type { AddressInfo, Server, Socket } from "node:net";
import type { Server as TlsServer } from "node:tls";
import { formatAddress } from "../common/address.js";
import { codeOf, Failure, messageOf } from "../common/errors.js";
import type { Log } from "../common/log.js";
import type { Endpoint } from "../config/types.js";

/** Deep enough for a whole fleet that reconnects at once. */
const BACKLOG = 4096;

/** A listening port whose settings can change while it runs. It turns everyone away until it has its first settings. */
export abstract class Service<Settings extends { endpoint: Endpoint }> {
  protected settings: Settings | undefined;
  /** Kept here, because a server that has closed no longer tells it. */
  private port = 0;
  protected readonly sockets = new Set<Socket>();

  constructor(
    readonly name: string,
    private readonly endpoint: Endpoint,
    protected readonly server: Server,
    protected readonly log: Log,
  ) {
    server.on("connection", (socket) => {
      if (!this.settings) socket.destroy();
      this.sockets.add(socket);
      socket.once("close", () => this.sockets.delete(socket));
    });
    server.on("tlsClientError", (error: Error, socket: Socket) => {
      socket.destroy();
      log.throttled("warn", "TLS handshake failed", { service: name, cause: codeOf(error) || error.message }, name);
    });
  }

  get address(): string {
    return formatAddress({ host: this.endpoint.host, port: this.port });
  }

  async listen(): Promise<void> {
    try {
      await once(
        this.server.listen({ host: this.endpoint.host, port: this.endpoint.port, backlog: BACKLOG }),
        "listening",
      );
    } catch (error) {
      const remedy =
        codeOf(error) === "EADDRINUSE"
          ? "; choose another port, or stop what holds it (if that is messwertd itself, restart it)"
          : "";
      throw new Failure(
        `${this.name}.address: cannot listen on ${formatAddress(this.endpoint)} (${messageOf(error)})${remedy}`,
      );
    }
    this.port = (this.server.address() as AddressInfo).port;
    this.server.on("error", (error) =>
      this.log.throttled("error", "cannot accept a connection", { service: this.name, cause: error.message }),
    );
  }

  /** Whether these settings can be taken over without opening the port anew. */
  canServe({ endpoint: { host, port, tls } }: Settings): boolean {
    return host === this.endpoint.host && port === this.endpoint.port && !tls === !this.endpoint.tls;
  }

  update(settings: Settings): void {
    if (this.settings && settings.endpoint.tls) (this.server as TlsServer).setSecureContext(settings.endpoint.tls);
    this.settings = settings;
  }

  async close(): Promise<void> {
    this.server.close();
    await this.finish();
    for (const socket of this.sockets) socket.destroy();
  }

  /** Answers what has been taken in. Whatever is still open afterwards is cut. */
  protected abstract finish(): Promise<void>;
}
