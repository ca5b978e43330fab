import { bareHost, formatAddress, isLoopback } from "../common/address.js";
import { quote } from "../common/text.js";
import type { Input } from "../formats/message.js";
import { loadConfigWith } from "./load.js";
import { Invalid } from "./problems.js";
import { readPull } from "./pull.js";
import { integerFrom, oneOf, yesOrNo } from "./readers.js";
import { readCredentials, readSecret, readTls, readTokens } from "./secrets.js";
import type { Reader, Section } from "./section.js";
import type {
  BrokerSettings,
  Config,
  Connections,
  Endpoint,
  FeedSection,
  HttpSettings,
  ListenSettings,
  WebhookSettings,
} from "./types.js";

const BROKER_KEYS = [
  "url",
  "client_id",
  "username",
  "password",
  "password_file",
  "tls",
  "keepalive_seconds",
  "mqtt_version",
];
const INPUT_KEYS = ["address", "tls", "allow_plaintext"];

/** Loads the whole config, as the daemon needs it. */
export function loadDaemonConfig(flag: string | undefined): [Config, Connections] {
  return loadConfigWith(flag, (root, feeds) => {
    const of = (input: Input): FeedSection[] => feeds.filter(({ feed }) => feed.input === input);
    const connections = {
      broker: readBroker(root, of("broker")),
      listen: readListen(root, of("listen")),
      webhook: readWebhook(root, of("webhook")),
      http: readHttp(root),
      pull: readPull(feeds),
    };
    const owners = new Map<string, string>();
    for (const name of ["listen", "webhook", "http"] as const) {
      const endpoint = connections[name]?.endpoint;
      if (!endpoint?.port) continue;
      const owner = owners.get(formatAddress(endpoint));
      if (owner) root.problem(name, `has the same address as ${owner}; give each its own port`);
      owners.set(formatAddress(endpoint), name);
    }
    return connections;
  });
}

const brokerUrl: Reader<{ url: string; query: string; username: string; password: string }> = (text) => {
  // The text is never quoted, as it may hold a password.
  const invalid = new Invalid(
    "is not a broker's URL; write mqtt://host:1883, mqtts://host:8883, ws://host/mqtt or wss://host/mqtt",
  );
  try {
    const { protocol, host, pathname, search, username, password } = new URL(text);
    if (!/^(mqtts?|wss?):$/.test(protocol) || !host || `${pathname}${search}`.includes("@")) throw invalid;
    const url = `${protocol}//${host}${protocol.startsWith("ws") ? pathname : ""}`;
    return { url, query: search, username: decodeURIComponent(username), password: decodeURIComponent(password) };
  } catch {
    throw invalid;
  }
};

function readBroker(root: Section, feeds: FeedSection[]): BrokerSettings | undefined {
  const section = root.section("broker", BROKER_KEYS);
  if (!section) return undefined;
  const address = section.required("url", brokerUrl, "give the broker's URL, such as mqtt://127.0.0.1:1883");
  if (address && /^(mqtt|ws):/.test(address.url) && section.has("tls")) {
    section.problem("tls", "has no effect, as the URL asks for plain text; write mqtts:// or wss://");
  }
  const settings = {
    clientId: section.text("client_id"),
    username: section.text("username") ?? (address?.username || undefined),
    password: readSecret(section, "password") ?? (address?.password || undefined),
    tls: readTls(section, "client") ?? {},
    keepaliveSeconds: section.read("keepalive_seconds", integerFrom(1, 65_535)) ?? 30,
    mqttVersion: section.read("mqtt_version", oneOf(["auto", "5", "3.1.1"] as const)) ?? "auto",
    topics: feeds.map(({ feed }) => ({ pattern: feed.topic, device: feed.device })),
  };
  if (settings.password !== undefined && settings.username === undefined)
    section.problem("username", "is missing; a password needs one");
  return address && { url: address.url, query: address.query, ...settings };
}

const socketAddress: Reader<{ host: string; port: number }> = (text) => {
  const [, host, port] = /^(\[[0-9a-f:.]+\]|[\w.-]+):(\d{1,5})$/i.exec(text) ?? [];
  if (!host || Number(port) > 65_535)
    throw new Invalid(
      `${quote(text)} is not a host and a port; write 127.0.0.1:9583, or 0.0.0.0:9583 for every interface`,
    );
  return { host: bareHost(host), port: Number(port) };
};

function readEndpoint(section: Section): Endpoint | undefined {
  const address = section.required("address", socketAddress, "give a host and a port, such as 127.0.0.1:9583");
  const tls = readTls(section, "server");
  return address && { ...address, tls };
}

function readInputEndpoint(section: Section): Endpoint | undefined {
  const endpoint = readEndpoint(section);
  const plaintextIsMeant = section.read("allow_plaintext", yesOrNo);
  if (endpoint && !isLoopback(endpoint.host) && !section.has("tls") && !plaintextIsMeant) {
    section.problem(
      "address",
      "is not loopback, so credentials and values would cross the network in plain text; add tls: { cert_file, key_file }, or allow_plaintext: true if a proxy in front does TLS",
    );
  }
  return endpoint;
}

function readListen(root: Section, feeds: FeedSection[]): ListenSettings | undefined {
  const tokens = readTokens(feeds);
  const section = root.section("listen", [...INPUT_KEYS, "max_connections"]);
  const endpoint = section && readInputEndpoint(section);
  const maxConnections = section?.read("max_connections", integerFrom(1, 1_000_000)) ?? 10_000;
  return endpoint && { endpoint, maxConnections, tokens };
}

function readWebhook(root: Section, feeds: FeedSection[]): WebhookSettings | undefined {
  const paths: WebhookSettings["paths"] = [];
  for (const { feed, section } of feeds) {
    const path = section.requiredText("path", "give the path that the sender posts to, such as /energiedaten");
    if (path && !/^\/[\w.~/-]{0,1000}$/.test(path))
      section.problem("path", "must start with / and hold only letters, digits and . _ - ~ /");
    if (paths.some((other) => other.path === path))
      section.problem("path", "belongs to another feed too; give each its own");
    if (!section.has("auth"))
      section.problem("auth", "is missing; set hmac_secret, bearer_token, or username and password");
    const credentials = readCredentials(section, ["hmac_secret", "bearer_token", "password"]);
    if (path && credentials) paths.push({ path, feed: feed.name, format: feed.format, credentials });
  }
  const section = root.section("webhook", INPUT_KEYS);
  const endpoint = section && readInputEndpoint(section);
  return endpoint && { endpoint, paths };
}

function readHttp(root: Section): HttpSettings | undefined {
  const section = root.section("http", ["address", "tls", "auth", "allowed_hosts"]);
  if (!section) return undefined;
  const endpoint = readEndpoint(section);
  const credentials = readCredentials(section, ["bearer_token", "password"]);
  if (endpoint && !isLoopback(endpoint.host) && !section.has("auth")) {
    section.problem(
      "address",
      "is not loopback, and load curves are personal data; add auth: { bearer_token } or auth: { username, password }",
    );
  }
  return (
    endpoint && {
      endpoint,
      credentials,
      allowedHosts: section.texts("allowed_hosts").map((host) => host.toLowerCase()),
    }
  );
}
