import { Damage, isDamage, messageOf } from "../common/errors.js";
import type { KnownDamage } from "../store/meta.js";

/** A page that every MaLo writes to fails for one after the other. Each try costs a whole transaction. */
const MOST_TRIES = 50;

/** What intake must leave out to get past a failure, besides what it leaves out already. Undefined if nothing helps. */
export function detour(known: KnownDamage | undefined, error: unknown, tries: number): KnownDamage | undefined {
  const found = error instanceof Damage ? error : new Damage(`a page (${messageOf(error)})`);
  const { cause = found.part, malos = [], lists = false } = known ?? {};
  if (!isDamage(error) || malos === "all") return undefined;
  if (found.malo && !malos.includes(found.malo) && tries < MOST_TRIES)
    return { cause, malos: [...malos, found.malo], lists };
  return { cause, malos: lists || found.malo ? "all" : malos, lists: true };
}

/** A command that writes beside the daemon can have met other damage. */
export function joinDamage(noted: KnownDamage | undefined, { cause, malos, lists }: KnownDamage): KnownDamage {
  const others = noted?.malos ?? [];
  const joined = malos === "all" || others === "all" ? "all" : [...new Set([...others, ...malos])];
  return { cause: noted?.cause ?? cause, malos: joined, lists: lists || noted?.lists === true };
}
