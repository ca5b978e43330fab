import type { ServerResponse } from "node:http";
import { sendJson } from "../net/http-server.js";

const TITLES = { 401: "Please log in", 403: "This address is not allowed", 404: "This address cannot be shown" };
const STYLES = ["theme", "layout", "controls", "widgets"];

/** Answers a browser with a page, and a program with JSON. `cause` must hold no foreign text. */
export function refuse(
  response: ServerResponse,
  status: keyof typeof TITLES,
  cause: string,
  headers: Record<string, string> = {},
): void {
  if (!response.req.headers.accept?.includes("text/html")) {
    sendJson(response, status, { error: cause }, headers);
    return;
  }
  // Whoever may not read the page may not read its styles either.
  const styles = status === 404 ? STYLES.map((name) => `<link rel="stylesheet" href="/assets/${name}.css">`) : [];
  response.writeHead(status, { "Content-Type": "text/html; charset=utf-8", ...headers }).end(`<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>${TITLES[status]} · messwertd</title>
${styles.join("\n")}
<main><section class="card">
<h1>${TITLES[status]}</h1>
<p>${cause.charAt(0).toUpperCase()}${cause.slice(1)}.</p>
<p><a class="button" href="/">Go to the overview</a></p>
</section></main>
</html>
`);
}
