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

export function apiUrl(route: Route, query: Query): string {
  return withQuery(`/api/${route}`, query);
}

export async function getLines<Row>(route: Route, query: Query, signal: AbortSignal): Promise<Row[]> {
  const lines = (await getText(apiUrl(route, query), signal)).split("\n");
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

export async function getJson<Report>(route: Route, query: Query, signal: AbortSignal): Promise<Report> {
  return JSON.parse(await getText(apiUrl(route, query), signal));
}

async function getText(path: string, signal: AbortSignal): Promise<string> {
  let response: Response;
  let text: string;
  try {
    // A bare path would inherit a user name and password from the page's address, and fetch refuses those.
    response = await fetch(location.origin + path, { signal });
    text = await response.text();
  } catch {
    const remedy = "Check your network and that the daemon is running; systemctl start messwertd starts it.";
    throw new Trouble("The daemon cannot be reached", remedy, true);
  }
  if (response.ok) return text;
  // A proxy in between answers in a format of its own.
  const isOurs = response.headers.get("Content-Type")?.startsWith("application/json");
  const cause: string = (isOurs && JSON.parse(text).error) || `The answer was HTTP ${response.status}.`;
  throw response.status === 400 ? Trouble.badAddress(cause) : new Trouble("The daemon could not answer", cause, true);
}
