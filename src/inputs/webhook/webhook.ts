import { createHmac } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import { unzipSync } from "node:zlib";
import { codeOf } from "../../common/errors.js";
import { Json } from "../../common/json.js";
import { sliceOf } from "../../common/slice.js";
import type { WebhookSettings } from "../../config/types.js";
import { FORMATS } from "../../formats/index.js";
import { PLAIN_ENVELOPE } from "../../formats/message.js";
import { isAuthorized, secretsMatch } from "../../net/credentials.js";
import { createHttpServer, sendJson } from "../../net/http-server.js";
import { Service } from "../../net/service.js";
import { type InputContext, KEPT_OF_OVERSIZED } from "../context.js";

type WebhookPath = WebhookSettings["paths"][number];

/** How long a delivery waits for a store that cannot be written, before the sender is told to try again. */
const PATIENCE_MS = 8000;
/** A signature can only be checked at the end of the body, so strangers can make us buffer this much in all. */
const MAX_BUFFERED_BYTES = 128 * 1024 * 1024;
/** A body this small is always read, so that large ones cannot crowd out a normal delivery. */
const ALWAYS_READ_BYTES = 64 * 1024;

/** Takes webhook deliveries. Its content is never a reason to refuse one: five failures switch the sender off. */
export class Webhook extends Service<WebhookSettings> {
  private readonly json = new Json();
  private readonly utf8 = new TextDecoder();
  private bufferedBytes = 0;
  private stopping = false;

  constructor(
    { endpoint }: WebhookSettings,
    private readonly context: InputContext,
  ) {
    super("webhook", endpoint, createHttpServer(endpoint), context.log);
    this.server.on("request", (request, response) => this.handle(request, response));
  }

  protected async finish(): Promise<void> {
    this.stopping = true;
    await this.context.intake.committed();
    await nextTurn();
  }

  private handle(request: IncomingMessage, response: ServerResponse): void {
    const path = request.url?.split("?")[0];
    const target = this.settings?.paths.find((candidate) => candidate.path === path);
    if (!target) sendJson(response, 404, { error: "no feed has this path" }, { Connection: "close" });
    else if (request.method !== "POST")
      sendJson(response, 405, { error: "deliveries are sent with POST" }, { Allow: "POST", Connection: "close" });
    else if (mayBeAuthentic(request, target)) this.receive(request, response, target);
    else this.refuseLogin(request, response, target);
  }

  private receive(request: IncomingMessage, response: ServerResponse, target: WebhookPath): void {
    const { hmacSecret } = target.credentials;
    const hmac = hmacSecret === undefined ? undefined : createHmac("sha256", hmacSecret);
    const limit = this.context.maxPayloadBytes;
    const chunks: Buffer[] = [];
    let length = 0;
    let buffered = 0;
    let crowdedOut = false;
    request.on("data", (chunk: Buffer) => {
      hmac?.update(chunk);
      const isKept = length <= limit && !crowdedOut;
      length += chunk.length;
      if (!isKept) return;
      chunks.push(chunk);
      buffered += chunk.length;
      this.bufferedBytes += chunk.length;
      crowdedOut = length > ALWAYS_READ_BYTES && this.bufferedBytes - buffered > MAX_BUFFERED_BYTES;
    });
    request.on("close", () => {
      this.bufferedBytes -= buffered;
    });
    request.on("end", () => {
      const signature = String(request.headers["x-signature-256"]).toLowerCase();
      if (hmac && !secretsMatch(signature, `sha256=${hmac.digest("hex")}`)) this.refuseLogin(request, response, target);
      else if (crowdedOut) this.unavailable(response);
      else this.store(response, target, ...decoded(request, Buffer.concat(chunks), limit));
    });
  }

  private store(response: ServerResponse, { feed, format, path }: WebhookPath, body: Buffer, truncated: boolean): void {
    const { intake, counters } = this.context;
    if (this.stopping || intake.failingForMs > PATIENCE_MS || (!intake.hasRoom && intake.failingForMs > 0)) {
      this.unavailable(response);
      return;
    }
    const text = this.utf8.decode(truncated ? body.subarray(0, KEPT_OF_OVERSIZED) : body);
    const kept = text === "" && !truncated ? "" : (FORMATS[format].redact?.(text, truncated, this.json) ?? text);
    intake.add({ ...PLAIN_ENVELOPE, input: "webhook", truncated, feed }, Date.now(), sliceOf(path), sliceOf(kept));
    counters.received.webhook++;
    const timer = setTimeout(() => this.unavailable(response), PATIENCE_MS);
    intake.afterCommit(() => {
      clearTimeout(timer);
      if (!response.headersSent) sendJson(response, 200, { stored: true });
    });
  }

  private unavailable(response: ServerResponse): void {
    this.log.throttled("error", "told the webhook's sender to try again", {
      remedy: "five failures in a row switch the sender off; check that it is still on",
    });
    sendJson(response, 503, { error: "the delivery cannot be stored just now" }, { "Retry-After": "30" });
  }

  private refuseLogin(request: IncomingMessage, response: ServerResponse, { feed, credentials }: WebhookPath): void {
    this.context.counters.refusedLogins.webhook++;
    this.log.throttled("warn", "refused a webhook login", { feed, from: request.socket.remoteAddress }, feed);
    const challenge = credentials.password === undefined ? "Bearer" : 'Basic realm="messwertd"';
    sendJson(
      response,
      401,
      { error: "the signature or the credentials are wrong" },
      { "WWW-Authenticate": challenge, Connection: "close" },
    );
  }
}

/** A signature can be checked only once the body is there. */
function mayBeAuthentic({ headers }: IncomingMessage, { credentials }: WebhookPath): boolean {
  if (credentials.hmacSecret !== undefined) return Boolean(headers["x-signature-256"]);
  return isAuthorized(headers.authorization, credentials);
}

/** The body without its compression, and whether it is over the limit. One that does not unpack ends up as a reject. */
function decoded(request: IncomingMessage, body: Buffer, limit: number): [body: Buffer, truncated: boolean] {
  if (body.length > limit || !/gzip|deflate/i.test(request.headers["content-encoding"] ?? ""))
    return [body, body.length > limit];
  try {
    return [unzipSync(body, { maxOutputLength: limit }), false];
  } catch (error) {
    return [body, codeOf(error) === "ERR_BUFFER_TOO_LARGE"];
  }
}
