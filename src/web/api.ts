import type { Route } from "../http/routes.js";
import { type Query, withQuery } from "./urls.js";

/** What went wrong, in words for the reader. */
export class Trouble extends Error {
  constructor(
    readonly title: string,
    cause: string,
    readonly mayPass: boolean,
  ) {
    super(cause);
  }

  static badAddress(cause: string): Trouble {
    return new Trouble("This address cannot be shown", cause, false);
  }
}

/** A large query may take a while, but a daemon that works answers `/healthz` at once. */
const CHECK_AFTER_MS = 3000;
const CHECK_WITHIN_MS = 5000;
const GIVE_UP_AFTER_MS = 120_000;

export function apiUrl(route: Route, query: Query): string {
  return withQuery(`/api/${route}`, query);
}

export async function getLines<Row>(route: Route, query: Query, signal: AbortSignal): Promise<Row[]> {
  const lines = (await (await get(apiUrl(route, query), signal)).body.text()).split("\n");
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

export async function getJson<Report>(route: Route, query: Query, signal: AbortSignal): Promise<Report> {
  return (await getLines<Report>(route, query, signal))[0] as Report;
}

/** A whole, good answer, or a `Trouble`. */
export async function get(path: string, signal?: AbortSignal): Promise<{ headers: Headers; body: Blob }> {
  const watch = new AbortController();
  void watchDaemon(watch);
  let response: Response;
  let body: Blob;
  try {
    // A bare path would inherit a user name and password from the page's address, and fetch refuses those.
    response = await fetch(location.origin + path, { signal: AbortSignal.any([watch.signal, signal ?? watch.signal]) });
    body = await response.blob();
  } catch {
    const remedy = "Check your network and that the daemon is running; systemctl start messwertd starts it.";
    throw watch.signal.reason ?? new Trouble("The daemon cannot be reached", remedy, true);
  } finally {
    watch.abort();
  }
  const { ok, status, headers } = response;
  if (ok) return { headers, body };
  // A proxy in between answers in a format of its own.
  const isOurs = headers.get("Content-Type")?.startsWith("application/json");
  const cause: string = (isOurs && JSON.parse(await body.text()).error) || `The answer was HTTP ${status}.`;
  if (status === 400) throw Trouble.badAddress(cause);
  throw new Trouble(status === 409 ? "These figures would be wrong" : "The daemon could not answer", cause, true);
}

/** Ends a request with a `Trouble` if the daemon hangs, or the answer takes too long. */
async function watchDaemon(request: AbortController): Promise<void> {
  for (let waited = 0; waited < GIVE_UP_AFTER_MS; waited += CHECK_AFTER_MS) {
    await new Promise((resolve) => setTimeout(resolve, CHECK_AFTER_MS));
    if (request.signal.aborted) return;
    const check = fetch(`${location.origin}/healthz`, { signal: AbortSignal.timeout(CHECK_WITHIN_MS) });
    if (!(await check.catch(() => false))) break;
  }
  const remedy = "It may hang, or be overloaded. Look at its log, and at what messwertd status says.";
  request.abort(new Trouble("The daemon does not answer", remedy, true));
}
