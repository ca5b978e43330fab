import { PROFILTYPEN, type Profiltyp, RICHTUNGEN, type Richtung, STATUSES, type Status } from "../canonical/types.js";

/**
 * All that a stored value carries besides its number, in seven bits: status (0-1), profiltyp (2-3), richtung (4),
 * exported (5), and whether the status is the sender's own quality (6). The layout and the order of the canonical
 * lists are part of the store's format.
 */
export type Traits = number;

export interface Described {
  status: Status;
  profiltyp: Profiltyp;
  richtung: Richtung;
  exported: boolean;
}

const STATUS_BITS = 3;
const EXPORTED = 32;
const HAS_QUALITY = 64;
/** Best first. */
const STATUS_BY_QUALITY = ["wahr", "ersatzwert", "vorlaeufig"] as const;

export function packTraits({ status, profiltyp, richtung, exported }: Described): Traits {
  const place = (PROFILTYPEN.indexOf(profiltyp) << 2) | (RICHTUNGEN.indexOf(richtung) << 4);
  return STATUSES.indexOf(status) | place | (exported ? EXPORTED : 0);
}

export function unpackTraits(traits: Traits): Described {
  return {
    status: statusOf(traits),
    profiltyp: PROFILTYPEN[(traits >> 2) & 3] as Profiltyp,
    richtung: RICHTUNGEN[(traits >> 4) & 1] as Richtung,
    exported: isExported(traits),
  };
}

export function statusOf(traits: Traits): Status {
  return STATUSES[traits & STATUS_BITS] as Status;
}

export function isExported(traits: Traits): boolean {
  return (traits & EXPORTED) !== 0;
}

export function withStatus(traits: Traits, status: Status): Traits {
  return (traits & ~STATUS_BITS & ~HAS_QUALITY) | STATUSES.indexOf(status);
}

/** Undefined if the quality is not 1, 2 or 3. */
export function withQuality(traits: Traits, quality: number): Traits | undefined {
  const status = STATUS_BY_QUALITY[quality - 1];
  return status && withStatus(traits, status) | HAS_QUALITY;
}

export function isWorseQuality(arriving: Traits, stored: Traits): boolean {
  const rank = (traits: Traits): number => (STATUS_BY_QUALITY as readonly Status[]).indexOf(statusOf(traits));
  return (arriving & stored & HAS_QUALITY) !== 0 && rank(arriving) > rank(stored);
}
