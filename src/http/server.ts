import type { IncomingMessage, ServerResponse } from "node:http";
import { bareHost, isLoopback } from "../common/address.js";
import { messageOf } from "../common/errors.js";
import type { Log } from "../common/log.js";
import type { Credentials, HttpSettings } from "../config/types.js";
import { isAuthorized, readAuthorization, secretsMatch } from "../net/credentials.js";
import { createHttpServer, sendJson } from "../net/http-server.js";
import { Service } from "../net/service.js";
import { findAsset } from "./assets.js";
// Not loaded on demand: Node remembers a failed import, so one lack of file descriptors would last until a restart.
import { renderMetrics } from "./metrics.js";
import type { Observer } from "./observer.js";
import { ProblemWatch } from "./problem-watch.js";
import { Queries } from "./queries.js";
import { refuse } from "./refusal.js";
import { isRoute } from "./routes.js";

const HEADERS = {
  "Content-Security-Policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
  "X-Content-Type-Options": "nosniff",
  "Referrer-Policy": "no-referrer",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Cache-Control": "no-store",
};

/** Health, metrics, the page and the read API. */
export class HttpServer extends Service<HttpSettings> {
  private readonly queries: Queries;
  private readonly problems: ProblemWatch;

  constructor(
    { endpoint }: HttpSettings,
    private readonly observer: Observer,
    log: Log,
  ) {
    super("http", endpoint, createHttpServer(endpoint), log);
    this.queries = new Queries(observer, log);
    this.problems = new ProblemWatch(observer, log);
    this.server.on("request", (request: IncomingMessage, response: ServerResponse) => {
      this.handle(request, response).catch((error) => {
        log.throttled("error", "a request failed", { cause: messageOf(error) });
        response.destroy();
      });
    });
  }

  protected async finish(): Promise<void> {
    this.problems.stop();
  }

  private async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { endpoint, credentials, allowedHosts } = this.settings as HttpSettings;
    const [, path = "", query = ""] = /^([^?]*)\??(.*)$/s.exec(request.url ?? "") ?? [];
    for (const [name, value] of Object.entries(HEADERS)) response.setHeader(name, value);
    // Any web page can point a name of its own at 127.0.0.1 and then read what is served there.
    const host = bareHost((request.headers.host ?? "").replace(/:\d+$/, "").toLowerCase());
    if (isLoopback(endpoint.host) && !isLoopback(host) && !allowedHosts.includes(host)) {
      return refuse(response, 403, "this Host is not allowed; behind a proxy, list its name in http.allowed_hosts");
    }
    if (request.method !== "GET" && request.method !== "HEAD")
      return sendJson(response, 405, { error: "this server only reads" }, { Allow: "GET, HEAD" });
    if (path === "/healthz") return sendJson(response, 200, { alive: true });
    if (credentials && !mayRead(request.headers.authorization, credentials)) {
      return refuse(
        response,
        401,
        "the user name or password is missing or wrong; a token also works as the password",
        { "WWW-Authenticate": 'Basic realm="messwertd", charset="UTF-8"' },
      );
    }
    if (path === "/readyz") {
      const { ready, problems } = this.observer.state();
      return ready
        ? sendJson(response, 200, { ready })
        : sendJson(response, 503, { ready, reason: problems.map(({ message }) => message).join("; ") });
    }
    if (path === "/metrics") {
      const { type, text } = await renderMetrics(await this.observer.readings(), this.problems.codes());
      return void response.writeHead(200, { "Content-Type": type }).end(text);
    }
    const route = path.slice("/api/".length);
    if (path.startsWith("/api/") && isRoute(route)) return this.queries.submit(route, query, response);
    const asset = findAsset(path);
    if (!asset) return refuse(response, 404, "there is no such page");
    response.writeHead(200, { "Content-Type": asset.type, "Content-Length": asset.bytes.length }).end(asset.bytes);
  }
}

/** A browser can only ask for a name and a password, so a token is taken as the password too. */
function mayRead(header: string | undefined, credentials: Credentials): boolean {
  const { basic } = readAuthorization(header);
  if (basic !== undefined && credentials.bearerToken !== undefined)
    return secretsMatch(basic.slice(basic.indexOf(":") + 1), credentials.bearerToken);
  return isAuthorized(header, credentials);
}
