import { parseMesswert, parseZaehlerstand } from "./index.js";
import type { Messwert, Zaehlerstand } from "./types.js";

const MESSWERT_ONLY = /"(resolution|status|herkunft|profiltyp|richtung)"/;

/** Reads a line of either kind strictly, and tells them apart by their keys. @throws {ValidationError} */
export function parseRow(line: string | Buffer): Messwert | Zaehlerstand {
  return MESSWERT_ONLY.test(line.toString()) ? parseMesswert(line) : parseZaehlerstand(line);
}
