import { bareHost, isLoopback } from "../common/address.js";
import { loadConfigWith } from "./load.js";
import { Invalid } from "./problems.js";
import { readSecret } from "./secrets.js";
import type { Reader } from "./section.js";
import type { Config, MirrorSettings } from "./types.js";

const EXAMPLE = "postgres://user@host:5432/database";

const databaseUrl: Reader<URL> = (text) => {
  const url = URL.parse(text);
  // The text is never quoted, as it may hold a password.
  if (!url || !/^postgres(ql)?:$/.test(url.protocol) || url.pathname.includes("@"))
    throw new Invalid(`is not a PostgreSQL URL; write ${EXAMPLE}`);
  return url;
};

/** Loads the config with the mirror's secret, and none of the daemon's. */
export function loadMirrorConfig(flag: string | undefined): [Config, MirrorSettings] {
  const [config, settings] = loadConfigWith(flag, (root): MirrorSettings | undefined => {
    if (!root.has("mirror")) return root.problem("mirror", `is missing; add mirror: { url: "${EXAMPLE}" }`);
    const section = root.section("mirror");
    const url = section?.required("url", databaseUrl, `give the database's URL, such as ${EXAMPLE}`);
    const password = section && readSecret(section, "password");
    if (!url) return undefined;
    const name = `${url.protocol}//${url.host}${url.pathname}`;
    const host = url.searchParams.get("host") ?? bareHost(url.hostname);
    // Load curves are personal data, so plain text across a network has to be asked for.
    if (host !== "" && !host.startsWith("/") && !isLoopback(host) && !url.searchParams.has("sslmode"))
      url.searchParams.set("sslmode", "verify-full");
    if (password !== undefined) url.searchParams.set("password", password);
    return { name, url: url.href };
  });
  return [config, settings as MirrorSettings];
}
