import { Damage, messageOf } from "../common/errors.js";
import { listSome } from "../common/text.js";
import { ALL_TIME } from "../common/time.js";
import { requireSchema, requireSound, requireStructure, TABLES } from "./integrity.js";
import type { Store } from "./store.js";

/** Reads the whole store, and gives each damaged part once. The store must hold one snapshot. */
export function findDamage(store: Store): Damage[] {
  const { db, journal, series, blocks } = store;
  const found = new Map<string, Damage>();
  const look = (part: string, check: () => void, malo?: string): void => {
    try {
      check();
    } catch (error) {
      const damage = error instanceof Damage ? error : new Damage(`${part} (${messageOf(error)})`, malo);
      found.set(damage.part, damage);
    }
  };
  look("its schema", () => requireSchema(db));
  look("its pages", () => requireStructure(db));
  const hasSoundPages = found.size === 0;
  for (const table of TABLES) look(`the table ${table}`, () => requireSound(db, table, hasSoundPages));
  look("the journal", () => {
    for (const head of journal.heads(1)) look("the journal", () => journal.bytesOf(head));
  });
  look("the table series", () => {
    for (const one of series.list()) look(`the values of ${one.malo}`, () => blocks.check(one, ALL_TIME), one.malo);
  });
  look("the table meta", () => {
    const { cause, malos = [] } = store.meta.get("damage") ?? {};
    const behind = malos === "all" ? "all MaLos" : listSome(malos, 20) || "no MaLo";
    if (cause) throw new Damage(`${cause}, which intake has met; it leaves out the values of ${behind}`);
  });
  return [...found.values()];
}
