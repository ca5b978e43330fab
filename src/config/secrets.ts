import { X509Certificate } from "node:crypto";
import { createSecureContext } from "node:tls";
import { messageOf } from "../common/errors.js";
import { formatPlace } from "./problems.js";
import { Section } from "./section.js";
import type { Credentials, FeedSection, TlsFiles, Token } from "./types.js";
import { parseYaml } from "./yaml.js";

/** A secret given as `key`, or as the content of `key_file`. No message ever quotes it. */
export function readSecret(section: Section, key: string): string | undefined {
  const fileKey = `${key}_file`;
  if (!section.has(fileKey)) return section.text(key);
  section.forbid([key], `${fileKey} is set as well`);
  const secret = section.fileContent(fileKey)?.replace(/[\r\n]+$/, "");
  return secret === "" ? section.problem(fileKey, "the file is empty; put the secret in it") : secret;
}

export function readCredentials(parent: Section, secrets: string[]): Credentials | undefined {
  const section = parent.section("auth", ["username", ...secrets.flatMap((key) => [key, `${key}_file`])]);
  if (!section) return undefined;
  const isSet = (key: string): boolean => section.has(key) || section.has(`${key}_file`);
  if (secrets.filter(isSet).length !== 1)
    parent.problem("auth", `needs exactly one of ${secrets.join(", ")} (with username)`);
  else if (isSet("password") !== section.has("username"))
    parent.problem("auth", "username and password go together; set both or neither");
  return {
    hmacSecret: readSecret(section, "hmac_secret"),
    bearerToken: readSecret(section, "bearer_token"),
    username: section.text("username"),
    password: readSecret(section, "password"),
  };
}

export function readTls(parent: Section, role: "client" | "server"): TlsFiles | undefined {
  const section = parent.section("tls", [...(role === "client" ? ["ca_file"] : []), "cert_file", "key_file"]);
  if (!section) return undefined;
  if (role === "server" || section.has("cert_file") || section.has("key_file")) {
    for (const key of ["cert_file", "key_file"])
      if (!section.has(key)) section.problem(key, "is missing; a certificate and its key go together");
  }
  const files = {
    ca: readCertificate(section, "ca_file"),
    cert: readCertificate(section, "cert_file"),
    key: section.fileContent("key_file"),
  };
  try {
    if (files.cert && files.key !== undefined) createSecureContext({ cert: files.cert, key: files.key || "empty" });
  } catch (error) {
    section.problem(
      "key_file",
      `is not the certificate's key, in PEM form and without a passphrase (${messageOf(error)})`,
    );
  }
  return files;
}

function readCertificate(section: Section, key: string): string | undefined {
  const pem = section.fileContent(key);
  try {
    return pem !== undefined && new X509Certificate(pem) ? pem : undefined;
  } catch {
    return section.problem(key, "holds no certificate in PEM form; it must start with -----BEGIN CERTIFICATE-----");
  }
}

export function readTokens(feeds: FeedSection[]): Token[] {
  const tokens: Token[] = [];
  const places = new Map<string, string>();
  for (const { feed, section } of feeds) {
    if (!section.has("tokens") && !section.has("tokens_file")) {
      section.problem(
        "tokens",
        "is missing; give each device or gateway an access token, as in tokens: { meter-1: <token> }",
      );
    }
    for (const list of [section.section("tokens"), readTokensFile(section)].filter((one) => one !== undefined)) {
      for (const name of list.keys()) {
        const token = readToken(list, name);
        if (token === undefined) continue;
        const twin = places.get(token);
        if (twin)
          list.problem(
            name,
            `has the same token as the entry at ${twin}, so the two could not be told apart; give each its own`,
          );
        places.set(token, formatPlace(list.place(name)));
        tokens.push({ token, feed: feed.name, name });
      }
    }
  }
  return tokens;
}

function readToken(list: Section, name: string): string | undefined {
  if (list.hasValue(name) && name.length <= 1000) return list.text(name);
  // Not named: with the space after the colon missing, the token is part of the name.
  list.source.problems.add(list.place(name), "expected a name, a colon, a space and the token");
  return undefined;
}

function readTokensFile(section: Section): Section | undefined {
  const file = section.filePath("tokens_file");
  const text = section.fileContent("tokens_file");
  if (file === undefined || text === undefined) return undefined;
  const table = parseYaml(text, file, section.source.problems);
  return table && new Section(table, "", { ...section.source, file });
}
