import { codeOf, messageOf } from "../../common/errors.js";

/** CONNACK's return codes in MQTT 3.1.1, and its reason codes in MQTT 5. */
const REFUSED_VERSION = /^(1|132)$/;
const REFUSED_LOGIN = /^(4|5|134|135)$/;

const HUNG_UP = /^(ECONNRESET|EPIPE|CLOSED_EARLY)$/;

export const SESSION_TAKEN_OVER = 0x8e;
/** The reason codes of a broker's DISCONNECT that an operator may meet. */
const DISCONNECT_REASONS: Record<number, string> = {
  135: "we are no longer authorized; check the login and the broker's ACL",
  137: "it is busy",
  139: "it is shutting down",
  141: "our keepalive ran out",
  147: "its Receive Maximum was exceeded",
  149: "a packet is too large",
  150: "the message rate is too high",
  151: "a quota is exceeded",
  152: "an administrator ended the connection",
  156: "we are to use another server; check broker.url",
  157: "it has moved; check broker.url",
  159: "the connection rate is too high",
  160: "the longest time for a connection is over",
};

const CAUSES: [RegExp, string][] = [
  [REFUSED_VERSION, "the broker refuses this MQTT version; remove broker.mqtt_version"],
  [/^HANGS_UP_ON_5$/, "the broker hangs up on MQTT 5, but answers 3.1.1; remove broker.mqtt_version"],
  [/^(2|133)$/, "the broker refuses the client id; set broker.client_id to one that it allows"],
  [REFUSED_LOGIN, "the broker refuses the login (not authorized); check broker.username and the password"],
  [/^(3|136|137)$/, "the broker says that it is unavailable or busy; look at its log"],
  [/^ECONNREFUSED$/, "the connection is refused; check that the broker runs, and the port in broker.url"],
  [/^(ENOTFOUND|EAI_AGAIN)$/, "the host name cannot be resolved; check broker.url and DNS"],
  [/^(ETIMEDOUT|EHOSTUNREACH|ENETUNREACH)$/, "the host cannot be reached; check the network and firewalls"],
  [/^CERT_HAS_EXPIRED$/, "the broker's certificate has expired; renew it, or correct this machine's clock"],
  [/^CERT_NOT_YET_VALID$/, "the broker's certificate is not valid yet; check this machine's clock"],
  [/^ERR_TLS_CERT_ALTNAME_INVALID$/, "the broker's certificate is for another host name; use that name in broker.url"],
  [
    /SELF_SIGNED|UNABLE_TO_(VERIFY|GET)|CERT_UNTRUSTED|CERT_SIGNATURE/,
    "the broker's certificate is not trusted; set broker.tls.ca_file to its issuer's certificate",
  ],
  [
    /ALERT_(CERTIFICATE|BAD_CERTIFICATE|UNKNOWN_CA|HANDSHAKE_FAILURE|DECRYPT)/,
    "the broker wants a client certificate that it trusts; check broker.tls.cert_file and key_file",
  ],
  [/WRONG_VERSION_NUMBER|^EPROTO$/, "the port does not speak TLS; check scheme and port in broker.url"],
  [
    HUNG_UP,
    "the connection was closed before the login was answered; check that scheme and port in broker.url go together (TLS, WebSocket), and whether the broker wants a client certificate",
  ],
];

/** Why a connection attempt failed, in words that an operator can act on. */
export function explain(error: unknown): string {
  const code = codeOf(error);
  const cause = CAUSES.find(([codes]) => codes.test(code))?.[1];
  if (cause) return /^\d+$|CLOSED_EARLY|HANGS_UP/.test(code) ? cause : `${cause} (${code})`;
  if (/connack timeout/.test(messageOf(error)))
    return "the broker does not answer; check host and port in broker.url, and firewalls";
  return `${messageOf(error) || code}; check broker.url`;
}

export function refusesVersion(error: unknown): boolean {
  return REFUSED_VERSION.test(codeOf(error));
}

export function refusesLogin(error: unknown): boolean {
  return REFUSED_LOGIN.test(codeOf(error));
}

/** Whether the broker answered the login, if only to refuse it. */
export function isRefusal(error: unknown): boolean {
  return /^\d+$/.test(codeOf(error));
}

export function hungUp(error: unknown): boolean {
  return HUNG_UP.test(codeOf(error));
}

/** Why an established connection ended. `reason` is from the broker's DISCONNECT. */
export function explainEnd(cause: unknown, reason: number | undefined): string {
  if (reason === undefined) return cause ? messageOf(cause) : "the connection was closed";
  const known = DISCONNECT_REASONS[reason];
  return `the broker ended the connection (reason 0x${reason.toString(16)}): ${known ?? "look at its log"}`;
}

/** Why a subscription is not good enough; undefined if it is. */
export function explainSuback(filter: string, code: number): string | undefined {
  if (code >= 128) return `the broker refuses the subscription to ${filter} (code ${code}); allow this user to read it`;
  if (code > 0) return undefined;
  return `the broker grants ${filter} only at QoS 0, so it would neither queue nor repeat values; allow QoS 1`;
}
