import type { Log } from "../../common/log.js";
import type { Problem } from "../../store/meta.js";

/** How the connection to the broker is doing, for `status` and the log. */
export class Condition {
  /** Why values cannot be relied on to arrive; undefined while all is well. */
  problem: Problem | undefined = { code: "broker_disconnected", message: "not connected to the broker yet" };
  /** What this connection has shown that can cost values later. */
  risks: Problem[] = [];

  constructor(
    private readonly url: string,
    private readonly log: Log,
    private readonly changed: () => void,
  ) {}

  connected(): void {
    this.risks = [];
    const message = "connected to the broker, and waiting for it to confirm the subscriptions";
    this.set({ code: "broker_subscribing", message });
  }

  subscribed(): void {
    this.set(undefined);
  }

  failed(code: string, event: string, cause: string): void {
    this.log.throttled("warn", event, { url: this.url, cause }, cause.slice(0, 50));
    this.set({ code, message: `${event}: ${cause}` });
  }

  addRisk(risk: Problem): void {
    if (this.risks.some(({ code }) => code === risk.code)) return;
    this.risks.push(risk);
    this.log.throttled("warn", "the broker's settings can cost values", { cause: risk.message }, risk.code);
    this.changed();
  }

  private set(problem: Problem | undefined): void {
    this.problem = problem;
    this.changed();
  }
}
