import { createHash, timingSafeEqual } from "node:crypto";
import type { Credentials } from "../config/types.js";

export function digest(secret: string): Buffer {
  return createHash("sha256").update(secret).digest();
}

/** Compares digests, so that the time taken tells neither the content nor the length. */
export function secretsMatch(given: string, expected: string): boolean {
  return timingSafeEqual(digest(given), digest(expected));
}

/** An `Authorization` header's token, or its `user:password`. */
export function readAuthorization(header: string | undefined): { bearer?: string; basic?: string } {
  const [, scheme = "", value = ""] = /^(\w+) +(.*)$/.exec(header ?? "") ?? [];
  if (scheme.toLowerCase() === "bearer") return { bearer: value };
  return scheme.toLowerCase() === "basic" ? { basic: Buffer.from(value, "base64").toString() } : {};
}

export function isAuthorized(header: string | undefined, { bearerToken, username, password }: Credentials): boolean {
  const { bearer, basic } = readAuthorization(header);
  if (bearerToken !== undefined) return bearer !== undefined && secretsMatch(bearer, bearerToken);
  return password !== undefined && basic !== undefined && secretsMatch(basic, `${username}:${password}`);
}
