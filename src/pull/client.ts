import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, Failure, messageOf } from "../common/errors.js";
import { formatMillis, HOUR, type Millis } from "../common/time.js";
import type { PullSettings } from "../config/types.js";
import type { PullState } from "../store/meta.js";

/** No request may be made before a time. */
export class MustWait extends Failure {
  constructor(
    cause: string,
    readonly until: Millis,
  ) {
    super(`${cause}, so the next request can be made at ${formatMillis(until)}`);
  }
}

/** The API has refused one request. The others may still work. */
export class Refused extends Failure {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

const HOUR_MS = HOUR * 1000;
/** The API counts a request a little later than we do. */
const WINDOW_MS = HOUR_MS + 60_000;
const SHORT_WAIT_MS = 10_000;
/** 50,000 records take about 9 MB. */
const MAX_ANSWER_BYTES = 64 * 1024 * 1024;

/** Makes the requests of one feed, within its hourly limit. */
export class ApiClient {
  /** `save` must put the state on disk. */
  constructor(
    private readonly settings: PullSettings,
    private readonly state: PullState,
    private readonly save: () => void,
  ) {}

  async get(path: string, parameters: Record<string, string>): Promise<string> {
    for (let attempt = 1; ; attempt++) {
      this.spend();
      const { status, retryAfter, body } = await this.request(
        `${this.settings.url}${path}?${new URLSearchParams(parameters)}`,
      );
      if (status === 200) return body;
      if (status !== 429) throw this.failureOf(status, body);
      const wait = retryAfter ? Math.min(24 * HOUR_MS, Number(retryAfter) * 1000) : HOUR_MS;
      this.state.notBefore = Date.now() + wait;
      this.save();
      if (wait <= SHORT_WAIT_MS && attempt < 3) await sleep(wait + 10);
      else throw new MustWait("the API has had too many requests (429)", this.state.notBefore);
    }
  }

  /** A request is noted before it is made, so that one which ends in a crash counts too. */
  private spend(): void {
    const { state } = this;
    const [now, limit] = [Date.now(), this.settings.requestsPerHour];
    // A clock that was set back must not stop us for longer than it would take anyway.
    state.requests = state.requests.map((at) => Math.min(at, now)).filter((at) => at > now - WINDOW_MS);
    const { notBefore = 0, requests } = state;
    if (notBefore > now && notBefore <= now + 24 * HOUR_MS)
      throw new MustWait("the API has asked us to wait (429)", notBefore);
    if (requests.length >= limit)
      throw new MustWait(`all ${limit} requests_per_hour are used`, (requests.at(-limit) as Millis) + WINDOW_MS);
    requests.push(now);
    this.save();
  }

  private async request(url: string): Promise<{ status: number; retryAfter: string | undefined; body: string }> {
    const { apiKey, timeoutSeconds } = this.settings;
    const signal = AbortSignal.timeout(timeoutSeconds * 1000);
    try {
      // A redirect is not followed, as it could take the key elsewhere.
      const headers = { authorization: `Bearer ${apiKey}`, accept: "application/json" };
      const response = await fetch(url, { headers, signal, redirect: "manual" });
      const parts: Uint8Array[] = [];
      let length = 0;
      for await (const part of response.body ?? []) {
        length += part.length;
        if (length > MAX_ANSWER_BYTES) throw new Error(`the answer is over ${MAX_ANSWER_BYTES} bytes`);
        parts.push(part);
      }
      const retryAfter = /^\d+$/.exec(response.headers.get("retry-after") ?? "")?.[0];
      return { status: response.status, retryAfter, body: new TextDecoder().decode(Buffer.concat(parts)) };
    } catch (error) {
      if (signal.aborted)
        throw new Failure(`${this.settings.url} has not answered within ${timeoutSeconds} s (timeout_seconds)`);
      const cause = (error as Error).cause ?? error;
      throw new Failure(`${this.settings.url} cannot be read (${codeOf(cause) || messageOf(cause)})`);
    }
  }

  /** The API's own sentence is left out, as it may name a customer or repeat the key. */
  private failureOf(status: number, body: string): Failure {
    const code = /"code"\s*:\s*"([\w.-]{1,60})"/.exec(body.replaceAll(this.settings.apiKey, "?"))?.[1];
    const answer = `the API answers ${status}${code ? ` (${code})` : ""}`;
    if (status === 401)
      return new Failure(`${answer}: the key is wrong or has expired; put a new one in api_key_file or api_key`);
    if (status === 403)
      return new Refused(
        status,
        `${answer}; the key needs the scopes smart-meters:read and data:read, and the meter its customer's consent`,
      );
    if (status < 400) return new Failure(`${answer}; check url`);
    return status < 500 ? new Refused(status, answer) : new Failure(answer);
  }
}
