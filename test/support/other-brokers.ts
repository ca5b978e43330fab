import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { launch } from "./app.js";
import { freePort, tempFolder, until } from "./basics.js";
import { onCleanup } from "./cleanup.js";
import { publish } from "./wire.js";

/** A broker that is up once it has printed `readyText`, and can be stopped and started again. */
async function startBroker(port, readyText, spawn) {
  const broker = {
    port,
    url: `mqtt://127.0.0.1:${port}`,
    publish: (messages, login) => publish(port, messages, login),
    async start() {
      let log = "";
      broker.child = spawn();
      for (const stream of [broker.child.stdout, broker.child.stderr]) {
        stream.on("data", (text) => {
          log += text;
        });
      }
      // Registered later than the kill, so it runs first: RabbitMQ's script passes on only a signal that it can catch.
      onCleanup(() => broker.stop().catch(() => {}));
      await Promise.race([until(() => log.includes(readyText), 120_000), broker.child.exited]);
      if (!log.includes(readyText)) throw new Error(`the broker did not start:\n${log}`);
    },
    stop() {
      broker.child.kill("SIGTERM");
      return broker.child.exited;
    },
  };
  await broker.start();
  return broker;
}

/** `settings` go into its `mqtt` block. */
export async function startNats(settings = []) {
  const [folder, port, monitor] = [tempFolder(), await freePort(), await freePort()];
  const config = [
    "server_name: test",
    "listen: 127.0.0.1:-1",
    `http: 127.0.0.1:${monitor}`,
    `jetstream { store_dir: "${folder}" }`,
    `mqtt { ${[`listen: "127.0.0.1:${port}"`, ...settings].join("\n")} }`,
  ];
  writeFileSync(join(folder, "nats.conf"), `${config.join("\n")}\n`);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const broker = await startBroker(port, "Server is ready", () =>
    launch("nats-server", ["-c", join(folder, "nats.conf")], { env }),
  );
  /** Whether every message has been delivered and acknowledged. */
  broker.isSettled = async () => {
    const report = await (await fetch(`http://127.0.0.1:${monitor}/jsz?consumers=true`)).json();
    const consumers = report.account_details[0].stream_detail.flatMap((stream) => stream.consumer_detail ?? []);
    return consumers.every((consumer) => consumer.num_pending + consumer.num_ack_pending === 0);
  };
  return broker;
}

/** `rabbitmq-server` and Erlang's `epmd` must be on the path. */
export async function startRabbitMq(settings = []) {
  const [folder, port, epmdPort] = [tempFolder(), await freePort(), await freePort()];
  const config = ["listeners.tcp = none", `mqtt.listeners.tcp.1 = 127.0.0.1:${port}`, ...settings];
  writeFileSync(join(folder, "rabbitmq.conf"), `${config.join("\n")}\n`);
  writeFileSync(join(folder, "plugins"), "[rabbitmq_mqtt].\n");
  const env = {
    PATH: process.env.PATH,
    HOME: folder,
    LANG: "C.UTF-8",
    ERL_EPMD_ADDRESS: "127.0.0.1",
    ERL_EPMD_PORT: epmdPort,
    RABBITMQ_NODENAME: "test@localhost",
    RABBITMQ_DIST_PORT: await freePort(),
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: "-kernel inet_dist_use_interface {127,0,0,1}",
    RABBITMQ_CONFIG_FILE: join(folder, "rabbitmq.conf"),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(folder, "plugins"),
    RABBITMQ_MNESIA_BASE: join(folder, "data"),
    RABBITMQ_LOG_BASE: join(folder, "log"),
  };
  // Erlang would start one that outlives the broker.
  launch("epmd", [], { env });
  return startBroker(port, "completed with", () => launch("rabbitmq-server", [], { env }));
}
