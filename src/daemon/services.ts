import type { Connections, Endpoint } from "../config/types.js";
import type { Observer } from "../http/observer.js";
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
  /** It outlives a listener that a reload replaces. */
  private drops: DropRecord | undefined;
  private readonly closing = new Set<Promise<void>>();

  constructor(
    private readonly context: InputContext,
    private readonly observer: Observer,
    private readonly subscriberHost: SubscriberHost,
    private readonly storePath: string,
  ) {}

  get addresses(): Partial<Record<Port, string>> {
    return Object.fromEntries(Object.entries(this.ports).map(([name, service]) => [name, service.address]));
  }

  get listenerConnections(): number {
    return (this.ports.listen as Listener | undefined)?.connections ?? 0;
  }

  /** Does all that can fail, and changes nothing. The function that it returns makes the switch, and cannot fail. */
  async prepare(connections: Connections): Promise<() => void> {
    const { broker } = connections;
    const brokerModule = broker && (await import("../inputs/broker/subscriber.js"));
    const next: Partial<Record<Port, AnyService>> = {};
    try {
      for (const name of PORTS) {
        const settings = connections[name];
        if (settings)
          next[name] = this.ports[name]?.canServe(settings) ? this.ports[name] : await this.open(name, connections);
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
      if (broker && this.subscriber?.canServe(broker)) {
        this.subscriber.update(broker);
        return;
      }
      this.retire(this.subscriber);
      const subscriber =
        broker && brokerModule && new brokerModule.Subscriber(broker, this.context, this.subscriberHost);
      this.subscriber = subscriber;
      // The old connection must have sent its last acks before the new one takes over the session.
      void Promise.all(this.closing).then(() => subscriber?.run());
    };
  }

  async close(): Promise<void> {
    for (const service of [this.subscriber, ...Object.values(this.ports)]) this.retire(service);
    await Promise.all(this.closing);
  }

  private retire(service: { close(): Promise<void> } | undefined): void {
    if (!service) return;
    const closed: Promise<void> = service.close().then(() => void this.closing.delete(closed));
    this.closing.add(closed);
  }

  private async open(name: Port, { listen, webhook, http }: Connections): Promise<AnyService | undefined> {
    let service: AnyService | undefined;
    if (name === "listen" && listen) {
      const { DropRecord } = await import("../inputs/listener/drop-record.js");
      this.drops ??= new DropRecord(this.storePath, this.subscriberHost.remember, this.context.log);
      service = new (await import("../inputs/listener/listener.js")).Listener(listen, this.context, this.drops);
    }
    if (name === "webhook" && webhook)
      service = new (await import("../inputs/webhook/webhook.js")).Webhook(webhook, this.context);
    if (name === "http" && http)
      service = new (await import("../http/server.js")).HttpServer(http, this.observer, this.context.log);
    await service?.listen();
    return service;
  }
}
