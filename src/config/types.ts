import type { FormatName } from "../formats/index.js";
import type { TopicPattern } from "../formats/topic-pattern.js";
import type { Feed } from "../mapping/types.js";
import type { Section } from "./section.js";

/** What every command needs. It holds no secret. */
export interface Config {
  file: string;
  /** The config file and the files of mappings, each with the time of its last change. */
  files: Record<string, number>;
  store: string;
  timezone: string;
  maxPayloadBytes: number;
  isMirrored: boolean;
  feeds: Feed[];
}

/** A feed with its place in the config. */
export interface FeedSection {
  feed: Feed;
  section: Section;
  pattern: TopicPattern | undefined;
}

export interface MirrorSettings {
  /** The URL without user name, password and query, so that it can be logged. */
  name: string;
  url: string;
}

/** What only the daemon needs: addresses and secrets. */
export interface Connections {
  broker: BrokerSettings | undefined;
  listen: ListenSettings | undefined;
  webhook: WebhookSettings | undefined;
  http: HttpSettings | undefined;
  pull: PullSettings[];
}

export interface PullSettings {
  feed: string;
  /** Without a slash at its end. */
  url: string;
  apiKey: string;
  everyMinutes: number;
  requestsPerHour: number;
  timeoutSeconds: number;
}

/** PEM text. */
export interface TlsFiles {
  ca?: string;
  cert?: string;
  key?: string;
}

export interface BrokerSettings {
  /** Without user name, password and query, so that it can be logged. */
  url: string;
  /** Of a WebSocket URL; it may hold a token. */
  query: string;
  clientId: string | undefined;
  username: string | undefined;
  password: string | undefined;
  tls: TlsFiles;
  keepaliveSeconds: number;
  mqttVersion: "auto" | "5" | "3.1.1";
  /** The feeds' topic patterns, each with the feed's `device`, if any. */
  topics: { pattern: string; device: string }[];
}

export interface Endpoint {
  host: string;
  port: number;
  tls: TlsFiles | undefined;
}

export interface Credentials {
  hmacSecret: string | undefined;
  bearerToken: string | undefined;
  username: string | undefined;
  password: string | undefined;
}

export interface Token {
  token: string;
  feed: string;
  name: string;
}

export interface ListenSettings {
  endpoint: Endpoint;
  maxConnections: number;
  tokens: Token[];
}

export interface WebhookSettings {
  endpoint: Endpoint;
  paths: { path: string; feed: string; format: FormatName; credentials: Credentials }[];
}

export interface HttpSettings {
  endpoint: Endpoint;
  credentials: Credentials | undefined;
  allowedHosts: string[];
}
