import { isDeepStrictEqual } from "node:util";
import type { Log } from "../../common/log.js";
import { formatMillis, type Millis } from "../../common/time.js";
import { type BrokerSession, joinLosses, type Loss, type MetaValues } from "../../store/meta.js";
import type { Link } from "./link.js";

export interface SessionHost {
  /** Kept by the host, as it outlives a subscriber that a reload replaces. */
  session: BrokerSession | undefined;
  lastLoss: Loss | undefined;
  remember(values: Partial<MetaValues>): Promise<void>;
}

/** Gives our session on the broker the wanted subscriptions and no others, and keeps the store's record of it. */
export class Subscriptions {
  /** On this connection. */
  private readonly granted = new Set<string>();
  /** The subscriptions may have been made under the other MQTT version, or without Retain As Published. */
  private isOutdated: boolean;
  /** The filters whose retained messages we have had. */
  private readonly known: string[];

  constructor(
    private readonly link: Link,
    private readonly host: SessionHost,
    private readonly log: Log,
  ) {
    if (!link.connack.sessionPresent) this.begin(Date.now());
    this.known = host.session?.filters ?? [];
    this.isOutdated = (link.protocolVersion === 5) !== (host.session?.retainShownSince !== undefined);
  }

  /** Returns the refusals. New filters come before old ones go, so that a topic which both cover is never without one. */
  async subscribe(wanted: string[]): Promise<string[]> {
    const { host } = this;
    const standIns = this.isOutdated ? wanted.flatMap(standInsFor) : [];
    const held = new Set([...(host.session?.filters ?? []), ...standIns]);
    const obsolete = [...held].filter((filter) => !wanted.includes(filter));
    await this.save({ filters: [...wanted, ...obsolete] });
    const renews = this.isOutdated && (await this.subscribeAll(standIns, () => "never")).length === 0;
    if (renews) {
      for (const filter of wanted) await this.unsubscribe(filter);
    }
    const refusals = await this.subscribeAll(wanted, (filter) =>
      renews && this.known.includes(filter) ? "never" : "ifNew",
    );
    if (refusals.length > 0) return refusals;
    for (const filter of obsolete) {
      await this.unsubscribe(filter);
      if (!standIns.includes(filter)) this.log.info("unsubscribed", { filter });
    }
    this.isOutdated = false;
    await this.save({ filters: wanted, ...(renews && { retainShownSince: this.retainShownFrom(Date.now()) }) });
    return [];
  }

  private async subscribeAll(filters: string[], retained: (filter: string) => "ifNew" | "never"): Promise<string[]> {
    const refusals: string[] = [];
    for (const filter of filters.filter((candidate) => !this.granted.has(candidate))) {
      const refusal = await this.link.subscribe(filter, retained(filter));
      if (refusal) refusals.push(refusal);
      else this.granted.add(filter);
    }
    return refusals;
  }

  private async unsubscribe(filter: string): Promise<void> {
    await this.link.unsubscribe(filter);
    this.granted.delete(filter);
  }

  private begin(now: Millis): void {
    const { host } = this;
    const lost = host.session?.filters.length ? { from: host.session.caughtUpAt, to: now } : undefined;
    host.session = { filters: [], caughtUpAt: now, retainShownSince: this.retainShownFrom(now) };
    if (!lost) return;
    const remedy = "ask the sender to resend what it published in this span, and turn on persistence in the broker";
    this.log.warn("the broker has lost our session", {
      from: formatMillis(lost.from),
      to: formatMillis(lost.to),
      remedy,
    });
    host.lastLoss = joinLosses(host.lastLoss, lost);
    void host.remember({ session_lost: host.lastLoss, broker_session: host.session });
  }

  private retainShownFrom(now: Millis): Millis | undefined {
    return this.link.protocolVersion === 5 ? now : undefined;
  }

  private async save(changes: Partial<BrokerSession>): Promise<void> {
    const session = { filters: [], caughtUpAt: Date.now(), ...this.host.session, ...changes };
    if (isDeepStrictEqual(session, this.host.session)) return;
    this.host.session = session;
    await this.host.remember({ broker_session: session });
  }
}

/**
 * Mosquitto keeps a subscription's first options when it is made again, so it has to be removed first. These other
 * filters catch its messages meanwhile.
 */
function standInsFor(filter: string): string[] {
  if (filter === "#") return ["+/#"];
  return filter.endsWith("#") ? [filter.slice(0, -2), `${filter.slice(0, -1)}+/#`].filter(Boolean) : [`${filter}/#`];
}
