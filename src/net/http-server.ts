import { createServer, type Server, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { Endpoint } from "../config/types.js";

const LIMITS = { headersTimeout: 10_000, requestTimeout: 60_000, connectionsCheckingInterval: 1000 };
const MAX_CONNECTIONS = 1024;
const IDLE_MS = 60_000;

/** An HTTP or HTTPS server that no silent or slow client can hold for long. */
export function createHttpServer({ tls }: Endpoint): Server {
  const server = tls
    ? createTlsServer({ ...LIMITS, ...tls, handshakeTimeout: LIMITS.headersTimeout })
    : createServer(LIMITS);
  server.maxConnections = MAX_CONNECTIONS;
  server.timeout = IDLE_MS;
  return server;
}

export function sendJson(
  response: ServerResponse,
  status: number,
  body: object,
  headers: Record<string, string> = {},
): void {
  const text = `${JSON.stringify(body)}\n`;
  response
    .writeHead(status, { "Content-Type": "application/json", "Content-Length": Buffer.byteLength(text), ...headers })
    .end(text);
}
