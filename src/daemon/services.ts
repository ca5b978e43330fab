import type { BrokerSettings, Connections, Endpoint } from "../config/types.js";
import type { Observer } from "../http/observer.js";
import { FormerTopics } from "../inputs/broker/former-topics.js";
import type { Subscriber, SubscriberHost } from "../inputs/broker/subscriber.js";
import type { InputContext } from "../inputs/context.js";
import type { DropRecord } from "../inputs/listener/drop-record.js";
import type { Listener } from "../inputs/listener/listener.js";
import type { Service } from "../net/service.js";

type AnyService = Service<{ endpoint: Endpoint }>;
const PORTS = ["listen", "webhook", "http"] as const;
type Port = (typeof PORTS)[number];

/** The daemon's ports and its broker connection. Each is loaded only if the config has it. */
export class Services {
  subscriber: Subscriber | undefined;
  private ports: Partial<Record<Port, AnyService>> = {};
  private readonly closing = new Set<Promise<void>>();

  constructor(
    private readonly context: InputContext,
    private readonly subscriberHost: SubscriberHost,
    /** It outlives a listener that a reload replaces. */
    private readonly drops: DropRecord,
  ) {}

  get addresses(): Partial<Record<Port, string>> {
    return Object.fromEntries(Object.entries(this.ports).map(([name, service]) => [name, service.address]));
  }

  get listenerConnections(): number {
    return (this.ports.listen as Listener | undefined)?.connections ?? 0;
  }

  /** Does all that can fail, and changes nothing. The function that it returns makes the switch, and cannot fail. */
  async prepare(connections: Connections, observer: Observer): Promise<() => void> {
    const switchBroker = await this.prepareBroker(connections.broker);
    const next: Partial<Record<Port, AnyService>> = {};
    try {
      for (const name of PORTS) {
        const settings = connections[name];
        if (!settings) continue;
        const current = this.ports[name];
        next[name] = current?.canServe(settings) ? current : await this.open(name, connections, observer);
      }
    } catch (error) {
      for (const name of PORTS) if (next[name] !== this.ports[name]) this.retire(next[name]);
      throw error;
    }
    return () => {
      for (const name of PORTS) {
        const settings = connections[name];
        if (next[name] !== this.ports[name]) this.retire(this.ports[name]);
        if (settings) next[name]?.update(settings);
      }
      this.ports = next;
      switchBroker();
    };
  }

  async close(): Promise<void> {
    for (const service of [this.subscriber, ...Object.values(this.ports)]) this.retire(service);
    await Promise.all(this.closing);
  }

  private async prepareBroker(broker: BrokerSettings | undefined): Promise<() => void> {
    if (!broker) return () => this.replaceSubscriber(undefined);
    const { Subscriber } = await import("../inputs/broker/subscriber.js");
    const former = await FormerTopics.find(() => this.subscriberHost.findFormerTopics(broker.topics));
    return () => {
      if (this.subscriber?.canServe(broker)) this.subscriber.update(broker, former);
      else this.replaceSubscriber(new Subscriber(broker, former, this.context, this.subscriberHost));
    };
  }

  private replaceSubscriber(subscriber: Subscriber | undefined): void {
    this.retire(this.subscriber);
    this.subscriber = subscriber;
    // The old connection must have sent its last acks before the new one takes over the session.
    void Promise.all(this.closing).then(() => subscriber?.run());
  }

  private retire(service: { close(): Promise<void> } | undefined): void {
    if (!service) return;
    const closed: Promise<void> = service.close().then(() => void this.closing.delete(closed));
    this.closing.add(closed);
  }

  private async open(
    name: Port,
    { listen, webhook, http }: Connections,
    observer: Observer,
  ): Promise<AnyService | undefined> {
    let service: AnyService | undefined;
    if (name === "listen" && listen)
      service = new (await import("../inputs/listener/listener.js")).Listener(listen, this.context, this.drops);
    if (name === "webhook" && webhook)
      service = new (await import("../inputs/webhook/webhook.js")).Webhook(webhook, this.context);
    if (name === "http" && http)
      service = new (await import("../http/server.js")).HttpServer(http, observer, this.context.log);
    await service?.listen();
    return service;
  }
}
