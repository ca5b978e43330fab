import { mkdirSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { userInfo } from "node:os";
import { join } from "node:path";
import { Aedes } from "aedes";
import { launch } from "./app.js";
import { freePort, listenOnLoopback, tempFolder, until } from "./basics.js";
import { onCleanup } from "./cleanup.js";
import { publish, Wire } from "./wire.js";

const urlOf = (port) => `mqtt://127.0.0.1:${port}`;

export async function startAedes({ port: wanted = 0, ...options } = {}) {
  const aedes = await Aedes.createBroker(options);
  const server = createServer({ noDelay: true }, aedes.handle);
  const port = await listenOnLoopback(server, wanted);
  const stop = () => new Promise((resolve) => aedes.close(() => server.close(resolve)));
  onCleanup(stop);
  // One at a time, because aedes may reorder what it gets at once.
  return {
    aedes,
    port,
    url: urlOf(port),
    stop,
    publish: (...messages) => publish(port, messages, { window: 1, clientId: "sender" }),
  };
}

/** What the broker page tells operators to set. */
export const QUEUEING = ["max_queued_messages 10000000", "persistence true"];

/** A Mosquitto with its stock settings but for these lines. Those of `listener` open a second port. */
export async function startMosquitto(settings = [], listener = undefined) {
  const folder = tempFolder();
  const [port, secondPort] = [await freePort(), await freePort()];
  mkdirSync(join(folder, "data"));
  const common = [
    `user ${userInfo().username}`,
    `persistence_location ${folder}/data/`,
    "allow_anonymous true",
    ...settings,
  ];
  const listeners = [
    `listener ${port} 127.0.0.1`,
    ...(listener ? [`listener ${secondPort} 127.0.0.1`, "socket_domain ipv4", ...listener] : []),
  ];
  writeFileSync(join(folder, "mosquitto.conf"), `${[...common, ...listeners].join("\n")}\n`);
  const broker = {
    port,
    secondPort,
    url: urlOf(port),
    log: "",
    publish: (messages, login) => publish(port, messages, login),
    async start() {
      const from = broker.log.length;
      const env = { PATH: `${process.env.PATH}:/usr/sbin` };
      broker.child = launch("mosquitto", ["-c", join(folder, "mosquitto.conf")], { env });
      broker.child.stderr.on("data", (text) => {
        broker.log += text;
      });
      await Promise.race([
        until(() => broker.log.includes(" running", from) || broker.child.exitCode !== null, 60_000),
        broker.child.exited,
      ]);
      if (broker.child.exitCode !== null) throw new Error(`Mosquitto did not start:\n${broker.log}`);
    },
    stop(signal = "SIGTERM") {
      broker.child.kill(signal);
      return broker.child.exited;
    },
  };
  await broker.start();
  return broker;
}

/** A broker that does only what a test tells it. By default it lets everyone in under MQTT 5 and grants QoS 1. */
export async function startScriptedBroker(script = {}) {
  const broker = {
    connections: [],
    grant: () => 1,
    connack: () => ({ sessionPresent: false }),
    answersPings: true,
    ...script,
  };
  const server = createServer({ noDelay: true }, (socket) => {
    const wire = new Wire(socket, 5);
    broker.connections.push(wire);
    wire.onPacket = (packet) => {
      const { cmd, messageId } = packet;
      if (!broker.forgetsAcks || cmd !== "puback") wire.packets.push(packet);
      if (cmd === "connect") wire.send({ cmd: "connack", reasonCode: 0, ...broker.connack() });
      if (cmd === "subscribe") wire.send({ cmd: "suback", messageId, granted: packet.subscriptions.map(broker.grant) });
      if (cmd === "unsubscribe") wire.send({ cmd: "unsuback", messageId, granted: [0] });
      if (cmd === "pingreq" && broker.answersPings) wire.send({ cmd: "pingresp" });
    };
  });
  broker.url = urlOf(await listenOnLoopback(server));
  onCleanup(() => server.close());
  broker.connection = (n) => until(() => broker.connections[n]?.received("subscribe").length && broker.connections[n]);
  return broker;
}

/** A TCP relay whose links can be cut, or made to swallow what the client sends. */
export async function startRelay(targetPort) {
  const sockets = new Set();
  const relay = {
    swallowing: false,
    cut() {
      for (const socket of sockets) socket.destroy();
    },
  };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port: targetPort, host: "127.0.0.1", noDelay: true });
    for (const [one, other] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(one);
      one
        .on("error", () => {})
        .on("close", () => {
          sockets.delete(one);
          other.destroy();
        });
    }
    upstream.pipe(client);
    client.on("data", (chunk) => relay.swallowing || upstream.write(chunk));
  });
  relay.port = await listenOnLoopback(server);
  relay.url = urlOf(relay.port);
  onCleanup(() => {
    relay.cut();
    server.close();
  });
  return relay;
}
